"""The process dies just before or just after an effect. The points come from a recorded run."""

import json
import os
import random

import pytest

from tests.safety.effects import RUN, Point, beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import EVERY_SCENARIO, app
from tests.safety.sweep import (
    APPLY,
    FINALIZE,
    ROLLBACK,
    SWEEPS,
    changes_the_world,
    end_the_run,
    names,
    points_of,
    rounds_of,
    window,
)

SEED = os.environ.get("CRASH_SEED", "1")


def sample(points, count, salt):
    """The seed picks places in the list, so an effect that only some runs have shifts few."""
    chance = random.Random(f"{SEED} {salt}")
    return [points[int((part + chance.random()) / count * len(points))] for part in range(count)]


@pytest.mark.exhaustive
def test_a_sample_of_crashes_in_apps(scene_of):
    count = 4
    scene = scene_of("recorded", *names(count), shipped_role=True)
    for name in ("apply-resume", "finalize-finalize"):
        sweep = SWEEPS[name]
        last_round = rounds_of(sweep.record(scene, ["recorded"]), app("recorded"))[-1]
        candidates = window(last_round)
        # Whether a claim needs a nudge depends on timing, so a run may not come to that point.
        sure = [point for point in candidates if point.effect != "PATCH persistentvolumeclaims"]
        points = sample(sure, count, name)
        print(*points, sep="\n")
        assert sweep.crash_apps(scene, dict(zip(names(count), points, strict=True)))
        sweep.recover(scene, names(count))
    end_the_run(scene, sweep.command == FINALIZE)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("scenario", "step", "effect"),
    [
        ("repoint", "repoint", "POST jobs"),
        ("repoint", "repoint", "POST persistentvolumes"),
    ],
)
def test_what_a_crash_left_unrecorded_is_gone_after_finalize(scene_of, scenario, step, effect):
    scene = scene_of("web", scenario=EVERY_SCENARIO[scenario])
    sweep = SWEEPS["apply-rollback"]
    assert sweep.crash_apps(scene, {"web": Point("after", step, effect)})
    sweep.recover(scene, ["web"])
    end_the_run(scene)


@pytest.mark.exhaustive
def test_abort_deletes_a_copy_that_a_crashed_abort_had_mounted(scene_of):
    scene = scene_of("web", scenario=EVERY_SCENARIO["copy-class"])
    sweep = SWEEPS["abort-abort"]
    sweep.prepare(scene)
    borrowed = Point("after", "delete-copies", "POST persistentvolumeclaims")
    scene.start(*sweep.command, kills={RUN: [borrowed]}).expect(KILLED)

    sweep.recover(scene, ["web"])
    end_the_run(scene)


def with_a_test_volume_that_outlived_its_claim(scene_of):
    recording = scene_of("web").run("apply", "--until", "prepared").passed
    points = filter(changes_the_world, points_of(recording, RUN))
    (bound,) = [p for p in points if p.step.startswith("prove/") and p.effect == "ssh inspect"]
    scene = scene_of("web")
    scene.start(*APPLY, kills={RUN: [bound]}).expect(KILLED)
    ours = ("--all-namespaces", "--selector", "nfs-migrator/plan")
    assert "-test-" in scene.lab.kubectl("delete", "pvc,storageclass", *ours).stdout
    return scene


@pytest.mark.exhaustive
def test_a_test_volume_that_outlived_its_claim_is_removed(scene_of):
    scene = with_a_test_volume_that_outlived_its_claim(scene_of)

    SWEEPS["apply-rollback"].recover(scene, ["web"])
    end_the_run(scene)


@pytest.mark.exhaustive
def test_a_test_volume_that_its_provisioner_reclaims_first_is_no_failure(scene_of):
    scene = with_a_test_volume_that_outlived_its_claim(scene_of)
    kubectl = scene.lab.kubectl
    pvs = json.loads(kubectl("get", "pv", "--output=json").stdout)["items"]
    (pv,) = [f"pv/{pv['metadata']['name']}" for pv in pvs if "-test-" in str(pv["spec"])]
    kubectl("wait", pv, "--for=jsonpath={.status.phase}=Released", "--timeout=60s")

    holds = {RUN: [Point("before", "sweep", "PATCH persistentvolumes")]}
    launch = scene.start(*ROLLBACK, f"--only={app('web')}", holds=holds)
    launch.wait_held(RUN)
    kubectl("patch", pv, "--patch", '{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}')
    kubectl("wait", pv, "--for=delete", "--timeout=60s")

    launch.release().expect(0)
    end_the_run(scene)


def copy_only_before_the_stop():
    from migrator.migration.cutover import syncing
    from migrator.migration.evidence import Compared

    syncing.last_pass = lambda *_args: Compared()


@pytest.mark.exhaustive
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
