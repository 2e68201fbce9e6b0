"""Crashes a command at recorded points, recovers, and has the result judged."""

import math
from dataclasses import dataclass

from tests.lab.writers import WRITES_FILE
from tests.safety.effects import RUN, beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app

APPLY, RESUME = ("apply", "--parallel", "32"), ("apply", "--resume", "--parallel", "32")
ROLLBACK = ("rollback", "--sync-back", "--parallel", "32")
FINALIZE = ("finalize", "--delete-source-data")
ABORT = ("abort", "--delete-copies")
PRUNE = ("prune", "--delete", "--yes")
GIVING_UP = (*APPLY, "--rollback-on-failure", "--max-failures", "99")
APPS_AT_ONCE = 18


@dataclass(frozen=True)
class Sweep:
    command: tuple[str, ...]
    recovery: tuple[str, ...]
    ends_as: tuple[str, ...]

    @property
    def _code(self):
        return 1 if self.command == GIVING_UP else 0

    def prepare(self, scene):
        scene.tamper = take_no_pass_for_slow
        if self.command == ABORT:
            scene.run(*APPLY, "--until", "staged")
        elif self.command == PRUNE:
            scene.run(*APPLY, "--until", "staged")
            scene.run("abort")
        elif self.command == GIVING_UP:
            scene.refuse_the_new_volumes()
            scene.run(*APPLY, "--until", "staged")
        elif self.command != APPLY:
            scene.run(*_for(APPLY, scene.names))

    def run(self, scene, names, **options):
        return scene.run(*_for(self.command, names), expect=self._code, **options)

    def record(self, scene, names):
        return self.run(scene, names).passed

    def crash_apps(self, scene, points):
        """`points` maps an app's short name to its point. Returns those that were reached."""
        kills = {app(name): [point] for name, point in points.items()}
        launch = scene.start(*_for(self.command, points), kills=kills)
        launch.expect(KILLED, self._code)
        return self._judge_crash(scene, launch)

    def crash_run(self, scene, points):
        """Dies at the first of `points` that it meets. Where the recovery is the same work, that
        dies at the next; else the command does, after the recovery. And so on."""
        reached, command = [], self.command
        while left := [point for point in points if point not in reached]:
            launch = scene.start(*_for(command, scene.names), kills={RUN: left})
            launch.expect(KILLED, 0, self._code)
            reached += self._judge_crash(scene, launch)
            if launch.code != KILLED:
                break
            if self.recovery[0] == self.command[0]:
                command = self.recovery
            else:
                self.recover(scene, scene.names)
                self.prepare(scene)
        return reached

    def recover(self, scene, names):
        self.run_recovery(scene, names)
        self.check_the_account(scene, names)

    def run_recovery(self, scene, names):
        # Naming an app to `apply` would move it again after a rollback that had ended.
        recovery = RESUME if self.recovery == RESUME else _for(self.recovery, names)
        if self.command == GIVING_UP:  # It exits 1 for each app that it has had to roll back.
            is_due = set(scene.states().values()) != {"rolled-back"}
            scene.run(*recovery, *GIVING_UP[3:], expect=1 if is_due else 0)
        else:
            scene.run(*recovery)
        assert scene.judge.at_rest(self.command == FINALIZE) == []

    def check_the_account(self, scene, names):
        """What migrate says of the apps is true. Returns that."""
        if self.command == FINALIZE and scene.scenario.route in ("copy", "inline"):
            assert not any(scene.judge.has_its_source(scene.claim_of(name)) for name in names)
        if self.command in (ABORT, PRUNE) and "ganesha" not in scene.scenario.arguments:
            holders = {log.parent for log in scene.lab.dir.glob(f"srv*/**/{WRITES_FILE}")}
            assert holders == set(scene.judge.old_folders), "a copy is left over"
        if self.command == PRUNE:
            assert scene.run("prune", "-o", "json").json["folders"] == []
        states = scene.states()
        assert {states[name] for name in names} <= set(self.ends_as)
        for name in names:
            is_back = states[name] in ("rolled-back", "planned", "aborted", "half-moved")
            assert scene.judge.is_on_old_volume(scene.claim_of(name)) == is_back, name
        return states

    def end(self, scene, states=None):
        end_the_run(scene, self.command == FINALIZE, states)

    def judge_the_instant(self, scene):
        assert scene.judge.at_any_instant(self.command == FINALIZE, self.command == ABORT) == []

    def _judge_crash(self, scene, launch):
        self.judge_the_instant(scene)
        return [passed.point for passed in launch.passed if passed.fatal]


SWEEPS = {
    "apply-resume": Sweep(APPLY, RESUME, ("migrated",)),
    "apply-rollback": Sweep(APPLY, ROLLBACK, ("rolled-back", "planned")),
    "rollback-rollback": Sweep(ROLLBACK, ROLLBACK, ("rolled-back",)),
    "rollback-resume": Sweep(ROLLBACK, RESUME, ("rolled-back", "migrated", "half-moved")),
    "finalize-finalize": Sweep(FINALIZE, FINALIZE, ("finalized",)),
    "giving-up-resume": Sweep(GIVING_UP, RESUME, ("rolled-back",)),
    "abort-abort": Sweep(ABORT, ABORT, ("aborted",)),
    "prune-prune": Sweep(PRUNE, PRUNE, ("aborted",)),
}


def take_no_pass_for_slow():
    """A slow pass is repeated, so on a busy machine a run would not follow the recorded one."""
    from migrator.migration.cutover import syncing
    from migrator.migration.stage import first_copy

    first_copy.SHORT_PASS_SECONDS = math.inf
    syncing.SHORT_PASS_SECONDS = syncing._QUICK_PASS_SECONDS = math.inf


def _for(command, names):
    if command in (ABORT, PRUNE):
        return command
    return (*command, *(f"--only={app(name)}" for name in names))


def names(count):
    return [f"app{number}" for number in range(count)]


def end_the_run(scene, sources_may_go=False, states=None):
    """Nothing may be left over, whatever came before."""
    states = (states or scene.states()).values()
    if "aborted" in states:
        assert scene.judge.called_off() == []
        return
    if "planned" in states:  # It died before it had begun.
        scene.run(*APPLY)
    scene.run("finalize")
    assert scene.judge.at_the_end(sources_may_go) == []


def points_of(recording, actor):
    return [passed.point for passed in recording if passed.actor == actor]


def rounds_of(recording, actor):
    """The points of one crash must share a round, as a death ends the command with that round."""
    rounds = {}
    for passed in recording:
        if passed.actor == actor:
            rounds.setdefault(passed.round, []).append(passed.point)
    return list(rounds.values())


def batches_of(points):
    count = math.ceil(len(points) / APPS_AT_ONCE)
    return [points[first::count] for first in range(count)]


def window(points):
    """From the stop to the close, where there is one."""
    stop = beginning_of("stop")
    return points[points.index(stop) :] if stop in points else points


def changes_the_world(point):
    """The other points leave the cluster and the servers as one of these does."""
    return point.when == "after" and not point.effect.startswith("journal")
