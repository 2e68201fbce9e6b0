"""Does as `Next:` says, from the start and from each way in which a command can end."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.operations.nights import advice, configured, follow
from tests.safety.effects import beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app

SLOW = pytest.mark.exhaustive
WAVES = {"waves": {"first": [app("b")], "second": ["shop/a"]}}


def killed(scene, name, step, *command):
    scene.start(*command, kills={app(name): [beginning_of(step)]}).expect(KILLED)


@SLOW
def test_it_leads_through_the_waves_one_at_a_time(scene_of):
    scene = scene_of("a", "b", **configured(WAVES))
    assert "waves first, second in a row" in " ".join(
        scene.run("apply", "--dry-run", "-o", "json").json["summary"]
    )

    assert follow(scene) == "apply --wave first --until staged"
    assert follow(scene) == "apply --wave first"
    assert scene.states() == {"a": "planned", "b": "migrated"}
    shown = scene.run("status", "--wave", "second", "-o", "json").json["apps"]
    assert [(found["name"], found["wave"]) for found in shown] == [(app("a"), "second")]
    assert follow(scene) == "apply --wave second --until staged"
    killed(scene, "a", "swap", "apply", "--wave", "second")
    assert follow(scene) == "apply --resume"
    assert scene.on_old_volumes() == []

    scene.run("rollback", "--wave", "first", "--sync-back")
    assert scene.on_old_volumes() == ["b"]
    assert scene.judge.at_rest() == []


@SLOW
def test_after_a_crash_it_finishes_what_was_cut_short_and_no_more(scene_of):
    scene = scene_of("a", "b", **configured(WAVES))
    untouched = scene.pods("a")

    killed(scene, "b", "swap", "apply")
    assert follow(scene) == "apply --only shop.b"
    assert (scene.states(), scene.pods("a")) == ({"a": "staged", "b": "migrated"}, untouched)

    killed(scene, "b", "last-writes", "rollback", "--only", app("b"), "--sync-back")
    assert follow(scene) == "rollback --only shop.b --sync-back"
    assert follow(scene) == "apply --wave second"
    assert scene.judge.at_rest() == []

    killed(scene, "a", "commit", "rollback", "--only", app("a"), "--discard-new-writes")
    assert follow(scene) == "rollback --only shop.a --discard-new-writes"
    assert follow(scene) == "apply --only shop.a"

    killed(scene, "a", "restore-policies", "finalize", "--only", app("a"))
    assert follow(scene) == "finalize --only shop.a"
    assert scene.states() == {"a": "finalized", "b": "rolled-back"}
    assert [follow(scene), follow(scene, choice=1)] == ["verify", "finalize"]
    assert advice(scene) == "Nothing: the migration is finalized."


@SLOW
def test_after_its_deadline_it_brings_up_what_is_down_and_stops_nothing_else(lab, scene_of):
    scene = scene_of("committed", "stopped", "waiting")
    scene.run("apply", "--until", "staged")
    untouched = scene.pods("waiting")
    deadline = datetime.now(UTC) + timedelta(seconds=40)
    kills = {app("committed"): [beginning_of("swap")], app("stopped"): [beginning_of("commit")]}
    kills[app("waiting")] = [beginning_of("check")]
    scene.run("apply", "--deadline", deadline.isoformat(), kills=kills, expect=KILLED)
    lab.wait("the deadline", lambda: datetime.now(UTC) > deadline)

    assert follow(scene, expect=5) == "apply --resume"

    assert scene.states() == {"committed": "migrated", "stopped": "staged", "waiting": "staged"}
    assert (scene.pods("waiting"), scene.judge.at_rest()) == (untouched, [])
    assert "a later --deadline" in scene.run("apply", "--resume", expect=5).stderr
    assert advice(scene) == "In the maintenance window, run `migrate apply`."
