"""The manifests that made an app, edited as `manifests --git` says, apply and change nothing."""

import json

import pytest

from tests.gitops.repository import as_written, key_of, set_field
from tests.lab import scenes, writers
from tests.lab.inline import inline_deployment
from tests.lab.servers import FIRST_SERVER
from tests.operations.retiring.servers import TO_THE_SECOND, static_volume, stray_folder
from tests.standins.launch import LOCAL_CLASS, start_csi, start_local


def apply(lab, objects, **options):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
    return lab.kubectl("apply", "-f", "-", input=text, **options)


def specs(lab, objects):
    live = (
        lab.api.get(o["kind"], o["metadata"]["name"], o["metadata"].get("namespace"))
        for o in objects
    )
    return [
        {key: value for key, value in obj.items() if key not in ("metadata", "status")}
        for obj in live
    ]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "options",
    [
        (*TO_THE_SECOND, "--to", "csi"),
        (
            "--from-server",
            FIRST_SERVER,
            "--to",
            "class",
            "--dest-class",
            LOCAL_CLASS,
            "--accept",
            "cannot-move",
        ),
    ],
    ids=["csi", "class"],
)
def test_the_edited_manifests_apply_and_change_nothing(lab, options):
    (start_csi if "csi" in options else start_local)(lab)
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(lab, "shop", "web")
    writers.writing_statefulset(lab, "shop", "db", replicas=1)
    inline_deployment(lab, "shop", "inline")
    stray_folder(lab, "/srv/nfs/by-hand")
    originals = [
        as_written(lab, "StorageClass", scenes.LEGACY_CLASS),
        as_written(lab, "Deployment", "nfs-client-provisioner", "default"),
        as_written(lab, "PersistentVolumeClaim", "web", "shop"),
        as_written(lab, "StatefulSet", "db", "shop"),
        as_written(lab, "Deployment", "inline", "shop"),
        *static_volume("static", {"nfs": {"server": FIRST_SERVER, "path": "/srv/nfs/by-hand"}}),
    ]
    apply(lab, originals)
    scenes.wait_bound(lab, "shop", "static")
    lab.migrate("plan", *options)
    lab.migrate("apply", "--yes")
    lab.migrate("finalize", "--yes")
    assert lab.kubectl(
        "apply", "--dry-run=server", "-f", "-", input=json.dumps(originals[-1]), check=False
    ).code

    repository = {key_of(obj): obj for obj in originals}
    for change in lab.migrate("manifests", "--git", "-o", "json").json["changes"]:
        assert (change["object"] in repository) == (change["action"] != "add")
        if change["action"] == "remove":
            del repository[change["object"]]
        elif change["manifest"]:
            repository[change["object"]] = change["manifest"]
        for field, value in change["fields"].items():
            set_field(repository[change["object"]], field, value)

    before = specs(lab, repository.values())
    assert "created" not in apply(lab, repository.values()).stdout
    assert specs(lab, repository.values()) == before
