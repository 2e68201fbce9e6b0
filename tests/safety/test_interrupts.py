"""The first signal winds down; the second exits at once."""

import os
import signal
import time

import pytest

from tests.safety.effects import Point, beginning_of
from tests.safety.scene import app

SLOW = pytest.mark.exhaustive
SWAPPING = Point("before", "swap", "PATCH persistentvolumes")


@pytest.mark.parametrize(
    ("first", "second"),
    [(signal.SIGINT, signal.SIGTERM), pytest.param(signal.SIGTERM, signal.SIGINT, marks=SLOW)],
)
def test_one_signal_brings_apps_up_and_two_exit_resumably(lab, scene_of, first, second):
    scene = scene_of("a", "b", "c")
    untouched = scene.pods("c")

    def interrupt(launch, number):
        launch.signal(number)
        lab.wait("the signal to be seen", lambda: "Starting nothing new" in launch.stderr)

    args = ["apply", "--parallel", "2"]
    launch = scene.hold(args, a=Point("before", "last-pass", "ssh final"), b=SWAPPING)
    interrupt(launch, first)
    launch.release().expect(130)
    assert scene.states() == {"a": "staged", "b": "migrated", "c": "staged"}
    assert scene.pods("c") == untouched
    assert scene.judge.at_rest() == []

    launch = scene.hold(["apply", "--only", app("a")], a=beginning_of("swap"))
    interrupt(launch, second)
    launch.signal(second)
    launch.expect(130)
    assert scene.pods("a") == []
    assert "may be down" in scene.run("apply", "--only", app("b")).stderr
    scene.run("apply", "--resume", "--only", app("a"))
    assert scene.on_old_volumes() == ["c"]
    assert scene.judge.at_rest() == []


def close_the_output_on_usr1():
    reading, writing = os.pipe()
    os.close(reading)
    signal.signal(signal.SIGUSR1, lambda *_: [os.dup2(writing, stream) for stream in (1, 2)])


@SLOW
def test_a_lost_terminal_brings_the_app_up(scene_of):
    scene = scene_of("web")
    holds = {app("web"): [beginning_of("last-pass")]}
    launch = scene.start("apply", holds=holds, tamper=close_the_output_on_usr1)
    launch.wait_held(app("web"))
    for number in (signal.SIGUSR1, signal.SIGHUP, signal.SIGHUP):
        launch.signal(number)
        time.sleep(0.5)  # Signals that arrive together are merged or reordered.
    launch.release().expect(130)
    assert scene.on_old_volumes() == ["web"]
    assert scene.judge.at_rest() == []
