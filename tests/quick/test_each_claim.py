"""Claims of any storage, each with its own class, size and contents."""

import json

import pytest

from tests.lab import disks, scenes, writers
from tests.lab.disks import OLD_DISKS
from tests.lab.scenes import manifest
from tests.lab.servers import NEW_EXPORT
from tests.routes.scenarios import NAMESPACE
from tests.safety.kinds_of_scene import build_scene
from tests.safety.scene import DISK_TO_DISK, ONE_POD_TO_NFS
from tests.standins.launch import LOCAL_CLASS, start_local

PV, CLAIM = "PersistentVolume", "PersistentVolumeClaim"
DELETING = ("finalize", "--delete-source-data")


def words(result):
    return " ".join(result.output.split())


def configured(lab, **keys):
    (lab.workdir / "config.yaml").write_text(json.dumps(keys))
    return "--config", "config.yaml"


def spec_of(lab, claim):
    return lab.api.get(CLAIM, claim, NAMESPACE)["spec"]


def assert_nothing_lost(lab, *claims):
    writers.wait_writing(lab, NAMESPACE, *claims)
    assert [writers.lost_writes(lab, NAMESPACE, claim) for claim in claims] == [[]] * len(claims)


def test_the_old_pv_stays_until_its_own_driver_is_told_to_delete_it(memory):
    scene = build_scene(memory, ["web"], DISK_TO_DISK)
    old, folder = scenes.pv_of(memory, NAMESPACE, "web")["metadata"]["name"], scene.folder("web")
    scene.run("apply", "--until", "prepared")
    assert memory.api.get(PV, old)["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    scene.run("apply")

    assert f"The old PV {old} of shop/web stays, Released and Retain" in words(
        scene.run("finalize")
    )
    assert scene.judge.at_the_end() == []
    assert memory.api.get(PV, old)["spec"]["claimRef"]["name"] == "web"

    assert f"The old PVs {old} will be DELETED" in words(scene.run(*DELETING))
    assert (memory.api.get(PV, old), folder.exists()) == (None, False)


def test_a_disk_that_no_driver_owns_or_that_another_pv_has_is_not_deleted(memory):
    scene = build_scene(memory, ["web"], DISK_TO_DISK)
    old = scenes.pv_of(memory, NAMESPACE, "web")
    scene.run("apply")
    source = {key: old["spec"][key] for key in ("local", "nodeAffinity", "capacity", "accessModes")}
    memory.api.create(manifest("v1", PV, "twin", spec=source))
    assert "the PV twin has the same files" in words(scene.run(*DELETING, expect=3))

    memory.api.delete(PV, "twin")
    unowned = {"metadata": {"annotations": {"pv.kubernetes.io/provisioned-by": None}}}
    memory.api.patch(PV, old["metadata"]["name"], unowned)
    path = old["spec"]["local"]["path"]
    assert f"remove the folder {path} on its node" in words(scene.run(*DELETING))
    assert scene.judge.has_its_source("web")


def test_a_claim_for_one_pod_is_copied_in_the_stop_and_its_original_kept_unless_accepted(memory):
    scene = build_scene(memory, ["web"], ONE_POD_TO_NFS)
    staged = scene.run("apply", "--until", "staged", "-o", "json").json["apps"][0]
    assert staged["estimated_downtime_seconds"] > 2 * (1 << 30) / 150e6
    assert [list(folder.iterdir()) for folder in memory.path(NEW_EXPORT).iterdir()] == [[]]

    scene.run("apply")

    assert scene.judge.at_rest() == []
    assert "ReadWriteOncePod" in words(scene.run(*DELETING, expect=3))


def test_one_app_sends_a_claim_to_a_class_and_the_other_to_nfs(memory):
    start_local(memory)
    scene = build_scene(memory, ["web+db"])
    config = configured(memory, claim_classes={"shop/d*": LOCAL_CLASS})
    scene.run("plan", "--nfs-path", NEW_EXPORT, *config)

    scene.run("apply")

    assert "local" in scenes.pv_of(memory, NAMESPACE, "db")["spec"]
    assert scenes.pv_of(memory, NAMESPACE, "web")["spec"]["nfs"]["path"].startswith(NEW_EXPORT)
    classes = [spec_of(memory, claim)["storageClassName"] for claim in ("web", "db")]
    assert classes == [scenes.LEGACY_CLASS, LOCAL_CLASS]
    assert_nothing_lost(memory, "web", "db")
    scene.run("rollback", "--all", "--sync-back")
    assert scene.judge.at_rest() == []
    scene.run("apply", "--only", "shop.web", "--accept", "copy-changed")
    scene.run(*DELETING)
    assert not any(map(scene.judge.has_its_source, ("web", "db")))
    assert_nothing_lost(memory, "web", "db")


@pytest.mark.parametrize("rolling", ["--rolling", "--no-rolling"])
def test_a_set_shrinks_within_its_class_and_its_template_follows(memory, rolling):
    disks.start_disks(memory)
    claims = disks.set_on_disks(memory, NAMESPACE, "db")
    config = configured(memory, claim_sizes={"shop/data-db-*": "100Mi"})
    selection = ("--source-class", OLD_DISKS, "--to", "class", "--dest-class", OLD_DISKS)
    memory.migrate("plan", *selection, rolling, *config)

    def sizes():
        [template] = memory.api.get("StatefulSet", "db", NAMESPACE)["spec"]["volumeClaimTemplates"]
        specs = [template["spec"], *(spec_of(memory, claim) for claim in claims)]
        capacities = {
            scenes.pv_of(memory, NAMESPACE, c)["spec"]["capacity"]["storage"] for c in claims
        }
        return {spec["resources"]["requests"]["storage"] for spec in specs} | capacities

    memory.migrate("apply", "--yes")
    assert sizes() == {"100Mi"}
    [edit] = memory.migrate("manifests", "--git", "-o", "json").json["changes"]
    field = "spec.volumeClaimTemplates[name=data].spec.resources.requests.storage"
    assert (edit["object"], edit["fields"]) == ("StatefulSet/shop/db", {field: "100Mi"})

    memory.migrate("rollback", "--all", "--sync-back", "--yes")
    assert sizes() == {"1Gi"}
    assert_nothing_lost(memory, *claims)


def test_data_that_would_not_fit_is_refused_before_the_copy_and_before_the_commit(memory):
    scene = build_scene(memory, ["web"], DISK_TO_DISK)
    big = scene.folder("web") / "big"
    scene.run("plan", "--refresh", *configured(memory, claim_sizes={"shop/web": "64Ki"}))
    big.write_bytes(b"x" * 70_000)
    assert "claim-sizes gives it 64Ki" in words(scene.run("apply", expect=3))
    big.unlink()

    def grow_at_the_stop(point):
        if point.step == "stop":
            big.write_bytes(b"x" * 70_000)

    assert "claim-sizes gives it 64Ki" in words(
        scene.run("apply", on_point=grow_at_the_stop, expect=1)
    )
    assert scene.judge.is_on_old_volume("web")
    assert_nothing_lost(memory, "web")

    scene.run("plan", "--refresh", *configured(memory, claim_sizes={"shop/web": "2Gi"}))
    assert "The unused PV" in words(scene.run("apply"))
    assert scenes.pv_of(memory, NAMESPACE, "web")["spec"]["capacity"] == {"storage": "2Gi"}
    assert (scene.folder("web") / "big").exists()


def test_a_claim_on_nfs_gets_its_new_size(memory):
    scene = build_scene(memory, ["web"])
    scene.run("plan", "--refresh", *configured(memory, claim_sizes={"shop/web": "20Gi"}))
    scene.run("apply")
    assert spec_of(memory, "web")["resources"]["requests"] == {"storage": "20Gi"}
    assert scenes.pv_of(memory, NAMESPACE, "web")["spec"]["capacity"] == {"storage": "20Gi"}


def test_paths_that_are_left_out_are_named_at_each_step_and_survive_a_sync_back(memory):
    scene = build_scene(memory, ["web"])
    old = scene.folder("web")
    config = configured(memory, claim_excludes={"shop/web": ["/sub/"]})
    assert "will start without sub" in words(scene.run("plan", "--refresh", *config))
    scene.run("apply")
    assert not (scene.folder("web") / "sub").exists()
    (scene.folder("web") / "sub").mkdir()
    (scene.folder("web") / "sub/fresh").touch()

    scene.run("rollback", "--all", "--sync-back")
    assert [path.name for path in (old / "sub").iterdir()] == ["nested.bin"]

    scene.run("apply", "--only", "shop.web")
    scene.run("finalize")
    scene.run("prune", "--delete", "--yes")
    assert old.exists()
    assert "sub of shop/web was left out of the copy" in words(scene.run(*DELETING))
    assert not old.exists()
    assert "The copy of shop/web leaves out sub" in scene.run("runbook").stdout
