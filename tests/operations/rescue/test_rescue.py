"""`rescue` against the lab."""

import sqlite3
from contextlib import closing

import pytest

from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins
from tests.lab.servers import NEW_EXPORT, OLD_EXPORT
from tests.lab.standins.provisioners import SUBDIR_IMAGE


def rescue(lab, *arguments, expect=0, **options):
    result = lab.migrate("rescue", "-o", "json", *arguments, expect=expect, **options)
    return {entry["claim"]: entry["outcome"] for entry in result.json["claims"]}


def folder_for(lab, claim):
    parts = (claim["metadata"][key] for key in ("namespace", "name", "uid"))
    return lab.path(OLD_EXPORT) / "{}-{}-pvc-{}".format(*parts)


@pytest.mark.in_memory_too
def test_pending_claims_bind_unchanged_and_migrate_later(lab):
    scenes.legacy_install(lab, mount_options=("hard",))
    asked = scenes.pending_claim(lab, "shop", "data", beta_class=True)
    halfway = scenes.pending_claim(lab, "shop", "halfway")
    taken = scenes.pending_claim(lab, "other", "taken")
    scenes.pending_claim(lab, "other", "free")
    writers.writing_deployment(lab, "shop", "web", "data", wait=False)
    folder_for(lab, taken).mkdir()
    (folder_for(lab, taken) / "file").write_text("someone's")
    planner, applier = shipped_logins(lab)

    assert rescue(lab, "--all", "--dry-run", expect=3, env=planner) == {
        "other/free": "to-rescue",
        "other/taken": "refused",
        "shop/data": "to-rescue",
        "shop/halfway": "to-rescue",
    }
    assert "--yes" in lab.migrate("rescue", "--all", expect=2).stderr
    assert not (lab.workdir / "plans").exists()
    assert "not empty" in lab.migrate("rescue", "shop/data", "other/taken", "-y", expect=3).stdout
    assert lab.api.list("PersistentVolume") == []
    assert list(lab.path(OLD_EXPORT).iterdir()) == [folder_for(lab, taken)]

    folder_for(lab, halfway).mkdir()  # As after a crash between the folder and the PV.
    done = rescue(lab, "--all", "-n", "shop", "--yes", env=applier)

    assert done == {"shop/data": "rescued", "shop/halfway": "rescued"}
    live, pv = scenes.wait_bound(lab, "shop", "data"), scenes.pv_of(lab, "shop", "data")
    assert live["metadata"]["uid"] == asked["metadata"]["uid"] == pv["spec"]["claimRef"]["uid"]
    assert live["spec"] == asked["spec"] | {"volumeName": pv["metadata"]["name"]}
    assert pv["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    assert pv["spec"]["mountOptions"] == ["hard"]
    assert folder_for(lab, asked).stat().st_mode & 0o777 == 0o777
    assert rescue(lab, "-n", "shop", "data", "--yes") == {"shop/data": "bound"}
    rest = rescue(lab, "--all", "--yes", expect=1)
    assert rest == {"other/free": "rescued", "other/taken": "refused"}
    with closing(sqlite3.connect(lab.workdir / "plans/rescue.db")) as journal:
        logged = journal.execute("select outcome from event where scope = 'shop/data' order by id")
        assert logged.fetchall() == [("begun",), ("done",)]

    writers.wait_writing(lab, "shop", "data")
    lab.migrate("plan", "-n", "shop", "--nfs-path", NEW_EXPORT)
    lab.migrate("apply", "--yes")
    assert scenes.pv_of(lab, "shop", "data")["spec"]["nfs"]["path"].startswith(NEW_EXPORT)
    assert writers.lost_writes(lab, "shop", "data") == []


@pytest.mark.exhaustive
def test_a_job_makes_the_folder_on_an_export_that_is_named(lab):
    scenes.legacy_install(lab, running=False, image=SUBDIR_IMAGE)
    lab.api.delete("Deployment", "nfs-client-provisioner", "default")
    lab.wait("its ReplicaSet to go", lambda: not lab.api.list("ReplicaSet", "default"))
    claim = scenes.pending_claim(lab, "shop", "d" * 240)

    assert "--nfs-server" in lab.migrate("rescue", "--all", "--yes", expect=3).stdout
    export = ("--nfs-server", "127.0.0.1", "--nfs-path", OLD_EXPORT)
    shown = lab.migrate("rescue", "--all", "--yes", "--mover", "job", *export).stdout

    assert "Rescued 1 claim" in shown
    assert scenes.folder_of(lab, "shop", claim["metadata"]["name"]).is_dir()
    assert lab.api.list("Job") == []
