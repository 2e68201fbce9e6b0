"""Someone starts the app by hand while its cutover stands still."""

import time

import pytest

from tests.routes.scenarios import NAMESPACE
from tests.safety.effects import Point, beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app
from tests.safety.sweep import end_the_run

DELETING = "DELETE persistentvolumeclaims"


def start_by_hand(scene, *names):
    for name in names:
        scene.scale(name, 1)
    for name in names:
        scene.wait_up(name)


def test_writes_between_a_crash_and_its_resume_are_kept(scene_of):
    scene = scene_of("early", "late", "swapped")
    kills = {
        app("early"): [beginning_of("commit")],
        app("late"): [Point("before", "swap", DELETING)],
        app("swapped"): [beginning_of("start")],
    }
    scene.run("apply", kills=kills, expect=KILLED)
    start_by_hand(scene, "early", "late", "swapped")

    assert "written to after" in scene.run("apply", "--resume", expect=1).stderr
    assert scene.on_old_volumes() == ["late"]
    assert scene.judge.at_rest() == []
    scene.run("apply", "--resume")
    assert scene.on_old_volumes() == []
    assert scene.judge.at_rest() == []


@pytest.mark.exhaustive
def test_writes_between_a_crashed_rollback_and_its_repeat_are_kept(scene_of):
    scene = scene_of("web")
    scene.run("apply")
    rollback = ("rollback", "--all", "--sync-back")
    scene.run(*rollback, kills={app("web"): [beginning_of("swap")]}, expect=KILLED)
    start_by_hand(scene, "web")
    assert "--sync-back" in scene.run("apply", "--resume", expect=1).stderr
    scene.run(*rollback)
    assert scene.on_old_volumes() == ["web"]
    end_the_run(scene)


def test_writes_to_a_half_swapped_app_are_kept_on_both_sides(lab, scene_of):
    scene = scene_of("web+logs")
    launch = scene.hold(["apply"], web=Point("before", "swap", DELETING, 2))

    def one_has_moved():
        claims = lab.api.list("PersistentVolumeClaim", NAMESPACE)
        bound = {c["spec"]["volumeName"] for c in claims if c["status"]["phase"] == "Bound"}
        return len(bound) == 2 and len(bound - {v.pv for v in scene.volumes.values()}) == 1

    lab.wait("one claim to be swapped", one_has_moved)
    launch.kill()
    start_by_hand(scene, "web")
    assert "--sync-back" in scene.run("apply", "--resume", expect=1).stderr
    scene.run("rollback", "--all", "--sync-back")
    assert scene.on_old_volumes() == ["web", "logs"]
    end_the_run(scene)


@pytest.mark.exhaustive
def test_writes_during_a_stall_after_the_commit_are_kept(scene_of):
    scene = scene_of("web")
    launch = scene.hold(["apply"], web=beginning_of("swap"))
    start_by_hand(scene, "web")
    scene.stop("web")
    time.sleep(10)  # The stall itself: a shorter one is trusted.
    assert "written to after" in launch.release().expect(1).stderr
    assert scene.on_old_volumes() == ["web"]
    assert scene.judge.at_rest() == []


def test_a_pod_that_starts_in_mid_swap_sends_the_app_back(scene_of):
    scene = scene_of("web")
    launch = scene.hold(["apply"], web=Point("before", "swap", DELETING))
    start_by_hand(scene, "web")
    assert "took hold of" in launch.release().expect(1).stderr
    assert scene.on_old_volumes() == ["web"]
    assert scene.judge.at_rest() == []


def test_a_resume_that_cannot_look_for_late_writes_restarts_the_app_where_it_was(scene_of):
    scene = scene_of("web")
    scene.run("apply", kills={app("web"): [beginning_of("swap")]}, expect=KILLED)
    failed = scene.run("apply", "--resume", "--ssh", "root@127.0.0.1:1", expect=1)
    assert "cannot be checked" in failed.stderr
    assert scene.on_old_volumes() == ["web"]
    assert scene.judge.at_rest() == []
