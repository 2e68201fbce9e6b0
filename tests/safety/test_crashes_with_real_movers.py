"""The part of the crash sweep that needs the real lab. The whole of it runs in `tests/quick`.

A kill here leaves a remote command, a Job or a Helm release behind, which no stand-in does.
"""

import pytest

from tests.safety.effects import RUN
from tests.safety.scene import EVERY_SCENARIO, app
from tests.safety.sweep import SWEEPS, batches_of, changes_the_world, names, points_of, rounds_of

REMOTE_COMMANDS, JOBS = ("ssh ",), ("POST jobs",)
CELLS = {
    ("copy", "apply-resume"): REMOTE_COMMANDS,
    ("copy", "rollback-rollback"): REMOTE_COMMANDS,
    ("copy", "finalize-finalize"): REMOTE_COMMANDS,
    ("copy", "abort-abort"): REMOTE_COMMANDS,
    ("copy", "prune-prune"): REMOTE_COMMANDS,
    ("copy-server-to-server", "apply-rollback"): REMOTE_COMMANDS,
    ("copy-job", "apply-resume"): JOBS,
    ("copy-job", "finalize-finalize"): JOBS,
    ("copy-class", "apply-resume"): JOBS,
    ("copy-class", "abort-abort"): JOBS,
    ("disk", "rollback-rollback"): JOBS,
    ("copy-helm", "apply-resume"): ("POST storageclasses",),
}
"""With the effects after which each is killed. Helm has just ended when the first class is made."""


@pytest.mark.exhaustive
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(("scenario", "name"), CELLS)
def test_crashes_with_real_movers(scene_of, record_property, scenario, name):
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
        sweep.end(scene)
        return [point for point in points if point not in reached]

    chosen = [
        passed
        for passed in sweep.record(prepared(1), names(1))
        if changes_the_world(passed.point) and passed.point.effect.startswith(CELLS[scenario, name])
    ]
    missed = []
    for points in rounds_of(chosen, app("app0")):
        left = [point for batch in batches_of(points) for point in survive(batch, "apps")]
        # Some effects fall to only one of several apps, so these get a run like the recorded one.
        missed += [point for point in left if survive([point], "one app")]
    left = points_of(chosen, RUN)
    while left and (fewer := survive(left, RUN)) != left:
        left = fewer

    assert chosen
    assert missed + left == []
    record_property("crash points", f"{scenario} {name}: {len(chosen)} passed")
