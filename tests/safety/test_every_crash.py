"""The whole sweep: each point of each command, for each route, destination and mover."""

import os

import pytest

from tests.safety.effects import RUN
from tests.safety.scene import EVERY_SCENARIO, app
from tests.safety.sweep import (
    FINALIZE,
    SWEEPS,
    batches_of,
    changes_the_world,
    end_the_run,
    names,
    points_of,
    rounds_of,
)

TAKES_ALL_POINTS = {"all": True, "changes": False}[os.environ.get("CRASH_POINTS", "changes")]
WHOLE_SCENARIOS = ("copy", "crowded", "inline")
STEPS_OF_THEIR_OWN = {
    *("deploy", "prove", "replace", "repoint", "pre-copy", "catch-up", "make-ready", "last-pass"),
    *("make-folders", "compare", "replicas", "still-same"),
    *("same-files", "swap", "assign", "unadopt", "new-writes", "last-writes", "delete-replaced"),
    *("delete-sources", "delete-spare-pvs", "delete-new-pvs", "delete-copies", "uninstall"),
}
"""The other steps do the same for every route, destination and mover."""
CELLS = [
    (scenario, name)
    for scenario in EVERY_SCENARIO
    for name in SWEEPS
    if name != "giving-up-resume" or scenario in ("copy", "copy-job", "repoint", "empty")
    if name != "prune-prune" or scenario in WHOLE_SCENARIOS
]


def is_chosen(point, scenario):
    is_its_own = scenario in WHOLE_SCENARIOS or point.step.partition("/")[0] in STEPS_OF_THEIR_OWN
    return TAKES_ALL_POINTS or (is_its_own and changes_the_world(point))


def is_a_nudge(point):
    """Whether a claim needs one depends on timing, so a run may not come to that point."""
    is_its_removal = point.step == "tidy" and point.number > 1
    return point.effect == "PATCH persistentvolumeclaims" and (
        point.step in ("swap", "last-pass", "delete-copies") or is_its_removal
    )


def removes_a_lingering_mover(point):
    """Mostly the pod has gone by then."""
    return point.step == "make-ready" and point.effect in ("DELETE jobs", "DELETE pods")


@pytest.mark.exhaustive
@pytest.mark.timeout(0)
@pytest.mark.parametrize(("scenario", "name"), CELLS)
def test_every_crash(scene_of, record_property, scenario, name):
    sweep = SWEEPS[name]

    def prepared(count):
        scene = scene_of(*names(count), scenario=EVERY_SCENARIO[scenario], shipped_role=True)
        sweep.prepare(scene)
        return scene

    def survive(points, actor):
        """Returns the points that it did not come to."""
        print(f"Next, in {actor}:", *points, sep="\n  ")
        if actor == RUN:
            scene = prepared(1)
            reached = sweep.crash_run(scene, points)
        else:
            scene = prepared(len(points))
            reached = sweep.crash_apps(scene, dict(zip(scene.names, points, strict=True)))
        sweep.recover(scene, scene.names)
        end_the_run(scene, sweep.command == FINALIZE)
        return [point for point in points if point not in reached]

    recorded = sweep.record(prepared(1), names(1))
    chosen = [passed for passed in recorded if is_chosen(passed.point, scenario)]
    missed = []
    for points in rounds_of(chosen, app("app0")):
        left = [point for batch in batches_of(points) for point in survive(batch, "apps")]
        # Some effects fall to only one of several apps, so these get a run like the recorded one.
        missed += [point for point in left if survive([point], "one app")]
    left = points_of(chosen, RUN)
    while left and (fewer := survive(left, RUN)) != left:
        left = fewer
    missed += left

    passed = len(chosen) - len(missed)
    record_property("crash points", f"{scenario} {name}: {passed} of {len(chosen)} passed")
    assert [p for p in missed if not (is_a_nudge(p) or removes_a_lingering_mover(p))] == []
