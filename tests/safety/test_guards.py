"""What `rollback` and `finalize` refuse to drop or delete."""

from tests.lab import scenes, trees, writers
from tests.lab.servers import FIRST_SERVER, OLD_EXPORT
from tests.routes.scenarios import NAMESPACE
from tests.safety.effects import Point, beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app

PV, CLAIM = "PersistentVolume", "PersistentVolumeClaim"
DELETE = ("finalize", "--delete-source-data")


def add_idle_claims(*names):
    def add(scene):
        for name in names:
            files = {"inner/file": name}
            scene.volumes[name] = scenes.legacy_volume(scene.lab, NAMESPACE, name, files=files)

    return add


def only(name):
    return "--only", f"{NAMESPACE}/{name}"


def test_rollback_drops_no_write_unless_told_to(lab, scene_of):
    scene = scene_of(adjust=add_idle_claims("quiet", "discarded", "forked", "begun"))
    scene.run("apply")
    old = {name: volume.folder for name, volume in scene.volumes.items()}
    new = {name: scene.folder(name) for name in old}
    for name in ("discarded", "forked", "begun"):
        (new[name] / "inner/file").write_text("new")
    (old["forked"] / "stray").write_text("from outside")
    before = {name: trees.tree_state(folder) for name, folder in old.items()}

    assert "'inner/file'" in scene.run("rollback", "--all", expect=1).stderr
    forked = scene.run("rollback", *only("forked"), "--sync-back", expect=3)
    assert "would overwrite" in forked.stderr
    scene.run("rollback", *only("discarded"), "--discard-new-writes")
    assert {name: trees.tree_state(folder) for name, folder in old.items()} == before
    assert [name for name in old if scene.folder(name) == old[name]] == ["quiet", "discarded"]
    assert (new["discarded"] / "inner/file").read_text() == "new"

    kills = {app("begun"): [Point("after", "new-writes", "ssh pass")]}
    scene.run("rollback", *only("begun"), "--sync-back", kills=kills, expect=KILLED)
    for flags in ([], ["--discard-new-writes"]):
        assert "was begun" in scene.run("rollback", *only("begun"), *flags, expect=3).stderr
    scene.run("rollback", *only("begun"), "--sync-back")
    assert scene.folder("begun") == old["begun"]
    assert trees.tree_state(old["begun"]) == trees.tree_state(new["begun"])

    scene.run("apply")
    assert scene.folder("quiet") == old["quiet"]
    scene.run(*DELETE, "--exclude", f"{NAMESPACE}/forked")
    assert all(folder.exists() for folder in (*old.values(), *new.values()))


def static_pv(lab, name, path):
    spec = {
        "accessModes": ["ReadWriteMany"],
        "capacity": {"storage": "1Gi"},
        "nfs": {"server": FIRST_SERVER, "path": path},
    }
    lab.api.create(scenes.manifest("v1", PV, name, spec=spec))


def test_finalize_deletes_only_what_is_safe(lab, scene_of):
    names = ("plain", "changed", "nested", "linked", "deleted", "released")

    def release_one(scene):
        add_idle_claims(*names)(scene)
        retained = {"spec": {"persistentVolumeReclaimPolicy": "Retain"}}
        lab.api.patch(PV, scene.volumes["released"].pv, retained)
        lab.api.delete(CLAIM, "released", NAMESPACE)

    scene = scene_of(adjust=release_one)
    volumes = scene.volumes
    assert "not started" in scene.run("finalize", expect=3).stderr
    scene.run("apply", "--until", "staged")
    assert "is staged" in scene.run(*DELETE, expect=3).stderr
    scene.run("apply")
    orphan, its_folder = scenes.pv_of(lab, NAMESPACE, "deleted"), scene.folder("deleted")

    (volumes["changed"].folder / "inner/file").write_text("CHANGED")
    static_pv(lab, "inside", f"{volumes['nested'].nfs_path}/inner")
    lab.path(f"{OLD_EXPORT}/alias").symlink_to(volumes["linked"].folder.name)
    static_pv(lab, "alias", f"{OLD_EXPORT}/alias")
    lab.api.delete(CLAIM, "deleted", NAMESPACE)
    lab.wait("the claim to go", lambda: not lab.api.get(CLAIM, "deleted", NAMESPACE))
    for name, cause in {
        "changed": "changed since the cutover",
        "nested": "the PV inside",
        "linked": "the PV alias",
        "deleted": "no longer bound",
    }.items():
        assert cause in scene.run(*DELETE, *only(name), expect=3).stderr
    static_pv(lab, "around", OLD_EXPORT)
    assert "the PV around" in scene.run(*DELETE, *only("plain"), expect=3).stderr
    lab.api.delete(PV, "around")
    lab.wait("the PV to go", lambda: not lab.api.get(PV, "around"))

    scene.run(*DELETE, *only("plain"))
    assert "finalized" in scene.run("rollback", *only("plain"), expect=3).stderr
    assert lab.api.get("Deployment", "nfs-client-provisioner", "default")
    scene.run("finalize")
    assert [name for name in names if not volumes[name].folder.exists()] == ["plain"]
    assert [name for name in names if lab.api.get(PV, volumes[name].pv)] == ["released"]
    for name in (orphan["metadata"]["name"], volumes["released"].pv):
        assert lab.api.get(PV, name)["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    assert (its_folder / "inner/file").read_text() == "deleted"
    assert not lab.api.get("Deployment", "nfs-client-provisioner", "default")


def test_a_source_that_changes_after_a_crashed_deletion_stays(scene_of):
    scene = scene_of("web")
    scene.run("apply")
    kills = {app("web"): [Point("before", "delete-sources", "ssh remove_folder")]}
    scene.run(*DELETE, kills=kills, expect=KILLED)
    (scene.volumes["web"].folder / "precious").write_text("since the crash")
    assert "cut short" in scene.run(*DELETE, expect=3).stderr
    scene.run("finalize")
    assert (scene.volumes["web"].folder / "precious").exists()


def test_a_claim_that_is_deleted_in_the_downtime_comes_back(lab, scene_of):
    scene = scene_of("web")
    launch = scene.hold(["apply"], web=beginning_of("commit"))
    lab.api.delete(CLAIM, "web", NAMESPACE)
    assert "deleted or replaced" in launch.release().expect(1).stderr
    assert scene.judge.at_rest() == []
    scene.run("apply", "--resume")
    writers.wait_writing(lab, NAMESPACE, "web")
    assert scene.on_old_volumes() == []
    assert scene.judge.at_rest() == []
