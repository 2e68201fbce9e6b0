"""Claims and copies that someone removes in the middle of a run."""

import shutil

import pytest

from tests.lab import scenes
from tests.lab.servers import NEW_EXPORT
from tests.workloads.scenery import NS


@pytest.mark.exhaustive
def test_the_run_goes_on_and_says_what_is_left(lab):
    scenes.legacy_install(lab, running=False)
    old = {
        name: scenes.legacy_volume(lab, NS, name, files={"kept": name})
        for name in ("early", "late", "remade")
    }
    lab.migrate("plan", "--nfs-path", NEW_EXPORT)
    lab.migrate("apply", "--yes", "--until", "staged")
    copies = {folder.name.split("-")[1]: folder for folder in lab.path(NEW_EXPORT).iterdir()}
    shutil.rmtree(copies["remade"])
    lab.kubectl("delete", "-n", NS, "pvc", "early")

    lab.migrate("plan", "--refresh")
    said = " ".join(lab.migrate("apply", "--yes").stderr.split())

    assert f"{copies['remade'].name} was removed, so it is made again" in said
    assert f"{copies['early'].name} stays; `migrate prune` lists it" in said
    assert copies["early"].name in lab.migrate("prune", "-o", "json").stdout
    claims = lab.api.list("PersistentVolumeClaim", NS)
    assert [claim["metadata"]["name"] for claim in claims] == ["late", "remade"]
    assert len(lab.api.list("PersistentVolume")) == 5
    assert (scenes.folder_of(lab, NS, "remade") / "kept").read_text() == "remade"

    lab.kubectl("delete", "-n", NS, "pvc", "late")
    deleting = ("finalize", "--yes", "--delete-source-data")
    assert "--exclude shop.late" in lab.migrate(*deleting, expect=3).stderr
    lab.migrate(*deleting, "--exclude", "shop.late")
    assert [name for name in old if old[name].folder.exists()] == ["early", "late"]
