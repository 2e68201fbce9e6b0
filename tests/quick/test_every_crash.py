"""The whole sweep, in memory: each point of each command, for each route and destination.

A command runs once, and the world is saved at each point. Each of those moments is then restored,
which is what a kill leaves, and is judged, recovered from, and taken to the end of the run.
"""

import os

import pytest

from tests.quick.outline import outline
from tests.safety.kinds_of_scene import build_scene
from tests.safety.scene import EVERY_SCENARIO
from tests.safety.sweep import SWEEPS, changes_the_world

TAKES_ALL_POINTS = {"all": True, "changes": False}[os.environ.get("CRASH_POINTS", "changes")]
ONLY_IN_THE_LAB = ("copy-helm", "copy-server-to-server")
"""One needs Helm, and the other differs from the plain copy only inside the mover."""
CELLS = [
    (scenario, name)
    for scenario in EVERY_SCENARIO
    for name in SWEEPS
    if scenario not in ONLY_IN_THE_LAB
    if name != "giving-up-resume" or scenario in ("copy", "crowded", "inline", "rolling", "empty")
    if name != "prune-prune" or EVERY_SCENARIO[scenario].route in ("copy", "inline")
]


def moments_of(scene, sweep, with_the_journal):
    lab, moments = scene.lab, []

    def save(point):
        if with_the_journal or changes_the_world(point):
            moments.append((point, lab.save()))

    sweep.run(scene, scene.names, on_point=save)
    return moments


@pytest.mark.parametrize(("scenario", "name"), CELLS)
def test_every_crash(memory, record_property, scenario, name):
    sweep = SWEEPS[name]
    scene = build_scene(memory, ["web"], EVERY_SCENARIO[scenario], shipped_role=True)
    sweep.prepare(scene)
    moments, ended = moments_of(scene, sweep, TAKES_ALL_POINTS), set()

    for point, moment in moments:
        print("Killed", point)
        memory.restore(moment)
        sweep.judge_the_instant(scene)
        memory.settle()
        sweep.judge_the_instant(scene)
        sweep.run_recovery(scene, scene.names)
        # Most recoveries arrive at one of a few states, and each needs ending only once.
        if (state := outline(memory)) not in ended or TAKES_ALL_POINTS:
            ended.add(state)
            sweep.check_the_account(scene, scene.names)
            sweep.end(scene)

    print("COUNT", scenario, name, len(moments), len(ended), time.process_time() - T[0], file=open("/tmp/qcount", "a")); T[0] = time.process_time()
import time
T = [time.process_time()]
