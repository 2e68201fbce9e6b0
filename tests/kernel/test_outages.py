"""The server, or the way to it, fails at each stage of one migration."""

import pytest

from tests.kernel.journey import assert_all_on
from tests.kernel.scene import SCENE_TIMEOUT, Scene
from tests.safety.effects import beginning_of
from tests.safety.launcher import Launch

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(SCENE_TIMEOUT)]


def test_no_outage_loses_a_write(lab):
    scene = Scene(lab)
    app = scene.add_app("web")
    scene.plan()

    cut_the_power_in_mid_copy(scene)
    scene.migrate("apply", "--resume", "--bwlimit", "1G")
    app.edit_now("staged")

    cut_the_node_off_during_the_stop(scene, app)
    assert_all_on(scene, "old")

    restart_the_server_during_the_stop_and_after_the_commit(scene, app)
    assert_all_on(scene, "new")


def cut_the_power_in_mid_copy(scene):
    def has_copied_a_file():
        return scene.server.run(f"sleep 1; find {scene.new_export} -type f -size +1").stdout

    staging = scene.start("apply", "--until", "staged", "--bwlimit", "50K")
    scene.wait_during(staging, "the copy to begin", has_copied_a_file)
    scene.server.cut_power()
    assert scene.server.address in scene.finish(staging, expect=1).stderr
    scene.server.restore_power()


def cut_the_node_off_during_the_stop(scene, app):
    """Its pod cannot end, since its last writes hang. They arrive when the way is back."""
    (node,) = scene.nodes
    # Packets go astray. A blackhole route gives EINVAL, from which the client may never recover.
    astray = [scene.server.address, "dev", "eth0", "lladdr", "02:00:00:00:00:01"]
    app.edit_at_stop("stop")
    with scene.paused_before_the_stop("apply", "--timeout", "60s") as applying:
        node.run(["ip", "neigh", "replace", *astray, "nud", "permanent"])
    said = " ".join(scene.finish(applying, expect=1).stderr.split())
    assert f"is terminating on node {node.name}" in said
    node.run(["ip", "neigh", "delete", *astray])


def restart_the_server_during_the_stop_and_after_the_commit(scene, app):
    def restart():
        scene.server.cut_power()
        scene.server.restore_power()

    (writer,) = app.writers
    writer.linger()
    app.edit_at_stop("stop-again")
    resume = ["apply", "--resume", "--yes"]
    applying = Launch(scene.lab, resume, holds={app.name: [beginning_of("swap")]})
    try:
        writer.wait_lingering()
        restart()
        writer.stop_lingering()
        applying.wait_held(app.name)
        restart()
        applying.release().expect(0)
    finally:
        applying.kill()
        print(applying)
