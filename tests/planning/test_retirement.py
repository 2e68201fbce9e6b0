"""Only what is surely a provisioner is listed for `finalize` to delete."""

import pytest

from tests.planning.clusters import LEGACY


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]


def retired(plan):
    return [old["uid"] for old in plan.json["legacy"]]


@pytest.mark.parametrize("mount_path", ["/usr/share/nginx/html", "/persistentvolumes"])
def test_an_app_with_the_provisioners_variables_is_a_user_of_the_export(cluster, mount_path):
    real = cluster.provisioner()
    app = cluster.provisioner(image="nginx")
    pod_of(app)["containers"][0]["volumeMounts"][0]["mountPath"] = mount_path
    cluster.storage_class()
    cluster.volume("data")

    plan = cluster.plan()

    assert retired(plan) == [real["metadata"]["uid"]]
    assert app["metadata"]["name"] in plan.said("folder-shared")
    assert f"Retire: Deployment/infra/{real['metadata']['name']} " in cluster.text("plan")


def test_the_claim_of_such_an_app_moves_with_the_app(cluster):
    app = cluster.provisioner(image="nginx")
    pod_of(app)["volumes"] = [{"name": "root", "persistentVolumeClaim": {"claimName": "site"}}]
    cluster.volume("infra/site")

    plan = cluster.plan()

    assert (plan.routes, retired(plan)) == ({"infra/site": "copy"}, [])
    assert [a["workloads"] for a in plan.apps.values()] == [["Deployment/infra/provisioner-0"]]


@pytest.mark.parametrize(
    ("image", "change", "doubt"),
    [
        ("own-build:7", lambda pod: None, "own-build:7 is not known"),
        (LEGACY, lambda pod: pod["containers"].append({"name": "web"}), "several containers"),
        (LEGACY, lambda pod: pod["containers"][0].update(command=["httpd"]), "command httpd"),
    ],
)
def test_what_may_be_more_than_a_provisioner_is_left_running(cluster, image, change, doubt):
    change(pod_of(cluster.provisioner(image=image)))
    cluster.storage_class()
    cluster.volume("data")

    plan = cluster.plan()

    assert (plan.routes, retired(plan)) == ({"data": "copy"}, [])
    assert doubt in plan.said("provisioner-unsure")
