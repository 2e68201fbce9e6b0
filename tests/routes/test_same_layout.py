"""Hand-written PVs, inline volumes and other provisioners' PVs, at a new address."""

import json
import shutil

import pytest

from tests.lab import scenes, writers
from tests.lab.inline import inline_deployment, inline_folder, inline_source
from tests.lab.servers import (
    FIRST_SERVER,
    FIRST_SERVER_ALIAS,
    NEW_EXPORT,
    OLD_EXPORT,
    SECOND_EXPORT,
    SECOND_SERVER,
)
from tests.lab.trees import tree_state
from tests.operations.retiring.servers import TO_THE_SECOND, static_volume, stray_folder
from tests.routes import checks
from tests.safety.effects import Point
from tests.safety.launcher import KILLED, Launch
from tests.standins.launch import start_csi

SITE = f"{OLD_EXPORT}/site"
REPOINT = (*TO_THE_SECOND, "--route", "repoint")
OWNER = "pv.kubernetes.io/provisioned-by"


def said(result):
    return " ".join(result.output.split())


def static_claim(lab, name, path=SITE, adjust=lambda pv, claim: None, **more):
    scenes.ensure_namespace(lab, "shop")
    items = static_volume(name, {"nfs": {"server": FIRST_SERVER, "path": path} | more})
    adjust(*items)
    for item in items:
        lab.api.create(item)
    scenes.wait_bound(lab, "shop", name)


def source_of(lab, claim):
    return scenes.pv_of(lab, "shop", claim)["spec"]["nfs"]


def idle_deployment(lab, name, volume):
    container = {
        "name": "main",
        "image": "localhost/lab/busybox:1",
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "data"} | volume]}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    scenes.ensure_namespace(lab, "shop")
    lab.api.create(scenes.manifest("apps/v1", "Deployment", name, "shop", spec=spec))
    scenes.wait_ready(lab, "Deployment", "shop", name)


@pytest.mark.parametrize("mover", ["ssh", pytest.param("job", marks=pytest.mark.exhaustive)])
@pytest.mark.in_memory_too
def test_all_that_share_a_folder_follow_one_copy_there_and_back(lab, mover):
    stray_folder(lab, SITE)
    static_claim(lab, "reader", readOnly=True)
    static_claim(lab, "writer")
    idle_deployment(lab, "reader", {"persistentVolumeClaim": {"claimName": "reader"}})
    writers.writing_deployment(lab, "shop", "writer", "writer")
    inline_deployment(lab, "shop", "part", path=f"{SITE}/part")

    def assert_all_on(server, path):
        assert source_of(lab, "reader") == {"server": server, "path": path, "readOnly": True}
        assert source_of(lab, "writer") == {"server": server, "path": path}
        part = inline_source(lab, "Deployment", "shop", "part")
        assert part == {"server": server, "path": f"{path}/part"}
        writers.wait_writing(lab, "shop", "writer", "part")
        assert writers.lost_writes(lab, "shop", "writer") == []
        assert writers.lost_writes(lab, "shop", "part", inline_folder(lab, "shop", "part")) == []

    lab.migrate("plan", *TO_THE_SECOND, "--mover", mover)
    lab.migrate("apply", "--yes")
    assert_all_on(SECOND_SERVER, f"{SECOND_EXPORT}/site")
    assert lab.api.list("Deployment", "nfs-provisioner") == lab.api.list("StorageClass") == []

    assert "has changed" in said(lab.migrate("rollback", "--all", "--yes", expect=3))
    lab.migrate("rollback", "--all", "--sync-back", "--yes")
    assert_all_on(FIRST_SERVER, SITE)

    lab.migrate("apply", "--yes", "--only", "shop/writer")
    lab.migrate("finalize", "--delete-source-data", "--yes")
    assert_all_on(SECOND_SERVER, f"{SECOND_EXPORT}/site")
    assert not lab.path(SITE).exists()
    assert [one.name for one in lab.path(SECOND_EXPORT).iterdir()] == ["site"]
    assert len(lab.api.list("PersistentVolume")) == 2


@pytest.mark.exhaustive
def test_crashes_never_part_two_claims_on_one_folder(lab):
    stray_folder(lab, SITE)
    for name in ("first", "second"):
        static_claim(lab, name)
    writers.writing_deployment(lab, "shop", "web", "second")
    [app] = lab.migrate("plan", *TO_THE_SECOND, "-o", "json").json["apps"]

    for step, effect in [
        ("make-folders", "POST persistentvolumes"),
        ("swap", "DELETE persistentvolumeclaims"),
        ("swap", "POST persistentvolumeclaims"),
    ]:
        kills = {app["name"]: [Point("after", step, effect)]}
        Launch(lab, ["apply", "--resume", "--yes"], kills=kills).expect(KILLED)
    lab.migrate("apply", "--resume", "--yes")
    lab.migrate("finalize", "--delete-source-data", "--yes")

    there = {"server": SECOND_SERVER, "path": f"{SECOND_EXPORT}/site"}
    assert [pv["spec"]["nfs"] for pv in lab.api.list("PersistentVolume")] == [there, there]
    writers.wait_writing(lab, "shop", "second")
    assert writers.lost_writes(lab, "shop", "second") == []


@pytest.mark.exhaustive
def test_an_old_folder_stays_while_a_followers_old_pv_is_bound_again(lab):
    stray_folder(lab, SITE)
    for name in ("first", "second"):
        static_claim(lab, name)
    lab.migrate("plan", *TO_THE_SECOND)
    lab.migrate("apply", "--yes")
    lab.api.patch("PersistentVolume", "second", {"spec": {"claimRef": None}})
    claim = static_volume("second", {})[1]
    claim["metadata"]["name"] = "again"
    lab.api.create(claim)
    scenes.wait_bound(lab, "shop", "again")

    refusal = lab.migrate("finalize", "--delete-source-data", "--yes", expect=3)

    assert "shop/again is bound to its PV second" in said(refusal)
    assert (lab.path(SITE) / "kept.txt").exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize("mover", ["ssh", "job"])
def test_a_folder_that_holds_files_is_never_copied_onto(lab, mover):
    stray_folder(lab, SITE)
    stray_folder(lab, f"{SECOND_EXPORT}/site")
    theirs = tree_state(lab.path(f"{SECOND_EXPORT}/site"))
    static_claim(lab, "data")

    plan = lab.migrate("plan", *TO_THE_SECOND, "--mover", mover, "-o", "json")
    if mover == "job":
        assert "is not empty" in said(lab.migrate("apply", "--yes", expect=1))
        plan = lab.migrate("plan", "--refresh", "-o", "json")
    assert "path-taken" in checks.findings_in(plan)
    lab.migrate("apply", "--until", "staged", "--yes")
    lab.migrate("plan", "--refresh")
    lab.migrate("apply", "--yes")

    assert source_of(lab, "data")["path"] == f"{SECOND_EXPORT}/site-m{plan.json['id']}"
    assert (scenes.folder_of(lab, "shop", "data") / "kept.txt").read_text() == SITE
    assert tree_state(lab.path(f"{SECOND_EXPORT}/site")) == theirs


def pods_of_web(lab):
    return [pod["metadata"]["uid"] for pod in lab.api.list("Pod", "shop", labels="app=web")]


def copy_by_hand(lab):
    """As `cp -r` does, which keeps no times."""
    copy = lab.path(f"{SECOND_EXPORT}/site")
    shutil.copytree(lab.path(SITE), copy, copy_function=shutil.copy)
    return copy


@pytest.mark.parametrize("mover", ["ssh", pytest.param("job", marks=pytest.mark.exhaustive)])
@pytest.mark.in_memory_too
def test_repoint_onto_the_operators_copy_compares_it_and_then_treats_it_as_a_copy(lab, mover):
    stray_folder(lab, SITE)
    idle_deployment(lab, "web", {"nfs": {"server": FIRST_SERVER, "path": SITE}})
    old, copy, pods = lab.path(SITE), copy_by_hand(lab), pods_of_web(lab)
    (copy / "kept.txt").write_text(SITE.upper())
    shutil.copystat(old / "kept.txt", copy / "kept.txt")
    before = tree_state(copy)
    lab.migrate("plan", *REPOINT, "--mover", mover)

    assert "kept.txt" in said(lab.migrate("apply", "--yes", expect=1))
    assert (pods_of_web(lab), tree_state(copy)) == (pods, before)

    (copy / "kept.txt").write_text(SITE)
    before = tree_state(copy)
    lab.migrate("apply", "--yes")
    assert (inline_folder(lab, "shop", "web"), tree_state(copy)) == (copy, before)

    (copy / "since").write_text("the cutover")
    assert "since" in said(lab.migrate("rollback", "--all", "--yes", expect=3))
    lab.migrate("rollback", "--all", "--sync-back", "--yes")
    assert (inline_folder(lab, "shop", "web"), (old / "since").read_text()) == (old, "the cutover")

    lab.migrate("apply", "--yes", "--only", "shop.web")
    lab.migrate("finalize", "--delete-source-data", "--yes")
    assert (old.exists(), (copy / "kept.txt").read_text()) == (False, SITE)


@pytest.mark.exhaustive
def test_a_write_at_the_stop_refuses_the_copy_and_no_command_removes_that(lab):
    stray_folder(lab, SITE)
    static_claim(lab, "data")
    idle_deployment(lab, "web", {"persistentVolumeClaim": {"claimName": "data"}})
    copy = copy_by_hand(lab)
    before = tree_state(copy)
    hooks = {"stop": f"ssh root@{FIRST_SERVER} touch {SITE}/last", "start": "true"}
    (lab.workdir / "hooks.yaml").write_text(json.dumps({"hooks": {"shop/data": hooks}}))
    lab.migrate("plan", *REPOINT, "--config", "hooks.yaml")

    assert "last" in said(lab.migrate("apply", "--yes", expect=1))

    scenes.wait_ready(lab, "Deployment", "shop", "web")
    assert source_of(lab, "data")["server"] == FIRST_SERVER
    lab.migrate("abort", "--delete-copies", "--yes")
    lab.migrate("prune", "--delete", "--yes")
    assert tree_state(copy) == before


@pytest.mark.exhaustive
def test_a_provisioned_volume_on_the_operators_copy_is_checked_for_late_writes(lab):
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data", files={"a": "1"})
    shutil.copytree(
        volume.folder, lab.path(SECOND_EXPORT) / volume.folder.name, copy_function=shutil.copy
    )
    lab.migrate("plan", *REPOINT)
    lab.migrate("apply", "--yes")
    lab.migrate("rollback", "--all", "--yes")
    lab.migrate("apply", "--yes", "--only", "shop/data")

    (volume.folder / "late").write_text("from outside")

    assert "late" in said(lab.migrate("verify", "--yes", expect=1))
    lab.migrate("finalize", "--delete-source-data", "--yes", expect=3)
    assert (volume.folder / "late").exists()


@pytest.mark.exhaustive
def test_a_claim_is_not_pointed_at_a_copy_while_another_stays_on_the_original(lab):
    stray_folder(lab, SITE)
    for name in ("first", "second"):
        static_claim(lab, name)
    copy_by_hand(lab)
    lab.migrate("plan", *REPOINT, "--claim", "shop/first")

    assert "(claim shop/second) also sees" in said(lab.migrate("apply", "--yes", expect=1))

    lab.migrate("plan", "--refresh", "--claim", "shop/first", "--claim", "shop/second")
    lab.migrate("apply", "--yes")
    assert source_of(lab, "first") == source_of(lab, "second")
    assert source_of(lab, "first")["server"] == SECOND_SERVER


@pytest.mark.exhaustive
def test_a_copy_whose_root_has_the_same_inode_number_is_told_once_the_writer_is_still(lab):
    for export in (OLD_EXPORT, NEW_EXPORT):
        lab.small_disk(f"{export}/site", "8m")
    old, copy = (lab.path(f"{export}/site") for export in (OLD_EXPORT, NEW_EXPORT))
    assert old.stat().st_ino == copy.stat().st_ino
    static_claim(lab, "data")
    writers.writing_deployment(lab, "shop", "web", "data")
    shutil.copytree(old, copy, dirs_exist_ok=True)
    lab.migrate("plan", "--claim", "shop/data", "--nfs-path", NEW_EXPORT, "--route", "repoint")

    assert "not another address" in said(lab.migrate("apply", "--yes", expect=1))
    writers.wait_writing(lab, "shop", "data")
    lab.api.patch("Deployment", "web", {"spec": {"replicas": 0}}, "shop")
    lab.wait("its pod to go", lambda: not lab.api.list("Pod", "shop"))
    shutil.copytree(old, copy, dirs_exist_ok=True)
    assert "crossmnt" in said(lab.migrate("apply", "--yes", "--mover", "job", expect=1))
    lab.migrate("apply", "--yes", "--mover", "ssh")

    assert source_of(lab, "data")["path"] == f"{NEW_EXPORT}/site"
    assert writers.lost_writes(lab, "shop", "data") == []


@pytest.mark.exhaustive
def test_a_replica_that_passed_for_the_same_folder_gives_its_writes_back(lab):
    """An overlay stands in for a replica: it shows the same inode numbers and ctimes."""
    lab.small_disk("/srv/nfs/disk", "8m")
    for name in ("old/site", "upper", "work"):
        lab.path(f"/srv/nfs/disk/{name}").mkdir(parents=True)
    lab.path("/srv/nfs/disk/old/site/a").write_text("1")
    disk = lab.servers.backing_folder("/srv/nfs/disk")
    layers = f"lowerdir={disk}/old,upperdir={disk}/upper,workdir={disk}/work"
    lab.mount("overlay", NEW_EXPORT, "-t", "overlay", "-o", layers)
    static_claim(lab, "data", "/srv/nfs/disk/old/site")
    lab.migrate("plan", "--claim", "shop/data", "--nfs-path", NEW_EXPORT, "--route", "repoint")
    assert "Comparing" not in said(lab.migrate("apply", "--yes"))
    lab.path(f"{NEW_EXPORT}/site/since").write_text("the cutover")

    assert "replica" in said(lab.migrate("rollback", "--all", "--yes", expect=3))
    lab.migrate("rollback", "--all", "--sync-back", "--yes")

    assert lab.path("/srv/nfs/disk/old/site/since").read_text() == "the cutover"


@pytest.mark.exhaustive
def test_inline_volumes_and_another_provisioners_pvs_follow_a_new_address_without_ssh(lab):
    def provisioned(pv, claim):
        pv["metadata"]["annotations"] = {OWNER: "example.com/other"}
        pv["spec"] |= {"storageClassName": "theirs", "persistentVolumeReclaimPolicy": "Delete"}
        claim["spec"]["storageClassName"] = "theirs"

    theirs = lab.api.create(
        scenes.manifest(
            "storage.k8s.io/v1", "StorageClass", "theirs", provisioner="example.com/other"
        )
    )
    stray_folder(lab, SITE)
    static_claim(lab, "data", adjust=provisioned)
    inline_deployment(lab, "shop", "web")
    writers.wait_writing(lab, "shop", "web")
    checks.without_ssh(lab)
    lab.migrate(
        "plan",
        "--from-server",
        FIRST_SERVER,
        "--nfs-server",
        FIRST_SERVER_ALIAS,
        "--route",
        "repoint",
    )

    lab.migrate("apply", "--yes")
    assert inline_source(lab, "Deployment", "shop", "web")["server"] == FIRST_SERVER_ALIAS
    lab.migrate("rollback", "--only", "shop.web", "--yes")
    assert inline_source(lab, "Deployment", "shop", "web")["server"] == FIRST_SERVER
    ended = lab.migrate("finalize", "--delete-source-data", "--yes")

    pv = scenes.pv_of(lab, "shop", "data")
    assert pv["spec"]["nfs"] == {"server": FIRST_SERVER_ALIAS, "path": SITE}
    assert pv["metadata"]["annotations"][OWNER] == "example.com/other"
    assert pv["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
    assert [one["metadata"]["uid"] for one in lab.api.list("StorageClass")] == [
        theirs["metadata"]["uid"]
    ]
    assert (lab.path(SITE) / "kept.txt").exists()
    assert writers.lost_writes(lab, "shop", "web", inline_folder(lab, "shop", "web")) == []
    assert f"Do not switch {FIRST_SERVER} off" in ended.stdout


@pytest.mark.exhaustive
def test_a_csi_volume_moves_to_another_server_and_its_driver_still_reclaims_it(lab):
    start_csi(lab)
    scenes.legacy_install(lab, running=False, archive_on_delete=True)
    scenes.legacy_volume(lab, "shop", "data", files={"a": "1"})
    for name, options in (("csi", ("--to", "csi", "--route", "repoint")), ("away", TO_THE_SECOND)):
        lab.migrate("plan", "--out", f"{name}.yaml", *options)
        lab.migrate("apply", f"{name}.yaml", "--yes")
        lab.migrate("finalize", f"{name}.yaml", "--yes")

    folder, pv = scenes.folder_of(lab, "shop", "data"), scenes.pv_of(lab, "shop", "data")
    assert (folder.parent, pv["spec"]["csi"]["driver"]) == (
        lab.path(SECOND_EXPORT),
        "nfs.csi.k8s.io",
    )
    lab.api.delete("PersistentVolumeClaim", "data", "shop")
    lab.wait("the archive", (checks.archive_of(folder) / "a").exists)


@pytest.mark.in_memory_too
def test_finalize_after_some_claims_only_notes_the_rest_and_restore_refuses_a_live_pv(lab):
    for name in ("moved", "stays"):
        stray_folder(lab, f"{OLD_EXPORT}/{name}")
        static_claim(lab, name, f"{OLD_EXPORT}/{name}")
    lab.migrate("plan", *TO_THE_SECOND, "--claim", "shop/moved")
    lab.migrate("apply", "--yes")

    ended = said(lab.migrate("finalize", "--yes"))

    assert "This run did not move PVC shop/stays" in ended
    assert "error" not in ended
    assert "Do not switch" not in ended
    twin = lab.migrate("restore", "stays", "--as", "default/stays", "--yes", expect=3)
    assert "--dest-namespace shop=default" in said(twin)
