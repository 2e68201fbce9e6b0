"""`prune` and `restore`."""

import re

import pytest

from tests.lab import scenes
from tests.lab.inline import inline_deployment
from tests.lab.servers import FIRST_SERVER, NEW_EXPORT, OLD_EXPORT
from tests.operations.retiring.servers import fates, released_volume, stray_folder
from tests.safety.effects import RUN
from tests.safety.launcher import KILLED, Launch
from tests.safety.scene import app
from tests.safety.sweep import changes_the_world, points_of


@pytest.mark.exhaustive
def test_they_refuse_what_is_in_use_and_remove_only_what_is_named(lab):
    scenes.legacy_install(lab, running=False)
    bound = scenes.legacy_volume(lab, "shop", "web", files={"sub/file": "x"})
    inline_deployment(lab, "shop", "inline", path=f"{OLD_EXPORT}/team/inline")
    orphan, mounted = (
        stray_folder(lab, f"{OLD_EXPORT}/{name}") for name in ("it's an orphan", "mounted")
    )
    # A stand-in for mountd's list.
    lab.run(
        [
            "sh",
            "-c",
            f"mkdir -p /var/lib/nfs; echo 192.0.2.77:{OLD_EXPORT}/mounted:0x00000001 "
            ">/var/lib/nfs/rmtab",
        ]
    )
    try:
        assert fates(lab.migrate("prune", "--delete", "--yes", "-o", "json")) == {
            orphan: "kept",
            mounted: "kept",
        }
        for path, cause in {
            f"{bound.nfs_path}/sub": f"of the PV {bound.pv}",
            f"{OLD_EXPORT}/team": "Deployment/shop/inline",
            f"{OLD_EXPORT}/mounted": "192.0.2.77",
            OLD_EXPORT: "the export",
            "/srv/nfs/new": "lies on no export",
        }.items():
            folder = f"{FIRST_SERVER}:{path}"
            assert (
                cause in lab.migrate("prune", "--delete", "--yes", orphan, folder, expect=3).stderr
            )
        refusal = lab.migrate("restore", mounted, "--as", "shop/x", "--yes", expect=3)
        assert "192.0.2.77" in refusal.stderr
    finally:
        lab.run(["rm", "-r", "/var/lib/nfs"])
    for source in (bound.pv, f"{FIRST_SERVER}:{bound.nfs_path}/sub"):
        assert (
            "in use" in lab.migrate("restore", source, "--as", "shop/x", "--yes", expect=3).stderr
        )
    lab.migrate("restore", orphan, "--as", "shop/x", "--dry-run")
    assert len(lab.api.list("PersistentVolume")) == 1

    assert fates(lab.migrate("prune", "--delete", "--yes", orphan, "-o", "json")) == {
        orphan: "removed"
    }
    assert {path.name for path in lab.path(OLD_EXPORT).iterdir()} == {
        bound.folder.name,
        "team",
        "mounted",
    }


@pytest.mark.exhaustive
def test_only_own_copies_with_nothing_unique_go_unnamed(lab, scene_of):
    scene = scene_of("staged", "synced", "discarded")
    scene.run("apply", "--until", "staged")
    scene.run("apply", "--only", app("synced"), "--only", app("discarded"))
    copies = {
        f.name.split("-")[1]: f"{FIRST_SERVER}:{NEW_EXPORT}/{f.name}"
        for f in lab.path(NEW_EXPORT).iterdir()
    }
    old = scene.volumes["synced"]
    for source in (old.pv, f"{FIRST_SERVER}:{old.nfs_path}"):
        assert (
            "may need" in lab.migrate("restore", source, "--as", "shop/x", "--yes", expect=3).stderr
        )
    scene.run("rollback", "--only", app("synced"), "--sync-back")
    scene.run("rollback", "--only", app("discarded"), "--discard-new-writes")
    scene.run("abort")

    codes = {
        finding["code"]
        for finding in lab.migrate("doctor", "-o", "json", expect=3).json["findings"]
    }
    assert "folder-left-by-migrate" in codes
    assert "folder-orphaned" not in codes
    outcomes = fates(lab.migrate("prune", "--delete", "--yes", "-o", "json"))

    assert {name: outcomes[folder] for name, folder in copies.items()} == {
        "staged": "removed",
        "synced": "removed",
        "discarded": "kept",
    }
    assert [folder.name.split("-")[1] for folder in lab.path(NEW_EXPORT).iterdir()] == ["discarded"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["pv", "folder"])
def test_restore_goes_on_after_a_crash_at_each_write(lab, kind):
    scenes.legacy_install(lab, running=False)
    scenes.ensure_namespace(lab, "shop")

    def command(name):
        source = (
            released_volume(lab, name).pv
            if kind == "pv"
            else stray_folder(lab, f"{OLD_EXPORT}/{name}")
        )
        return ["restore", source, "--as", f"shop/{name}", "--yes"]

    recording = Launch(lab, command("recorded")).expect(0).passed
    points = filter(changes_the_world, points_of(recording, RUN))
    # How often the binder is nudged, or wins a race for the PV, varies from run to run.
    varying = re.compile(r"PATCH.*claims|PATCH persistentvolumes #[^1]")
    for number, point in enumerate(p for p in points if not varying.search(str(p))):
        words = command(name := f"try{number}")
        Launch(lab, words, kills={RUN: [point]}).expect(KILLED)
        lab.migrate(*words)
        assert scenes.pv_of(lab, "shop", name)["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
        assert name in (scenes.folder_of(lab, "shop", name) / "kept.txt").read_text()
