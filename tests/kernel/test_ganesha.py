"""The real Ganesha as the destination of `--to ganesha`, through a guest's kernel client."""

import stat

import pytest

from tests.kernel import judge
from tests.kernel.scene import SCENE_TIMEOUT, Scene
from tests.routes.scenarios import BACKING_CLASS, backing_disk
from tests.standins.launch import import_idle_images, start_ganesha

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(SCENE_TIMEOUT)]

_MAKE_TREE = "import os, sys, trees; os.mkdir(sys.argv[1]); trees.make_awkward_tree(sys.argv[1])"


def what_ganesha_holds(state):
    def kept(entry):
        lacking = {
            "xattrs",
            *["mtime_ns"] * entry["mode"].startswith(stat.filemode(stat.S_IFLNK)[0]),
        }
        return {fact: value for fact, value in entry.items() if fact not in lacking}

    return {name: kept(entry) for name, entry in state.items()}


def test_the_awkward_tree_moves_to_ganesha_and_back(lab):
    import_idle_images(lab)
    scene = Scene(lab)
    [node], app = scene.nodes, scene.add_app("web")
    backing_disk(lab)
    start_ganesha(lab, node)
    old_tree = f"{app.old_folder}/awkward"
    scene.server.run(
        ["env", "PYTHONPATH=/shared/code", "python3", "-S", "-c", _MAKE_TREE, old_tree]
    )
    original = judge.state_on(scene.server, old_tree)
    app.wait_running()
    pods = {pod["metadata"]["uid"] for pod in lab.api.list("Pod", app.name.partition(".")[0])}
    plan = ["plan", "--to", "ganesha", "--mover", "job", "--backing-class", BACKING_CLASS]
    plan += [
        "--backing-size",
        "10Gi",
        "--accept",
        "ganesha-cannot-archive",
        "--accept",
        "nfs4-acls",
    ]
    assert "ganesha-new-client" in scene.migrate(*plan, expect=3).output
    scene.migrate(*plan, "--mount-option", "vers=4.0")

    refusal = " ".join(scene.migrate("apply", expect=1).output.split())

    assert "cannot hold the xattrs" in refusal
    assert "--accept xattrs-dropped" in refusal
    assert pods <= {pod["metadata"]["uid"] for pod in lab.api.list("Pod")}

    scene.migrate("plan", "--refresh", "--accept", "xattrs-dropped")
    said = " ".join(scene.migrate("apply").output.split())

    assert said.count("does not keep the times of symbolic links") == 1
    copy = judge.state_on(node, f"{app.folder}/awkward")
    assert what_ganesha_holds(copy) == what_ganesha_holds(original)
    app.wait_running()
    assert judge.lost_lines(node, app.folder, app.writers[0]) == []

    scene.migrate("rollback", "--all", "--sync-back")

    assert judge.state_on(scene.server, old_tree) == original
    app.wait_running()
    assert judge.lost_lines(scene.server, app.folder, app.writers[0]) == []
