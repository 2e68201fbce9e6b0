"""Each point of each command, for each route and destination."""

import os

import pytest

from tests.quick.sweeping import crash_everywhere
from tests.safety.kinds_of_scene import build_scene
from tests.safety.scene import EVERY_SCENARIO, TWIN_SCENARIOS
from tests.safety.sweep import SWEEPS

TAKES_ALL_POINTS = {"all": True, "changes": False}[os.environ.get("CRASH_POINTS", "changes")]
ONLY_IN_THE_LAB = ("copy-helm", "copy-server-to-server")
"""One needs Helm, and the other differs from the plain copy only inside the mover."""
ONLY_FOR = {
    "giving-up-resume": ("copy", "crowded", "inline", "empty", "cluster", "namespace-rebind"),
    "prune-prune": ("copy", "crowded", "inline", "rolling", "hand-written", "copy-csi"),
}
SCENARIOS = EVERY_SCENARIO | TWIN_SCENARIOS
CELLS = [
    (scenario, name)
    for name in SWEEPS
    for scenario in ONLY_FOR.get(name, SCENARIOS)
    if scenario not in ONLY_IN_THE_LAB and (scenario, name) != ("one-pod", "finalize-finalize")
]
"""The copy of a ReadWriteOncePod claim cannot be looked at, so nothing is deleted unasked."""


@pytest.mark.parametrize(("scenario", "name"), CELLS)
def test_every_crash(memory, record_property, scenario, name):
    scene = build_scene(memory, ["web"], SCENARIOS[scenario], shipped_role=True)

    points = crash_everywhere(scene, SWEEPS[name], takes_all_points=TAKES_ALL_POINTS)

    assert points
    record_property("points in memory", points)
