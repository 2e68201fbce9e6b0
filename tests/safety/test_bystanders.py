"""What a run must leave unharmed: apps, shared folders and other plans."""

import copy
import json

import pytest

from migrator.model.plan_file import read_plan, stored_form, with_checksums
from tests.lab import scenes
from tests.lab.images import BUSYBOX_IMAGE
from tests.lab.servers import NEW_EXPORT

POLICY = "persistentVolumeReclaimPolicy"


def edit_plan(path, change):
    plan = stored_form(read_plan(path))
    change(plan)
    path.write_text(json.dumps(with_checksums(plan)))


def lookalike(lab):
    """An app with the provisioner's variables."""
    spec = copy.deepcopy(lab.api.get("Deployment", "nfs-client-provisioner", "default")["spec"])
    spec["selector"]["matchLabels"] = spec["template"]["metadata"]["labels"] = {"app": "site"}
    container = spec["template"]["spec"]["containers"][0]
    container["image"], container["volumeMounts"][0]["mountPath"] = BUSYBOX_IMAGE, "/html"
    return lab.api.create(scenes.manifest("apps/v1", "Deployment", "site", "default", spec=spec))


def clone(lab, volume, name):
    """A second PV on the volume's folder, with a claim, as a restore makes it."""
    claim = scenes.pending_claim(lab, name, "data")
    original = lab.api.get("PersistentVolume", volume.pv)
    bound = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    spec = original["spec"] | {"claimRef": bound, POLICY: "Delete"}
    metadata = {"annotations": original["metadata"]["annotations"]}
    lab.api.create(scenes.manifest("v1", "PersistentVolume", name, metadata=metadata, spec=spec))
    scenes.wait_bound(lab, name, "data")


@pytest.mark.exhaustive
def test_finalize_spares_an_app_that_a_stored_plan_lists_as_a_provisioner(lab):
    scenes.legacy_install(lab)
    scenes.legacy_volume(lab, "shop", "data", files={"kept": "yes"})
    app = lookalike(lab)
    lab.migrate("plan", "--no-measure", "--route", "auto")

    def list_the_app(plan):
        entry = copy.deepcopy(plan["legacy"][0])
        entry["ref"][-1], entry["uid"] = "site", app["metadata"]["uid"]
        plan["legacy"].append(entry)

    edit_plan(lab.workdir / "plans/migration.yaml", list_the_app)
    lab.migrate("apply", "--yes")
    said = " ".join(lab.migrate("finalize", "--yes").output.split())

    assert "Deployment/default/nfs-client-provisioner will be DELETED" in said
    assert "Deployment/default/site stays: it does not run a provisioner" in said
    assert lab.api.get("Deployment", "site", "default")
    assert not lab.api.get("Deployment", "nfs-client-provisioner", "default")


@pytest.mark.in_memory_too
def test_deleting_a_clone_never_erases_the_folder_that_it_shares(lab):
    scenes.legacy_install(lab)
    volume = scenes.legacy_volume(lab, "prod", "data", files={"kept": "yes"})
    clone(lab, volume, "clone")
    (lab.workdir / "skip.yaml").write_text("claim-routes: {clone/data: skip}")

    lab.migrate("plan", "--no-measure", "--route", "auto", "--config", "skip.yaml")
    clone(lab, volume, "late")
    lab.migrate("apply", "--yes")
    lab.migrate("finalize", "--yes")
    lab.api.delete("PersistentVolumeClaim", "data", "clone")
    lab.wait("its claim to go", lambda: not lab.api.get("PersistentVolumeClaim", "data", "clone"))

    assert [pv["spec"][POLICY] for pv in lab.api.list("PersistentVolume")] == ["Retain"] * 3
    assert (volume.folder / "kept").read_text() == "yes"


@pytest.mark.exhaustive
def test_a_second_plan_cannot_take_the_class_of_the_first(lab):
    scenes.legacy_install(lab)
    scenes.legacy_volume(lab, "shop", "data", files={"kept": "yes"})
    lab.migrate("plan", "--no-measure")
    lab.migrate("apply", "--yes")
    before = lab.api.get("StorageClass", scenes.LEGACY_CLASS)
    options = ("--source-class", scenes.LEGACY_CLASS, "--nfs-path", NEW_EXPORT)

    def drop_the_finding_on_the_class(plan):
        plan["findings"] = [f for f in plan["findings"] if f.get("app") or f["severity"] != "error"]

    lab.migrate("plan", "--no-measure", "--out", "second.yaml", *options, expect=3)
    lab.migrate("apply", "second.yaml", "--skip-blocked", "--yes", expect=3)
    # As an earlier release wrote it.
    edit_plan(lab.workdir / "second.yaml", drop_the_finding_on_the_class)
    refused = lab.migrate("apply", "second.yaml", "--skip-blocked", "--yes", expect=4)

    assert "is not finalized" in " ".join(refused.stderr.split())
    assert lab.api.get("StorageClass", scenes.LEGACY_CLASS) == before
    lab.migrate("finalize", "--yes")
    assert not lab.api.get("Deployment", "nfs-client-provisioner", "default")

    lab.migrate("plan", "--no-measure", "--out", "second.yaml", *options)
    lab.migrate("apply", "second.yaml", "--until", "prepared", "--yes")
    lab.migrate("finalize", "--yes")
    after = lab.api.get("StorageClass", scenes.LEGACY_CLASS)
    assert after["provisioner"] != before["provisioner"]
