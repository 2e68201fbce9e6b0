"""`plan` and `doctor` say the same of a deleted claim, and "archives" only where it is known."""

import pytest

from tests.planning.clusters import CLASS, LEGACY, SUCCESSOR

EFS = "quay.io/external_storage/efs-provisioner:v2.4.0"
ARCHIVE = {"archiveOnDelete": "true"}
PLAN_SAYS = {"archives": "archives", "destroys": "erases", "unknown": "may erase"}


@pytest.mark.parametrize(
    ("images", "parameters", "verdict"),
    [
        ([LEGACY], {}, "archives"),
        ([SUCCESSOR], {}, "archives"),
        ([EFS], {}, "destroys"),
        ([EFS], ARCHIVE, "destroys"),
        (["own-provisioner:1"], {}, "unknown"),
        (["own-provisioner:1"], ARCHIVE, "unknown"),
        (["own-provisioner:1"], {"archiveOnDelete": "false"}, "destroys"),
        ([LEGACY, SUCCESSOR], {"onDelete": "delete"}, "unknown"),
        ([], {}, "unknown"),
    ],
)
def test_plan_and_doctor_agree(cluster, images, parameters, verdict):
    for image in images:
        cluster.provisioner(image=image)
    cluster.storage_class(parameters=parameters)
    cluster.volume("data")

    assert f" delete-{verdict} " in cluster.text("doctor")
    said = cluster.text("plan", "--source-class", CLASS)
    assert f"deleting a claim {PLAN_SAYS[verdict]} its folder" in said


def test_efs_provisioner_is_recognised_without_the_nfs_variables(cluster):
    deployment = cluster.provisioner(image=EFS)
    del deployment["spec"]["template"]["spec"]["containers"][0]["env"][1:]
    cluster.storage_class()
    cluster.volume("data")[1]["metadata"]["annotations"]["pv.beta.kubernetes.io/gid"] = "2000"

    plan = cluster.plan()

    assert (plan.routes, plan.errors) == ({"data": "copy"}, set())
    assert [old["uid"] for old in plan.json["legacy"]] == [deployment["metadata"]["uid"]]
    assert plan.volumes["data"]["deletion"] == "delete"
    assert "add 2000" in plan.said("volume-gid-dropped")
    assert "provisioner-absent" not in cluster.text("doctor")
