"""A rollback that could not end well is refused before the stop, and one that can is not."""

import pytest

from tests.lab import scenes, writers


def pv_name(lab, claim):
    return scenes.pv_of(lab, "shop", claim)["metadata"]["name"]


@pytest.mark.exhaustive
def test_disposable_volumes_broken_hooks_and_a_narrowed_plan(lab):
    scenes.legacy_install(lab, running=False)
    cache, data, spare = (
        scenes.legacy_volume(lab, "shop", name) for name in ("cache", "data", "spare")
    )
    writers.writing_deployment(lab, "shop", "web", "data")
    healthy_on_old = f"kubectl -n shop get pvc data | grep -q {data.pv}"
    (lab.workdir / "config.yaml").write_text(
        f"claim-routes: {{shop/cache: empty}}\nhooks:\n  shop/data:\n    stop: 'true'\n    start: "
        f"{healthy_on_old}\n"
    )
    lab.migrate("plan", "--config", "config.yaml")
    failed = lab.migrate("apply", "--yes", "--exclude", "shop/spare", expect=1)
    assert "start hook of shop.web" in failed.stderr
    back = ("rollback", "--yes", "--only")

    lab.migrate(*back, "shop/data", "--sync-back")
    assert pv_name(lab, "data") == data.pv
    writers.wait_writing(lab, "shop", "data")
    assert writers.lost_writes(lab, "shop", "data") == []

    (scenes.folder_of(lab, "shop", "cache") / "new").write_text("written since")
    assert "--discard-new-writes" in lab.migrate(*back, "shop/cache", expect=3).stderr
    cache.folder.rmdir()
    gone = lab.migrate(*back, "shop/cache", "--discard-new-writes", expect=3)
    assert "could not start on it" in gone.stderr
    assert pv_name(lab, "cache") != cache.pv

    lab.migrate("plan", "--refresh", "--claim", "shop/cache", "--claim", "shop/data")
    lab.migrate("finalize", "--yes")
    assert (
        lab.api.get("PersistentVolume", spare.pv)["spec"]["persistentVolumeReclaimPolicy"]
        == "Delete"
    )
    assert (
        "make a new plan" in lab.migrate("apply", "--yes", "--only", "shop/data", expect=3).stderr
    )


@pytest.mark.exhaustive
def test_another_mover_does_not_mistake_the_old_folder_for_changed(lab):
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data", files={"a": "1"})
    lab.migrate("plan")
    lab.migrate("apply", "--yes")
    (scenes.folder_of(lab, "shop", "data") / "b").write_text("2")
    back = ("rollback", "--yes", "--all", "--sync-back", "--mover")

    assert "--mover ssh" in lab.migrate(*back, "job", expect=3).stderr
    lab.migrate(*back, "ssh")
    assert (volume.folder / "b").read_text() == "2"


def test_a_replica_with_the_same_inode_numbers_is_no_second_address(lab):
    for export in ("old", "new"):
        lab.small_disk(f"/srv/nfs/{export}", "8m")
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data", files={"a": "latest"})
    replica = lab.path("/srv/nfs/new") / volume.folder.name
    replica.mkdir()
    (replica / "a").write_text("stale")
    assert replica.stat().st_ino == volume.folder.stat().st_ino
    lab.migrate("plan", "--route", "repoint", "--nfs-path", "/srv/nfs/new")

    assert "that differs from it" in " ".join(
        lab.migrate("apply", "--yes", expect=1).stderr.split()
    )
    assert pv_name(lab, "data") == volume.pv
