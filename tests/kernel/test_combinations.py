"""Each kernel with each mover, and in each of those migrations an app for each NFS version."""

import re

import pytest

from tests.kernel.journey import assert_all_on, migrate_under_edits, sync_back_under_edits
from tests.kernel.scene import SCENE_TIMEOUT, Scene

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(SCENE_TIMEOUT)]


def mounted_version(app):
    mounts = app.writers[0].node.run(["cat", "/proc/mounts"]).stdout
    return re.search(rf":{re.escape(app.folder)} .*?\bvers=([\d.]+)", mounts)[1]


def go_there_and_back(scene, mover):
    migrate_under_edits(scene, "--mover", mover)
    assert list(map(mounted_version, scene.apps)) == [app.nfs_version for app in scene.apps]
    sync_back_under_edits(scene)
    scene.migrate("finalize")
    assert_all_on(scene, "old")


@pytest.mark.parametrize("kernel, squashed", [("newest", True), ("stable", False)])
def test_over_ssh_with_two_nodes_and_a_nested_mount(lab, kernel, squashed):
    scene = Scene(lab, kernel, nodes=2, squashed=squashed)
    scene.add_app("three", "3")
    scene.add_app("nested", "4.1", nested=True)
    scene.add_app("shared", "4.2", nodes=2)
    go_there_and_back(scene, "ssh")


@pytest.mark.parametrize("kernel, nodes", [("newest", 2), ("stable", 1)])
def test_with_jobs(lab, kernel, nodes):
    """With two nodes, the Job is on another client than one of the writers."""
    scene = Scene(lab, kernel, nodes=nodes)
    scene.add_app("three", "3")
    scene.add_app("four-one", "4.1")
    scene.add_app("shared", "4.2", nodes=nodes)
    go_there_and_back(scene, "job")


def test_jobs_refuse_an_export_that_squashes_root(lab):
    scene = Scene(lab, "stable", squashed=True)
    scene.add_app("web")
    scene.plan("--mover", "job")
    assert "squashes root" in " ".join(scene.migrate("apply", expect=3).output.split())
    assert_all_on(scene, "old")
