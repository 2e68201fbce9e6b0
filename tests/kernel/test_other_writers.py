"""A client outside the cluster writes to a volume, with a ctime that stands still.

The tests share their guests and one staged plan, and each has an app of its own.
"""

import pytest

from tests.kernel.scene import SCENE_TIMEOUT, Scene
from tests.safety.effects import beginning_of
from tests.safety.launcher import KILLED, Launch

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(SCENE_TIMEOUT)]


@pytest.fixture(scope="module")
def scene(lab_of_version):
    lab = lab_of_version()
    lab.reset()
    scene = Scene(lab, outsider=True)
    for name in ("held", "late", "crashed", "regretted"):
        scene.add_app(name, pace="quiet")
    for export in (scene.install.export, scene.new_export):
        scene.mount(scene.outsider, export)
    scene.plan()
    scene.migrate("apply", "--until", "staged")
    yield scene
    lab.end_commands()


def app_named(scene, name):
    return next(app for app in scene.apps if app.claim == name)


def write_unseen(scene, app, folder):
    """In place, and flushed. The test is void unless the server's times stand still."""
    path = f"{folder}/checkpoint"
    look = ["stat", "--format=%s %y %z", path]
    before = scene.server.run(look).stdout
    scene.outsider.run(["dd", f"of=/mnt{path}", "conv=notrunc,fsync"], input="AS IT IS NOW")
    assert scene.server.run(look).stdout == before
    with (app.model / "checkpoint").open("r+") as model:
        model.write("AS IT IS NOW")


def test_a_client_with_a_file_open_for_writing_is_named_before_the_stop(scene):
    app = app_named(scene, "held")
    pods = scene.lab.api.list("Pod", labels="app=held")
    holder = scene.outsider.spawn(f"exec 3>>/mnt{app.old_folder}/ledger; echo $$; exec sleep 1d")
    scene.wait_during(holder, "the file to be open", lambda: holder.stdout)
    try:
        refusal = scene.migrate("apply", "--only", app.name, expect=1)
    finally:
        scene.outsider.run(["kill", holder.stdout.strip()])
    assert scene.outsider.address in refusal.output
    assert scene.lab.api.list("Pod", labels="app=held") == pods
    assert not app.has_moved


def test_a_write_to_the_old_folder_after_a_crash_past_the_commit_is_kept(scene):
    app = app_named(scene, "crashed")
    command = ["apply", "--yes", "--only", app.name]
    Launch(scene.lab, command, kills={app.name: [beginning_of("swap")]}).expect(KILLED)
    write_unseen(scene, app, app.old_folder)

    assert "written to after" in scene.migrate("apply", "--resume", expect=1).stderr
    assert not app.has_moved
    app.wait_running()
    scene.migrate("apply", "--resume")
    assert app.has_moved
    assert app.losses() == []


def test_a_write_to_the_new_folder_refuses_a_plain_rollback(scene):
    app = app_named(scene, "regretted")
    scene.migrate("apply", "--only", app.name)
    app.wait_running()
    write_unseen(scene, app, app.folder)

    assert "checkpoint" in scene.migrate("rollback", "--only", app.name, expect=3).output
    assert app.has_moved
    assert app.losses() == []


def test_a_write_to_the_old_folder_after_the_cutover_fails_verify_and_keeps_the_folder(scene):
    app = app_named(scene, "late")
    scene.migrate("apply", "--only", app.name)
    write_unseen(scene, app, app.old_folder)

    # Before verify, whose reading would thaw the ctime.
    deletion = scene.migrate("finalize", "--only", app.name, "--delete-source-data", expect=3)
    assert "changed" in deletion.output
    assert "checkpoint" in scene.migrate("verify", expect=1).output
    assert scene.server.run(["cat", f"{app.old_folder}/checkpoint"]).stdout.startswith("AS IT IS")


def test_the_verdict_names_a_client_outside_the_cluster_and_prune_keeps_its_folder(scene):
    server, path = scene.server.address, f"{scene.install.export}/orphan"
    scene.outsider.run(f"mkdir /mnt{path} && echo data >/mnt{path}/file")
    holder = scene.outsider.spawn(f"exec 3</mnt{path}/file; echo $$; exec sleep 1d")
    scene.wait_during(holder, "the file to be open", lambda: holder.stdout)
    try:
        verdict = scene.finish(
            scene.lab.spawn_migrate("doctor", "--server", server, "-o", "json"), 3
        )
        refusal = scene.migrate("prune", "--delete", f"{server}:{path}", expect=3)
    finally:
        scene.outsider.run(["kill", holder.stdout.strip()])

    clients = {
        f["object"]: f["message"] for f in verdict.json["findings"] if f["code"] == "server-client"
    }
    assert "no node of this cluster" in clients[f"client {scene.outsider.address}"]
    assert "The node" in clients[f"client {scene.nodes[0].address}"]
    assert f"{scene.outsider.address} has a file of it open" in refusal.stderr
