"""`manifests --job`, and the Job at work in the lab."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.cli.offline import migrate
from tests.lab.own_image import OWN_IMAGE, import_own_image
from tests.operations.nights import configured
from tests.operations.webhook import SECRET
from tests.planning.clusters import Cluster
from tests.safety.scene import app

STATE = "nfs-migrator"


def test_it_may_write_only_where_its_wave_is_and_its_window_is_fixed(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.install()
    for namespace in ("shop", "blog"):
        cluster.volume(f"{namespace}/data")
        cluster.workload("web", "data", namespace=namespace)
    cluster.plan(config={"waves": {"First": "shop.web"}})
    plan = tmp_path / "plan.yaml"
    flags = ("--wave", "First", "--deadline", "3h", "--reason", "$(HOME): yes", "-o", "json")

    assert "Give --wave First or unassigned" in migrate("manifests", "--job", plan, expect=2).stderr
    printed = migrate(
        "manifests", "--job", plan, *flags, "--notify", f"https://example.com/{SECRET}"
    )

    objects = json.loads(printed.stdout)["items"]
    writes = {
        (role["metadata"].get("namespace"), resource)
        for role in objects
        for rule in role.get("rules", [])
        for resource in rule["resources"]
        if set(rule["verbs"]) - {"get", "list", "watch"}
    }
    in_shop = ("persistentvolumeclaims", "pods", "events", "deployments", "scaledobjects")
    assert writes == {
        (None, "persistentvolumes"),
        (None, "storageclasses"),
        (STATE, "configmaps"),
        (STATE, "leases"),
        *(("shop", resource) for resource in in_shop),
    }
    assert [obj["kind"] for obj in objects if SECRET in json.dumps(obj)] == ["Secret"]
    assert "runAsUser" not in json.dumps(objects), "OpenShift admits no uid but a namespace's own"
    arguments = objects[-1]["spec"]["template"]["spec"]["containers"][0]["args"]
    assert "--rollback-on-failure" in arguments
    assert arguments[arguments.index("--reason") + 1] == "$$(HOME): yes"
    left = datetime.fromisoformat(arguments[arguments.index("--deadline") + 1]) - datetime.now(UTC)
    assert timedelta(hours=2) < left <= timedelta(hours=3)


def give_it_a_login(lab):
    """The file servers listen on the node's loopback, so a relay leads there from the pods."""
    node = lab.api.list("Node")[0]["status"]["addresses"][0]["address"]
    lab.spawn(["busybox", "nc", "-ll", "-p", "2222", "-e", "busybox", "nc", "127.0.0.1", "22"])
    config = f"Host 127.0.0.1\n  HostName {node}\n  Port 2222\n  HostKeyAlias 127.0.0.1\n"
    lab.run(["ssh-keygen", "-H", "-f", lab.home / ".ssh/known_hosts"])
    files = [f"--from-file={lab.home}/.ssh/{name}" for name in ("id_ed25519", "known_hosts")]
    secret = ("secret", "generic", "-n", STATE, "nfs-migrator-ssh")
    lab.kubectl("create", *secret, *files, f"--from-literal=config={config}")


@pytest.mark.exhaustive
@pytest.mark.timeout(900)
@pytest.mark.parametrize("mover", ["ssh", "job"])
def test_when_its_pod_is_killed_the_next_one_finishes_the_cutover(lab, scene_of, mover):
    import_own_image(lab)
    # The first pod waits in the start hook, with the app down, until it is killed.
    hooks = {"stop": "true", "start": "migrate history plan.yaml | grep -q '^3\\.' || sleep 600"}
    config = {"mover": mover, "waves": {"first": app("a")}, "hooks": {app("a"): hooks}}
    scene = scene_of("a", "b", **configured(config))
    scene.run("apply", "--until", "staged")
    if mover == "ssh":
        give_it_a_login(lab)
    flags = ("--job-image", OWN_IMAGE, "--wave", "first", "--deadline", "1h")
    lab.kubectl("apply", "-f", "-", input=scene.run("manifests", "--job", *flags).stdout)

    def logs():
        return lab.kubectl(
            "logs", "-n", STATE, "-l", "job-name", "--tail=-1", "--all-containers", check=False
        ).output

    try:
        lab.wait("the start hook", lambda: "Run the start hook" in logs(), 240)
        assert scene.pods("a") == []
        (pod,) = lab.api.list("Pod", STATE)
        container = pod["status"]["containerStatuses"][0]["containerID"].partition("//")[2]
        lab.run(["ctr", "-n", "k8s.io", "tasks", "kill", "--signal", "KILL", container])

        lab.wait(
            "the Job to end", lambda: lab.api.list("Job", STATE)[0]["status"].get("succeeded"), 300
        )
    finally:
        print(logs())

    assert "warning" not in logs()
    assert scene.states() == {"a": "migrated", "b": "staged"}
    assert scene.judge.at_rest() == []
    _, killed, last = scene.run("history", "-o", "json").json["commands"]
    assert (killed["exit_code"], last["exit_code"], last["login"]) == (None, 0, "uid 65532")
    assert last["kubernetes_user"].startswith(f"system:serviceaccount:{STATE}:nfs-migrator-")
