"""The process dies just before or just after an effect. The points come from a recorded run."""

import os
import random

import pytest

from tests.routes.scenarios import SCENARIOS
from tests.safety.effects import RUN, beginning_of
from tests.safety.scene import COPY, app
from tests.safety.sweep import (
    APPLY,
    APPS_AT_ONCE,
    FINALIZE,
    SWEEPS,
    changes_the_world,
    end_the_run,
    points_of,
    rounds_of,
    window,
)

EVERY_SCENARIO = {"copy": COPY} | SCENARIOS
SEED = os.environ.get("CRASH_SEED", "1")


def names(count):
    return [f"app{number}" for number in range(count)]


def sample(points, count, salt):
    """The seed picks places in the list, so an effect that only some runs have shifts few."""
    chance = random.Random(f"{SEED} {salt}")
    return [points[int((part + chance.random()) / count * len(points))] for part in range(count)]


@pytest.mark.parametrize(
    ("scenario", "sweeps", "count"),
    [
        ("copy", "apply-resume finalize-finalize", 4),
        ("copy", "apply-rollback", 4),
        pytest.param("copy", "rollback-rollback", 3, marks=pytest.mark.exhaustive),
        ("adopt", "apply-rollback", 2),
        pytest.param("repoint", "apply-resume", 1, marks=pytest.mark.exhaustive),
        pytest.param("copy-job", "apply-resume", 1, marks=pytest.mark.exhaustive),
    ],
)
def test_a_sample_of_crashes_in_apps(scene_of, scenario, sweeps, count):
    scene = scene_of("recorded", *names(count), scenario=EVERY_SCENARIO[scenario])
    SWEEPS[sweeps.split()[0]].prepare(scene)
    for name in sweeps.split():
        sweep = SWEEPS[name]
        last_round = rounds_of(sweep.record(scene, ["recorded"]), app("recorded"))[-1]
        candidates = [p for p in window(last_round) if count > 1 or p.step in ("commit", "swap")]
        # Whether a claim needs a nudge depends on timing, so a run may not come to that point.
        sure = [point for point in candidates if point.effect != "PATCH persistentvolumeclaims"]
        points = sample(sure, count, name)
        print(*points, sep="\n")
        assert sweep.crash_apps(scene, dict(zip(names(count), points, strict=True)))
        sweep.recover(scene, names(count))
    end_the_run(scene, sweep.command == FINALIZE)


def test_a_sample_of_crashes_outside_the_apps(scene_of):
    sweep = SWEEPS["apply-resume"]
    recording = scene_of("web").run("apply", "--until", "prepared").passed
    points = sample(list(filter(changes_the_world, points_of(recording, RUN))), 6, RUN)
    print(*points, sep="\n")
    scene = scene_of("web")
    assert len(sweep.crash_run(scene, points)) >= 3
    sweep.recover(scene, ["web"])
    end_the_run(scene)


def copy_only_before_the_stop():
    from migrator.steps import sequences

    steps = sequences.cutover_steps
    sequences.cutover_steps = lambda *args: [s for s in steps(*args) if s.key != "last-pass"]


def test_the_judge_catches_a_last_copy_that_comes_before_the_stop(scene_of):
    scene = scene_of("web")
    holds = {app("web"): [beginning_of("stop")]}
    launch = scene.start(*APPLY, holds=holds, tamper=copy_only_before_the_stop)
    launch.wait_held(app("web"))
    scene.wait_up("web")
    launch.release().expect(0)

    (complaint,) = scene.judge.at_rest()
    assert "acknowledged writes" in complaint
    (scene.volumes["web"].folder / "kept.txt").write_text("changed")
    scene.scale("web", 0)
    assert [text.split(":")[0] for text in scene.judge.at_rest()] == [
        "the source of web was changed",
        "Deployment web is not as it was",
    ]


@pytest.mark.exhaustive
@pytest.mark.timeout(0)
@pytest.mark.parametrize("part", ["window", "apps", "run"])
@pytest.mark.parametrize("name", SWEEPS)
@pytest.mark.parametrize("scenario", EVERY_SCENARIO)
def test_every_crash(scene_of, capsys, scenario, name, part):
    """`window` is each change to the cluster or a server from stop to close, `apps` every other
    point of an app, and `run` the points outside the apps."""
    sweep, reached = SWEEPS[name], []

    def prepared(count):
        scene = scene_of(*names(count), scenario=EVERY_SCENARIO[scenario])
        sweep.prepare(scene)
        return scene

    def report(scene, points):
        sweep.recover(scene, scene.names)
        end_the_run(scene, sweep.command == FINALIZE)
        reached.extend(points)
        with capsys.disabled():
            print(f"\n{scenario} {name} {part}: {len(reached)} of {len(listed)} points passed")

    recording = sweep.record(prepared(1), names(1))
    rounds = rounds_of(recording, app("app0"))
    first = list(filter(changes_the_world, window(rounds[-1])))
    groups = {
        "window": [first],
        "apps": [[point for point in points if point not in first] for points in rounds],
        "run": [points_of(recording, RUN)],
    }[part]
    with capsys.disabled():
        print(f"\n{scenario} {name}: {len(recording)} points in all")
    listed = [point for group in groups for point in group]
    for group in groups:
        # A point that depends on timing is given a second chance.
        queue, missed = list(group), set()
        while queue:
            batch = queue if part == "run" else queue[:APPS_AT_ONCE]
            print("Next:", *batch, sep="\n  ")
            if part == "run":
                scene = prepared(1)
                points = sweep.crash_run(scene, batch)
                queue = [point for point in queue if points and point not in points]
            else:
                scene = prepared(len(batch))
                points = sweep.crash_apps(scene, dict(zip(scene.names, batch, strict=True)))
                again = [point for point in batch if point not in {*points, *missed}]
                queue, missed = queue[len(batch) :] + again, missed | set(again)
            report(scene, points)
    assert len(reached) >= 0.9 * len(listed), set(listed) - set(reached)
