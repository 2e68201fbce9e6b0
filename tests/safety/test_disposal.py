"""Every command that deletes or overwrites looks first: at the folder, its copy and its users."""

import shutil

import pytest

from tests.lab import scenes, writers
from tests.lab.inline import inline_folder
from tests.lab.servers import (
    FIRST_SERVER,
    FIRST_SERVER_ALIAS,
    NEW_EXPORT,
    OLD_EXPORT,
    SECOND_EXPORT,
    SECOND_SERVER,
)
from tests.lab.trees import rewrite_quietly
from tests.operations.retiring.servers import (
    TO_THE_SECOND,
    UNSEEN_CLIENTS,
    fates,
    static_volume,
    stray_folder,
    verdict,
)
from tests.routes.scenarios import FILES, SCENARIOS
from tests.safety.scene import INLINE, app
from tests.safety.test_guards import add_idle_claims, only

PV, CLAIM = "PersistentVolume", "PersistentVolumeClaim"
PRUNE = ("prune", "--delete", "--yes")


def said(result):
    return " ".join(result.stderr.split())


def bind(lab, name, source):
    for item in static_volume(name, source):
        lab.api.create(item)
    scenes.wait_bound(lab, "shop", name)


def csi(driver, **attributes):
    handle = "-".join(attributes.values()) or driver
    return {"csi": {"driver": driver, "volumeHandle": handle, "volumeAttributes": attributes}}


def nfs(path, server=FIRST_SERVER):
    return {"nfs": {"server": server, "path": path}}


def test_a_folder_in_use_stays_whatever_path_name_or_driver_leads_there(lab):
    scenes.legacy_install(lab, running=False)
    scenes.ensure_namespace(lab, "shop")
    lab.export("/old", OLD_EXPORT)
    sources = {
        "short-path": nfs("/old/short-path"),
        "inner": nfs("/old/inner/part"),
        "other-name": nfs(f"{OLD_EXPORT}/other-name", FIRST_SERVER_ALIAS),
        "democratic": csi(
            "org.democratic-csi.nfs", server=FIRST_SERVER, share=f"{OLD_EXPORT}/democratic"
        ),
        "renamed": csi("nfs.example.com", server=FIRST_SERVER, share=OLD_EXPORT, subDir="renamed"),
        "on-the-node": {"hostPath": {"path": f"{OLD_EXPORT}/on-the-node"}},
    }
    folders = {name: stray_folder(lab, f"{OLD_EXPORT}/{name}") for name in sources}
    lab.path(f"{OLD_EXPORT}/inner/part").mkdir()
    orphan = stray_folder(lab, f"{OLD_EXPORT}/orphan")
    for name, source in sources.items():
        bind(lab, name, source)
    stray_folder(lab, f"{SECOND_EXPORT}/orphan")
    bind(lab, "namesake", nfs(f"{SECOND_EXPORT}/orphan", SECOND_SERVER))
    bind(lab, "disk", csi("ebs.csi.aws.com"))
    bind(lab, "lun", csi("csi.trident.netapp.io", protocol="block"))

    found = lab.migrate("doctor", "-o", "json", expect=3).json["findings"]
    assert [f["object"] for f in found if f["code"] == "folder-orphaned"] == [orphan]
    assert fates(lab.migrate("prune", "-o", "json")) == {orphan: "kept"}
    refused = lab.migrate(*PRUNE, *folders.values(), "-o", "json", expect=3).json["folders"]
    for name, entry in zip(folders, refused, strict=True):
        assert f"the PV {name}" in entry["obstacle"]

    assert "It is the only copy" in said(lab.migrate(*PRUNE, orphan))
    assert {folder.name for folder in lab.path(OLD_EXPORT).iterdir()} == set(sources)


@pytest.mark.parametrize(
    "source",
    [csi("csi.trident.netapp.io", protocol="file"), nfs("/share/data")],
    ids=["csi", "nfs"],
)
@pytest.mark.in_memory_too
def test_a_pv_whose_place_cannot_be_told_forbids_until_that_is_accepted(lab, source):
    scenes.legacy_install(lab, running=False)
    scenes.ensure_namespace(lab, "shop")
    orphan = stray_folder(lab, f"{OLD_EXPORT}/orphan")
    bind(lab, "somewhere", source)

    refusal = said(lab.migrate(*PRUNE, orphan, expect=3))

    assert "the PV somewhere" in refusal
    assert "--accept volume-unplaced" in refusal
    lab.migrate(*PRUNE, orphan, "--accept", "volume-unplaced")
    assert list(lab.path(OLD_EXPORT).iterdir()) == []


@pytest.mark.in_memory_too
def test_a_copy_that_was_written_to_after_its_run_stays(lab, scene_of):
    scene = scene_of("used", "idle")
    scene.run("apply", "--until", "staged")
    scene.run("abort")
    [copy] = lab.path(NEW_EXPORT).glob("shop-used-*")
    lab.migrate("restore", f"{FIRST_SERVER}:{NEW_EXPORT}/{copy.name}", "--as", "shop/x", "--yes")
    (copy / "written").write_text("through the restored claim")
    (scene.volumes["used"].folder / "later").write_text("so that times do not give it away")
    restored = scenes.pv_of(lab, "shop", "x")["metadata"]["name"]
    lab.api.delete("PersistentVolumeClaim", "x", "shop")
    lab.api.delete("PersistentVolume", restored)
    lab.wait("the PV to go", lambda: not lab.api.get("PersistentVolume", restored))

    assert (
        "has changed since" in said(scene.run("abort", "--delete-copies")).partition(copy.name)[2]
    )
    lab.migrate(*PRUNE)

    assert list(lab.path(NEW_EXPORT).iterdir()) == [copy]
    assert (copy / "written").exists()


@pytest.mark.in_memory_too
def test_an_original_whose_copy_is_missing_or_damaged_is_needed(lab):
    scenes.legacy_install(lab, running=False)
    volumes = {
        name: scenes.legacy_volume(lab, "shop", name, files=FILES)
        for name in ("lost", "damaged", "sound")
    }
    old = {name: f"{FIRST_SERVER}:{volume.nfs_path}" for name, volume in volumes.items()}
    for command in (("plan", *TO_THE_SECOND), ("apply", "--yes"), ("finalize", "--yes")):
        lab.migrate(*command)
    verdict(lab, *UNSEEN_CLIENTS, expect=0)
    shutil.rmtree(scenes.folder_of(lab, "shop", "lost"))
    rewrite_quietly(scenes.folder_of(lab, "shop", "damaged") / "sub/nested.bin", b"\0\0\0")

    found = verdict(lab, *UNSEEN_CLIENTS, expect=3)

    assert found["server-data"] == {old["lost"], old["damaged"]}
    for name, code in (("lost", "copy-missing"), ("damaged", "copy-damaged")):
        assert f"--accept {code}" in said(lab.migrate(*PRUNE, old[name], expect=3))
    lab.migrate(*PRUNE, old["sound"])
    assert "only copy" in said(lab.migrate(*PRUNE, old["lost"], "--accept", "copy-missing"))
    assert list(lab.path(OLD_EXPORT).iterdir()) == [volumes["damaged"].folder]
    verdict(lab, *UNSEEN_CLIENTS, "--accept", "copy-damaged", expect=0)


def test_a_refused_login_is_no_leave_to_switch_a_server_off(lab):
    found = verdict(lab, "--ssh", "nobody@127.0.0.1:1", expect=3)

    assert set(found) == {"data-unchecked"}
    verdict(lab, "--ssh", "nobody@127.0.0.1:1", "--accept", "data-unchecked", expect=0)


@pytest.mark.in_memory_too
def test_abort_keeps_the_writes_that_a_rollback_left_in_an_inline_copy(lab, scene_of):
    scene = scene_of("web", scenario=INLINE)
    scene.run("apply")
    copy = inline_folder(lab, "shop", "web")
    (copy / "new").write_text("since the cutover")
    scene.run("rollback", "--all", "--discard-new-writes")

    assert "shop.web has run on it" in said(scene.run("abort", "--delete-copies"))
    assert copy.name in "".join(lab.migrate("prune").output.split())
    lab.migrate(*PRUNE)

    assert (copy / "new").exists()


@pytest.mark.in_memory_too
def test_a_second_copy_keeps_what_only_the_first_had(lab, scene_of):
    scene = scene_of(adjust=add_idle_claims("discarded", "synced"))
    scene.run("apply")
    for name in scene.volumes:
        (scene.folder(name) / "new").write_text(name)
    scene.run("rollback", *only("discarded"), "--discard-new-writes")
    scene.run("rollback", *only("synced"), "--sync-back")

    again = scene.run("apply", *only("discarded"), *only("synced"))

    [kept] = lab.path(NEW_EXPORT).glob("nfs-migrator-replaced-*")
    assert kept.name in again.stderr
    assert [file.read_text() for file in kept.glob("*/new")] == ["discarded"]
    assert not (scene.folder("discarded") / "new").exists()
    assert kept.name in scene.run("finalize").stderr
    assert not kept.exists()


@pytest.mark.exhaustive
def test_a_second_copy_that_has_no_place_to_keep_things_asks_first(scene_of):
    scene = scene_of("web", scenario=SCENARIOS["copy-class"])
    scene.run("apply")
    new = scene.folder("web") / "new"
    new.write_text("since the cutover")
    scene.run("rollback", "--all", "--discard-new-writes")

    assert "--accept copy-changed" in said(scene.run("apply", "--only", app("web"), expect=1))
    assert new.exists()
    scene.run("apply", "--only", app("web"), "--accept", "copy-changed")
    assert (new.exists(), scene.on_old_volumes()) == (False, [])


@pytest.mark.in_memory_too
def test_a_renamed_app_keeps_what_has_happened_to_its_volumes(lab):
    scenes.legacy_install(lab, running=False)
    writers.writing_statefulset(lab, "shop", "db", replicas=2)
    lab.migrate("plan", "--nfs-path", NEW_EXPORT)
    lab.migrate("apply", "--yes")
    lab.migrate("rollback", "--all", "--discard-new-writes", "--yes")

    lab.migrate("plan", "--refresh", "--rolling")
    [status] = lab.migrate("apply", "--yes", "-o", "json").json["apps"]

    assert [(pod["state"], len(pod["outages"])) for pod in status["pods"]] == [
        ("rolled-back", 2)
    ] * 2
    assert "has run on it" in lab.migrate("abort", "--delete-copies", "--yes").stderr
    assert len(list(lab.path(NEW_EXPORT).iterdir())) == 2
