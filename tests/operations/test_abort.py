"""Calling a run off."""

import shutil

import pytest

from tests.lab import scenes
from tests.lab.servers import NEW_EXPORT
from tests.operations.nights import advice, follow
from tests.routes.scenarios import NAMESPACE
from tests.safety.effects import RUN, Point, beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import EVERY_SCENARIO, app

SLOW = pytest.mark.exhaustive


def copies(lab):
    return {folder.name.split("-")[1] for folder in lab.path(NEW_EXPORT).iterdir()}


@pytest.mark.in_memory_too
def test_it_leaves_the_cluster_as_it_was_and_deletes_only_needless_copies(lab, scene_of):
    scene = scene_of("ran", "staged", "down", shipped_role=True)
    scene.run("apply", "--until", "staged")
    scene.run("apply", "--only", app("ran"))
    refused = scene.run("abort", expect=3)
    assert (
        follow(scene, refused.stderr.rpartition("Next:")[2])
        == "rollback --only shop.ran --sync-back"
    )
    kills = {app("down"): [beginning_of("commit")]}
    scene.start("apply", "--only", app("down"), kills=kills).expect(KILLED)

    scene.start(
        "abort",
        kills={RUN: [Point("after", "class-back/managed-nfs-storage", "DELETE storageclasses")]},
    ).expect(KILLED)
    assert "was called off" in scene.run("apply", expect=3).stderr
    assert follow(scene) == "abort"

    assert set(scene.states().values()) == {"aborted"}
    assert scene.judge.called_off() == []
    assert copies(lab) == {"ran", "staged", "down"}
    assert advice(scene).startswith("Nothing: the migration was called off.")

    shutil.move(scene.volumes["down"].folder, lab.path("/srv/nfs/elsewhere"))
    said = scene.run("abort", "--delete-copies").stderr

    assert copies(lab) == {"ran", "down"}
    assert "stays: shop.ran has run on it" in said
    assert f"stays: its source 127.0.0.1:{scene.volumes['down'].nfs_path} is gone" in said
    scene.run("plan", "--no-measure")


@SLOW
def test_a_class_that_was_deleted_before_the_run_is_rebuilt_from_the_plan(lab, scene_of):
    scene = scene_of("web")
    before = lab.api.get("StorageClass", scenes.LEGACY_CLASS)
    lab.api.delete("StorageClass", scenes.LEGACY_CLASS)
    scene.run("apply", "--until", "prepared")

    assert "is rebuilt from the plan" in " ".join(scene.run("abort").stderr.split())

    after = lab.api.get("StorageClass", scenes.LEGACY_CLASS)
    assert after | {"metadata": {}} == before | {"metadata": {}}


@SLOW
def test_what_a_real_claim_has_come_to_need_is_kept_and_named(lab, scene_of):
    scene = scene_of("web", "gone")
    scene.run("apply", "--until", "staged")
    scenes.pending_claim(lab, NAMESPACE, "newcomer")
    scenes.wait_bound(lab, NAMESPACE, "newcomer")
    newcomer = scenes.pv_of(lab, NAMESPACE, "newcomer")
    scene.stop("gone")
    lab.kubectl("delete", "pvc", "-n", NAMESPACE, "gone")

    said = scene.run("abort", "--delete-copies").stderr

    assert f"stays: PersistentVolume/{newcomer['metadata']['name']} needs it" in said
    assert len(lab.api.list("Deployment", "nfs-provisioner")) == 1
    assert scenes.pv_of(lab, NAMESPACE, "newcomer") == newcomer
    assert copies(lab) == {"newcomer"}
    policies = {
        claim: lab.api.get("PersistentVolume", volume.pv)["spec"]["persistentVolumeReclaimPolicy"]
        for claim, volume in scene.volumes.items()
    }
    assert policies == {"web": "Delete", "gone": "Retain"}
    assert (scene.volumes["gone"].folder / "kept.txt").exists()


@SLOW
@pytest.mark.parametrize("scenario", sorted(set(EVERY_SCENARIO) - {"copy"}))
def test_each_route_and_destination_can_be_called_off(lab, scene_of, scenario):
    scene = scene_of("web", scenario=EVERY_SCENARIO[scenario])
    scene.run("apply", "--until", "staged")

    scene.run("abort", "--delete-copies")

    assert scene.judge.called_off() == []
