"""Paths and annotations stay text, and nothing leaves the export."""

from tests.lab import scenes, trees
from tests.lab.servers import FIRST_SERVER, NEW_EXPORT, OLD_EXPORT
from tests.routes.scenarios import NAMESPACE
from tests.safety.launcher import Launch

TRAP = "$(touch trap)`touch trap`;touch trap"
ODD_FOLDERS = {
    "code": TRAP,
    "quotes": 'it\'s a "name" \\ * [bold]',
    "newline": "two\nlines",
    "dash": "--delete",
}
NOTES = {"path": f"../../outside/{TRAP}\n-rf"}
REFUSED = {
    "dots": "../outside",
    "link": "link",
    "missing": "missing",
    "parent": "p",
    "child": "p/c",
}


def volume_at(lab, name, path):
    claim = scenes.pending_claim(lab, NAMESPACE, name, annotations=NOTES)
    spec = {
        "accessModes": ["ReadWriteMany"],
        "capacity": {"storage": "1Gi"},
        "claimRef": {"namespace": NAMESPACE, "name": name, "uid": claim["metadata"]["uid"]},
        "nfs": {"server": FIRST_SERVER, "path": f"{OLD_EXPORT}/{path}"},
        "persistentVolumeReclaimPolicy": "Delete",
        "storageClassName": scenes.LEGACY_CLASS,
    }
    metadata = {"annotations": {"pv.kubernetes.io/provisioned-by": scenes.LEGACY_PROVISIONER}}
    lab.api.create(scenes.manifest("v1", "PersistentVolume", name, metadata=metadata, spec=spec))
    scenes.wait_bound(lab, NAMESPACE, name)


def test_odd_names_move_and_escapes_are_blocked(lab):
    scenes.legacy_install(lab, running=False)
    old, outside = lab.path(OLD_EXPORT), lab.path("/srv/nfs/outside")
    for folder in (outside, old / "p/c", *(old / name for name in ODD_FOLDERS.values())):
        folder.mkdir(parents=True)
        (folder / "file").write_text(folder.name)
    (old / "link").symlink_to("../outside")
    for name, path in (ODD_FOLDERS | REFUSED).items():
        volume_at(lab, name, path)
    before = trees.tree_state(outside)

    pattern = "pathPattern=${.PVC.annotations.path}"
    arguments = ["plan", "--nfs-path", NEW_EXPORT, "--class-parameter", pattern, "-o", "json"]
    plan = Launch(lab, arguments).expect(3).json
    routes = {volume["pv"]: volume["route"] for volume in plan["volumes"]}
    assert routes == dict.fromkeys(ODD_FOLDERS, "copy") | dict.fromkeys(REFUSED, "blocked")
    Launch(lab, ["apply", "--skip-blocked", "--yes"]).expect(0)
    chosen = [f"--only={NAMESPACE}/{name}" for name in ODD_FOLDERS]
    Launch(lab, ["finalize", "--delete-source-data", "--yes", *chosen]).expect(0)

    for name, folder in ODD_FOLDERS.items():
        copy = scenes.folder_of(lab, NAMESPACE, name)
        assert (copy.parent, (copy / "file").read_text()) == (lab.path(NEW_EXPORT), folder)
        claim = lab.api.get("PersistentVolumeClaim", name, NAMESPACE)
        assert claim["metadata"]["annotations"]["path"] == NOTES["path"]
    assert sorted(entry.name for entry in old.iterdir()) == ["link", "p"]
    assert trees.tree_state(outside) == before
    places = [lab.dir / "srv", lab.dir / "hosts", lab.workdir]
    assert [found for place in places for found in place.rglob("trap")] == []
