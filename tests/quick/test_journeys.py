"""Whole runs. Those that also run in the real lab keep the one in memory honest."""

import pytest

from tests.lab.writers import WRITES_FILE
from tests.memory import mover
from tests.routes.scenarios import NAMESPACE
from tests.safety.effects import Point
from tests.safety.kinds_of_scene import build_scene
from tests.safety.launcher import KILLED
from tests.safety.scene import EVERY_SCENARIO, app
from tests.safety.sweep import ABORT, FINALIZE, PRUNE

BACK = ("rollback", f"--only={app('web')}", "--sync-back")
CLAIM_DELETED = {app("web"): [Point("after", "swap", "DELETE persistentvolumeclaims")]}


def go(scene, *command, to):
    scene.run(*command)
    assert scene.states() == {"web": to}
    assert scene.judge.is_on_old_volume(scene.claim_of("web")) == (to != "migrated")
    assert scene.judge.at_rest() == []


@pytest.mark.parametrize("is_prompt", [True, False], ids=["prompt", "slow"])
@pytest.mark.parametrize("scenario", [name for name in EVERY_SCENARIO if name != "copy-helm"])
def test_there_and_back_and_there_again(memory, scenario, is_prompt):
    memory.is_prompt = is_prompt
    scene = build_scene(memory, ["web"], EVERY_SCENARIO[scenario], shipped_role=True)

    go(scene, "apply", to="migrated")
    go(scene, *BACK, to="rolled-back")
    go(scene, "apply", f"--only={app('web')}", to="migrated")
    scene.run(*FINALIZE, *["--accept=data-unchecked"] * (scenario == "one-pod"))

    assert scene.judge.at_the_end(sources_may_go=True) == []


def test_a_crash_with_no_claim_is_resumed_and_the_source_deleted(scene_in_either):
    scene = scene_in_either("web")

    scene.run("apply", kills=CLAIM_DELETED, expect=KILLED)

    lab = scene.lab
    lab.wait("the claim to go", lambda: not lab.api.get("PersistentVolumeClaim", "web", NAMESPACE))
    assert scene.judge.at_any_instant() == []
    assert scene.states() == {"web": "cutting-over"}
    go(scene, "apply", "--resume", to="migrated")
    scene.run(*FINALIZE)
    assert not scene.judge.has_its_source("web")
    assert scene.judge.at_the_end(sources_may_go=True) == []


def test_a_rollback_keeps_new_writes_and_abort_leaves_nothing(scene_in_either):
    scene = scene_in_either("web", scenario=EVERY_SCENARIO["crowded"])
    go(scene, "apply", to="migrated")

    assert "--sync-back" in scene.run(*BACK[:2], expect=3).stderr
    go(scene, *BACK, to="rolled-back")
    scene.run(*ABORT)

    assert scene.judge.called_off() == []


def test_prune_removes_the_copy_of_a_run_that_was_called_off(scene_in_either):
    scene = scene_in_either("web")
    go(scene, "apply", "--until", "staged", to="staged")
    go(scene, "abort", to="aborted")
    (copy,) = scene.lab.path(scene.scenario.arguments[1]).iterdir()

    scene.run(*PRUNE)

    assert not copy.exists()
    assert scene.judge.called_off() == []


def test_prune_finds_the_folders_of_a_run_that_had_only_inline_volumes(memory):
    scene = build_scene(memory, ["web"], EVERY_SCENARIO["inline"])
    go(scene, "apply", to="migrated")
    scene.run("finalize")

    (found,) = scene.run("prune", "-o", "json").json["folders"]

    assert found["folder"].endswith("/old/inline-web")


def test_a_set_moves_pod_by_pod(scene_in_either):
    scene = scene_in_either("web", scenario=EVERY_SCENARIO["rolling"])

    go(scene, "apply", to="migrated")
    scene.run("finalize")

    assert scene.judge.at_the_end() == []


def test_a_removal_that_was_cut_short_stops_at_what_could_be_a_new_write(memory, monkeypatch):
    scene = build_scene(memory, ["web"])
    go(scene, "apply", to="migrated")
    monkeypatch.setattr(mover, "removed_first", lambda _entries: ["kept.txt"])
    half_way = Point("after", "delete-sources", "mover half a removal")
    scene.run(*FINALIZE, kills={app("web"): [half_way]}, expect=KILLED)

    assert "its deletion was cut short" in scene.run(*FINALIZE, expect=3).stderr
    scene.run("finalize")

    assert (scene.volumes["web"].folder / WRITES_FILE).exists()
    assert scene.judge.at_the_end(sources_may_go=True) == []


def test_a_job_that_runs_at_the_stop_is_held_and_goes_on(memory):
    scene = build_scene(memory, ["web"], EVERY_SCENARIO["crowded"])
    memory.fire_cron_jobs()
    (job,) = memory.api.list("Job", NAMESPACE)

    go(scene, "apply", to="migrated")

    now = memory.api.get("Job", job["metadata"]["name"], NAMESPACE)
    assert (now["spec"], now["status"]) == (job["spec"], {"active": 1})


def test_two_runs_in_memory_take_the_same_course(memory):
    scene = build_scene(memory, ["web+logs", "db"])
    start, courses = memory.save(), ([], [])

    for course in courses:
        memory.restore(start)
        scene.run("apply", on_point=course.append)
        course.append(memory.clock.seconds)

    assert courses[0] == courses[1]
