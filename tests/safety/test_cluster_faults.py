"""The cluster will not go along. The app stays on, or returns to, its old volume."""

import pytest

from tests.lab import scenes
from tests.lab.admission import house_rule
from tests.lab.standins.provisioners import SUBDIR_IMAGE
from tests.routes.scenarios import NAMESPACE
from tests.safety.effects import Point, beginning_of
from tests.safety.sweep import end_the_run


def claims_must_satisfy(lab, expression):
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1"}}}
    probe = scenes.manifest(
        "v1", "PersistentVolumeClaim", "probe", NAMESPACE, spec=spec | {"volumeName": "x"}
    )
    return house_rule(lab, "persistentvolumeclaims", expression, probe)


@pytest.mark.exhaustive
def test_quota_admission_and_a_dead_provisioner_stop_nothing(lab, scene_of):
    scene = scene_of("web", adjust=lambda scene: scene.quota(1))
    pods = scene.pods("web")
    with claims_must_satisfy(lab, "!has(object.spec.volumeName)"):
        refused = scene.run("apply", expect=3).stderr
    assert "quota-full" in refused
    assert "house rule" in refused
    assert lab.api.get("Namespace", "nfs-migrator") is None

    scene.quota(3)
    scene.run("plan", "--refresh", "--image", "provisioner=localhost/lab/missing:1")
    assert "Waited 4" in scene.run("apply", "--timeout", "4s", expect=1).stderr
    provisioner = lab.api.get("StorageClass", scenes.LEGACY_CLASS)["provisioner"]
    assert provisioner == scenes.LEGACY_PROVISIONER

    scene.run("plan", "--refresh", "--image", f"provisioner={SUBDIR_IMAGE}")
    scene.run("apply", "--resume", "--until", "staged")
    assert scene.pods("web") == pods
    assert scene.judge.at_rest() == []


@pytest.mark.exhaustive
def test_a_claim_that_is_rejected_in_mid_swap_goes_back(lab, scene_of):
    scene = scene_of("web")
    launch = scene.hold(["apply"], web=beginning_of("swap"))
    with claims_must_satisfy(lab, f"object.spec.volumeName == '{scene.volumes['web'].pv}'"):
        assert "house rule" in launch.release().expect(1).stderr
    assert scene.on_old_volumes() == ["web"]
    assert scene.judge.at_rest() == []

    scene.run("apply", "--resume")
    assert scene.on_old_volumes() == []
    end_the_run(scene)


@pytest.mark.exhaustive
def test_a_crash_on_the_way_back_from_a_rejected_claim(lab, scene_of):
    scene = scene_of("web")
    holds = {"shop.web": [beginning_of("swap")]}
    kills = {"shop.web": [Point("after", "swap", "journal begun", 2)]}
    launch = scene.start("apply", holds=holds, kills=kills).wait_held("shop.web")
    with claims_must_satisfy(lab, f"object.spec.volumeName == '{scene.volumes['web'].pv}'"):
        launch.release().expect(-9)
    scene.run("apply", "--resume")
    assert scene.on_old_volumes() == []
    end_the_run(scene)


def ready_only_on_the_old_volume(scene):
    inode = scene.volumes["picky"].folder.stat().st_ino
    probe = {"exec": {"command": ["sh", "-c", f"[ $(stat -c %i /data) = {inode} ]"]}}
    container = {"name": "writer", "readinessProbe": probe | {"periodSeconds": 1}}
    patch = {"spec": {"template": {"spec": {"containers": [container]}}}}
    scene.lab.api.patch("Deployment", "picky", patch, NAMESPACE, type="strategic")


@pytest.mark.exhaustive
def test_a_pod_that_never_goes_and_one_that_never_gets_ready(lab, scene_of):
    scene = scene_of("stuck", "picky", adjust=ready_only_on_the_old_volume)
    scene.run("apply", "--until", "staged")
    (pod,) = scene.pods("stuck")
    lab.api.patch("Pod", pod, {"metadata": {"finalizers": ["example.com/hold"]}}, NAMESPACE)

    failed = scene.run("apply", "--timeout", "20s", expect=1).stderr
    assert f"the pods of shop.stuck to be gone: Pod/shop/{pod}" in failed
    assert "migrate rollback --only shop.picky" in failed
    assert pod in scene.pods("stuck")
    assert scene.on_old_volumes() == ["stuck"]
    assert scene.judge.at_rest() == []

    scene.run("rollback", "--only", "shop.picky", "--sync-back")
    scene.wait_up("picky")
    assert scene.on_old_volumes() == ["stuck", "picky"]
    assert scene.judge.at_rest() == []
