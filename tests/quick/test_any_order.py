"""Any order of commands, crashes and writes ends with no acknowledged write lost."""

import os
import re
import shlex
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.lab import writers
from tests.memory.lab import memory_lab
from tests.routes.scenarios import NAMESPACE
from tests.safety.kinds_of_scene import build_scene
from tests.safety.scene import EVERY_SCENARIO, app
from tests.safety.sweep import ABORT, FINALIZE, PRUNE

SEED = os.environ.get("CRASH_SEED", "1")
STORIES = int(os.environ.get("STORIES", "5"))
APPS = {
    "copy": ["web+logs", "db"],
    "crowded": ["web"],
    "inline": ["web"],
    "rolling": ["web"],
    "hand-written": ["web"],
    "copy-job": ["web"],
    "copy-class": ["web"],
    "repoint": ["web"],
    "adopt": ["web"],
}
WEB = f"--only={app('web')}"
MOVES = [
    ("apply",),
    ("apply", WEB),
    ("apply", "--resume"),
    ("apply", "--until", "staged"),
    ("rollback", WEB, "--sync-back"),
    ("rollback", "--all", "--sync-back"),
    ("rollback", "--all"),
]
ENDINGS = [("abort",), ABORT, ("finalize",), FINALIZE, (*FINALIZE, WEB), PRUNE]
KILLS = st.sampled_from([*range(50, 100), *[None] * 40, *range(50)])
"""In hundredths of the command's points."""
_MOST_ADVICE = 8


class Story(RuleBasedStateMachine):
    def __init__(self, scenario):
        super().__init__()
        self._stack = ExitStack()
        self.lab = self._stack.enter_context(memory_lab())
        self.scene = build_scene(self.lab, APPS[scenario], EVERY_SCENARIO[scenario])
        self._sources_may_go = self._copies_may_go = self._is_sound = False

    @initialize(is_prompt=st.booleans(), kill=KILLS)
    def begin(self, is_prompt, kill):
        self.lab.is_prompt = is_prompt
        self._run(("apply",), kill)

    @rule(command=st.sampled_from(MOVES), kill=KILLS)
    def move(self, command, kill):
        self._run(command, kill)

    @rule(command=st.sampled_from(ENDINGS), kill=KILLS)
    def end(self, command, kill):
        self._run(command, kill)

    @rule(kill=KILLS)
    def follow_the_advice(self, kill):
        if command := self._advice():
            self._run(command, kill)

    @rule(steps=st.integers(1, 6))
    def let_the_apps_write(self, steps):
        for _ in range(steps):
            self.lab.pass_time()

    @precondition(lambda self: self.lab.api.get("Deployment", "web", NAMESPACE))
    @rule()
    def start_an_app_by_hand(self):
        self.scene.scale("web", 1)
        self.lab.settle()

    @rule()
    def lose_the_journal(self):
        if self.scene.run("status", "-o", "json").json["started"]:
            for file in self.lab.workdir.rglob("*.db*"):
                file.unlink()
            self.lab.pass_time(30)  # The lock of a killed command expires.

    @invariant()
    def each_write_is_on_some_disk(self):
        self._is_sound = False
        assert self.scene.judge.at_any_instant(self._sources_may_go, self._copies_may_go) == []
        logs = self.lab.dir.rglob(writers.WRITES_FILE)
        kept = {line for log in logs for line in log.read_text().splitlines()}
        for claim in self.lab.path(f"{writers.ACKS_FOLDER}/{NAMESPACE}").iterdir():
            acknowledged = writers.acknowledged_writes(self.lab, NAMESPACE, claim.name)
            assert [write for write in acknowledged if write.line not in kept] == []
        self._is_sound = True

    def teardown(self):
        with self._stack:
            if self._is_sound:
                self._follow_the_advice_to_the_end()

    def _follow_the_advice_to_the_end(self):
        for _ in range(_MOST_ADVICE):
            self.lab.settle()
            if not (command := self._advice()):
                break
            self._run(command)
        else:
            raise AssertionError("the advice leads nowhere")
        # A run that was killed after its last write leaves its lock to expire.
        self.lab.api.delete("Lease", "nfs-migrator", "nfs-migrator")
        assert self.scene.judge.at_the_end(self._sources_may_go) == []

    def _advice(self):
        """The first command in the `Next:` line, but for `verify`, which needs real pods."""
        advice = self.scene.run("status", "-o", "json").json["next"]
        note(f"Next: {advice}")
        commands = re.findall(r"`migrate (?!verify|plan)([^`]+)`", advice)
        return commands and tuple(shlex.split(commands[0]))

    def _run(self, command, kill=None):
        self._is_sound, moments = False, []
        self._sources_may_go |= command[:2] == FINALIZE
        self._copies_may_go |= command == ABORT

        def save(point):
            if kill is not None:
                moments.append((point, self.lab.save()))

        result = self.scene.start(*command, on_point=save)
        if moments:
            point, moment = moments[kill * len(moments) // 100]
            self.lab.restore(moment)
            note(f"`migrate {shlex.join(command)}` was killed {point}")
        else:
            said = result.stderr if result.code else ""
            note(f"`migrate {shlex.join(command)}` gave {result.code}\n{said}".strip())
        self._is_sound = True


@pytest.mark.parametrize("scenario", APPS)
def test_no_acknowledged_write_is_lost(scenario):
    chosen = settings(
        max_examples=STORIES,
        stateful_step_count=8,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # A story is short, and shrinking one takes minutes.
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(f"{SEED} {scenario}")(lambda: Story(scenario)), settings=chosen)
