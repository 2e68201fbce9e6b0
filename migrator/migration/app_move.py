"""One app's move, from top to bottom: staging, and then a method for each phase of the cutover.

Each `do(...)` is a step. The dry run goes through this same code, and only lists them.
`state/phases.py` says which phase follows which, also when one fails.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from migrator.engine.sequence import Steps
from migrator.engine.step import Step
from migrator.migration import evidence, passes
from migrator.migration.bindings import template
from migrator.migration.context import AppMove
from migrator.migration.cutover import (
    checking,
    committing,
    holding,
    last_checks,
    late_writes,
    limits,
    new_writes,
    starting,
    stateful_sets,
    stopping,
    switching,
    syncing,
    turn_taking,
    twin_marks,
    twins,
)
from migrator.migration.cutover.failures import Failures, event_of
from migrator.migration.cutover.new_writes import NewWrites
from migrator.migration.evidence import Compared, Fingerprints
from migrator.migration.live import drift
from migrator.migration.shared_steps import owner_step
from migrator.migration.stage import (
    first_copy,
    operators_copy,
    own_folders,
    placing,
    replacements,
    repointing,
)
from migrator.model.stalls import StallDetector
from migrator.model.units import count, listed
from migrator.planning.assessment import Assessment
from migrator.routes import Does
from migrator.state import phases
from migrator.state.phases import Phase
from migrator.state.records import AppState, Cutover, Side


def stage(move: AppMove, do: Steps) -> None:
    """While the app runs: its new volumes, and a first copy."""
    planned = partial(move.plan.volumes_of, move.app)
    _check_identity(move, do)
    if provisioned := planned(Does.PROVISION):
        do(
            "replace",
            f"Create {count(len(provisioned), 'temporary PVC')}",
            lambda: replacements.provision(move),
            unless=lambda: not replacements.lacking_replacement(move, Does.PROVISION),
        )
    if move.to_classes:
        text = "Check that the pods can run where their new volumes are"
        do("nodes", text, lambda: placing.check_nodes(move, drift.assess_now(move.site("new"))))
    if planned(Does.TAKE_PV):
        do(
            "take",
            "Set the PVs that are there already to Retain",
            lambda: replacements.take_given(move),
        )
    if own_folders.needing_one(move.plan, move.app):
        text = "Make the folders that keep their paths, and any PVs for them"
        do("make-folders", text, lambda: own_folders.make_them(move))
    if repointed := planned(Does.REPOINT):
        do(
            "repoint",
            f"Look at {count(len(repointed), 'folder')} through a mount"
            + ", and write the new PVs" * any(not volume.is_inline for volume in repointed),
            lambda: repointing.repoint(move),
            unless=lambda: not replacements.lacking_replacement(move, Does.REPOINT),
            is_shown=True,
        )
    if planned(Does.FIND_COPY):
        do(
            "compare",
            "Compare all content, if the new address holds a copy",
            lambda: repointing.compare_copies(move),
            unless=lambda: operators_copy.has_none(move),
        )
    if planned(Does.COPY_DATA):
        do(
            "remake",
            "Make the folders of removed copies again",
            lambda: first_copy.remake_removed(move),
            unless=lambda: move.measured.removed_copies.isdisjoint(v.pv for v in move.volumes()),
        )
        do(
            "pre-copy",
            "Copy and compare the data while the app runs",
            lambda: first_copy.pre_copy(move),
            unless=lambda: first_copy.is_staged(move),
        )
        do(
            "seal",
            "Take a fingerprint of each copy, if the window is later",
            lambda: passes.seal_copies(move),
            unless=lambda: move.run.request.until != "staged",
        )
    do(
        "staged",
        "Record the app as staged",
        lambda: move.update(state="staged", error=None),
        unless=lambda: move.record.state == "staged",
    )


def adopt(move: AppMove, do: Steps) -> None:
    """The whole move of an app that needs no restart."""
    _check_identity(move, do)
    do.take(owner_step(move.plan, move.app, "new"))
    text = "Record the app as migrated"
    do("migrated", text, lambda: move.update(state="migrated", side="new", error=None))


def catch_up(move: AppMove, do: Steps) -> None:
    do(
        "catch-up",
        "Copy what changed since staging",
        lambda: syncing.catch_up(move),
        unless=lambda: move.record.cutover is not None,
    )


def _check_identity(move: AppMove, do: Steps) -> None:
    text = "Check that the PVCs and PVs are those of the plan"
    do("identity", text, lambda: drift.check_identity(move))


class _Cutover:
    """From one side to the other, in either direction. A rollback goes towards `old`.

    Steps know nothing of this object: it keeps what one has returned until a later one is given
    it. None of that outlives a crash, so each value begins as what is safe to assume after one.
    """

    def __init__(
        self,
        move: AppMove,
        do: Steps,
        towards: Side,
        writes: NewWrites,
        ends_as: AppState | None = None,
    ) -> None:
        self._move = move
        self._app = move.app
        self._planned = partial(move.plan.volumes_of, move.app)
        self._do = do
        self._towards = towards
        self._writes = writes
        self._ends_as = ends_as or _usual_end(towards)

        self._assessment: Assessment | None = None
        """The app as it was last read, until a step may have outdated that."""
        self._unwritten: Fingerprints = {}
        self._ended_pods: stopping.EndedPods = frozenset()
        self._watched: frozenset[str] = frozenset()
        self._stalls = StallDetector()

    # The phases of a cutover in which nothing goes wrong, in their order.

    def get_ready_to_move(self) -> None:
        """RUNNING, towards the new volumes."""
        move, do = self._move, self._do
        _check_identity(move, do)
        if self._planned(Does.COPY_DATA):
            catch_up(move, do)
        if self._planned(Does.FIND_COPY):
            do(
                "compare-again",
                "Look for changes to either folder, if the new address holds a copy",
                lambda: operators_copy.compare(move),
                unless=lambda: bool(move.record.cutover) or operators_copy.has_none(move),
            )
        self._wait_for_its_turn()
        self._check("new")
        self._check_sizes("fits", is_stopped=False)
        text = "Release the new PVs from their temporary PVCs"
        do("make-ready", text, lambda: replacements.make_ready(move))
        do(
            "admit",
            "Check the limits on time and failures",
            lambda: limits.admit_cutover(move),
            unless=lambda: limits.are_none(move),
        )

    def get_ready_to_go_back(self) -> None:
        """RUNNING, towards the old volumes."""
        move, do = self._move, self._do
        do("way-back", "Check that the old PVs exist", lambda: last_checks.check_old_pvs(move))
        # This comes first, so that no old folder is written to for an app that cannot be stopped.
        self._check("old")
        self._notice_replicas("replicas", is_stopped=False)
        if self._planned(Does.LEAVE_FOLDER) and (
            weighed := do(
                "new-writes",
                self._words_about_new_writes()[0],
                lambda: new_writes.weigh_new_writes(move, self._writes),
                unless=lambda: not move.volumes(Does.LEAVE_FOLDER),
                is_shown=True,
            )
        ):
            self._unwritten = weighed.value
            self._assessment = None  # That may have taken long.
        self._wait_for_its_turn()

    def stop(self, towards: Side) -> None:
        """STOPPING. The downtime begins."""
        move, app, do = self._move, self._app, self._do
        are_cron_jobs = app.pauses and all(name.startswith("CronJob/") for name in app.pauses)
        verb = "Suspend" if are_cron_jobs else "Pause"
        if do(
            "pause",
            f"{verb} {listed(app.pauses) or 'whatever would restart the app'}",
            lambda: stopping.pause_controllers(move, self._to_record(towards), self._assessed()),
            unless=lambda: not self._assessed().holds.pauses,
            is_shown=True,
        ):
            self._assessment = None  # A CronJob may have started one more Job.

        has_cron_jobs = any(name.startswith("CronJob/") for name in app.workloads)
        if (self._planned(Does.EDIT_TEMPLATES) and has_cron_jobs) and do(
            "await-jobs",
            "Wait for the Jobs that mount an inline volume",
            lambda: template.wait_for_jobs(move),
            unless=lambda: bool(move.record.cutover and move.cutover.stopped_at),
        ):
            self._assessment = None

        assessment, self._assessment = self._assessment, None
        text = (
            f"Stop {listed(app.workloads)}" if app.workloads else "Check that no pod uses the PVCs"
        )
        text = f"Delete {app.workloads[0]} with Orphan, then the pod {app.pod}" if app.pod else text
        if stopped := do(
            "stop",
            "Run the stop hook. " * app.has_stop_hook + text,
            lambda: stopping.stop_workloads(move, self._to_record(towards), towards, assessment),
        ):
            self._ended_pods = stopped.value

    def sync_and_commit(self) -> None:
        """SYNCING, towards the new volumes."""
        move, do, compared = self._move, self._do, Compared()
        self._watched = frozenset()
        if self._planned(Does.COPY_DATA) and (
            synced := do(
                "last-pass",
                "Sync and compare the last changes",
                lambda: syncing.last_pass(
                    move, move.volumes(Does.COPY_DATA), "new", self._ended_pods
                ),
            )
        ):
            compared = synced.value
        if self._planned(Does.FIND_COPY) and (
            equal := do(
                "same-files",
                "Check that both addresses show the same files",
                lambda: repointing.require_same_files(move),
            )
        ):
            compared = replace(compared, fingerprints=compared.fingerprints | equal.value)
        self._check_sizes("still-fits", is_stopped=True)
        self._commit("new", "migrated", compared)

    def sync_back_and_commit(self, ends_as: AppState) -> None:
        """SYNCING, towards the old volumes."""
        move, compared, text = self._move, Compared(), self._words_about_new_writes()[1]
        self._watched = frozenset()
        self._notice_replicas("still-same", is_stopped=True)
        if (self._planned(Does.LEAVE_FOLDER) and text) and (
            settled := self._do(
                "last-writes",
                text,
                lambda: new_writes.settle_new_writes(
                    move, self._writes, self._ended_pods, self._unwritten
                ),
                unless=lambda: not move.volumes(Does.LEAVE_FOLDER),
            )
        ):
            compared = settled.value
        self._commit("old", ends_as, compared)

    def _commit(self, towards: Side, ends_as: AppState, compared: Compared) -> None:
        discards = self._writes == "discard"
        if committed := self._do(
            "commit",
            "Save the PVCs' manifests; from here on, the switch goes ahead",
            lambda: committing.commit(
                self._move, towards, ends_as, self._ended_pods, compared, discards=discards
            ),
        ):
            self._watched, self._stalls = committed.value

    def switch(self, side: Side) -> None:
        """SWITCHING. From here on, `side` is where the app comes up: after a failure before the
        commit, that is the side which it was to leave."""
        move, do = self._move, self._do
        claims, inline = self._planned(Does.REBIND), self._planned(Does.EDIT_TEMPLATES)
        text = f"Bind {count(len(claims), 'PVC')} to the {side} PVs"
        if inline:
            edit = f"point {count(len(inline), 'inline volume')} at the {side} folders"
            text = f"{text}, and {edit}" if claims else edit.capitalize()
        do("swap", text, lambda: switching.switch(move, self._stalls))
        if self._planned(Does.HAS_COPY):
            do(
                "recheck",
                "Check that nothing was written since the last sync",
                lambda: late_writes.check_before_start(move, self._watched),
                unless=self._leaves_no_folder,
            )

    def start(self) -> None:
        """STARTING."""
        app = self._app
        hook = ", after the start hook" if app.has_stop_hook else ""
        text = f"Start {listed(app.workloads) or 'nothing: no workload uses them'}{hook}"
        text = f"Re-create {app.workloads[0]}, which starts {app.pod}" if app.pod else text
        self._do("start", text, lambda: starting.start_workloads(self._move))

    def wait_until_ready(self, side: Side, *, is_resumed: bool = False) -> None:
        """CHECKING. The downtime ends."""
        move, app, do = self._move, self._app, self._do
        text = "Wait for the pods that were Ready before"
        do("ready", text, lambda: checking.wait_until_ready(move, is_resumed=is_resumed))
        if app.pod:
            text = "Wait for the pod's minReadySeconds"
            do("available", text, lambda: turn_taking.wait_until_available(move))
        if side == "new" and app.hooks and app.hooks.check:
            do(
                "check-hook",
                "Run the check hook until it passes",
                lambda: checking.pass_the_check(move),
                unless=lambda: move.cutover.ends_as != "migrated",
            )

    def put_back(self, side: Side) -> None:
        """UNPAUSING, with the app up again."""
        move, app, do = self._move, self._app, self._do
        if app.recreates and not app.pod:
            text = f"Re-create {listed(app.recreates)} for the {side} PVCs, keeping the pods"
            do("recreate", text, lambda: stateful_sets.recreate_stateful_sets(move), is_shown=True)
        if self._planned(Does.CHANGE_OWNER):
            do.take(owner_step(move.plan, app, side))
        self._resume_controllers()
        if self._planned(Does.HAS_COPY):
            do(
                "late-look",
                "Check once more for late writes",
                lambda: late_writes.check_after_start(move),
                unless=self._leaves_no_folder,
            )
            do(
                "forget",
                "Remove the copy's state files from the server",
                lambda: passes.forget_passes(move),
                unless=lambda: not move.cutover.committed,
            )

    def close(self) -> None:
        """CLOSING."""
        self._do("close", "Record the result", lambda: starting.close_cutover(self._move))

    # The phases that deal with trouble.

    def resume(self) -> None:
        """RESUMING: a committed cutover has stood still."""
        text = "Check that nothing was written since the commit"
        guarded = self._do("late-writes", text, lambda: new_writes.guard_late_writes(self._move))
        if guarded and guarded.value is not None:
            self._ended_pods, self._stalls = guarded.value, StallDetector()

    def switch_back(self) -> None:
        """SWITCHING_BACK: the side that was left has changed since the commit."""
        self._unwritten = {}
        self._do(
            "switch-back",
            f"Bind {count(len(self._planned(Does.REBIND)), 'PVC')} back, to sync again",
            lambda: switching.switch_back(self._move, self._stalls),
            is_shown=True,
        )

    def retreat(self) -> None:
        """RETREATING: the switch cannot be finished, so this commits to the old volumes."""
        self._writes, self._unwritten, self._watched = "refuse", {}, frozenset()
        self.get_ready_to_go_back()
        self.stop("old")
        self.sync_back_and_commit("failed")

    def give_up(self, cause: str | None) -> None:
        """GIVING_UP: the app does not work on its new volumes."""
        text = "Roll back, with the writes that the app has made"
        self._do("give-up", text, lambda: self._move.update(going_back=cause), is_shown=True)

    # What several phases share.

    def _resume_controllers(self) -> None:
        move = self._move
        self._do(
            "unpause",
            f"Resume {listed(self._app.pauses) or 'what was paused'}",
            lambda: holding.unpause(move),
            unless=lambda: holding.holds_no_pause(move),
            is_shown=True,
        )
        self._do("tidy", "Restore the objects' field owners", lambda: starting.tidy(move))

    def _check(self, towards: Side) -> None:
        move = self._move
        if checked := self._do(
            "check",
            "Check the app against the cluster, and try each write as a dry run",
            lambda: last_checks.check_before_stop(move, towards),
            unless=lambda: (
                phases.is_committed(move.record.cutover)
                or bool(move.app.pod and move.record.cutover)
            ),
        ):
            self._assessment = checked.value

    def _check_sizes(self, key: str, *, is_stopped: bool) -> None:
        if any(volume.sizes for volume in self._planned(Does.HAS_COPY)):
            self._do(
                key,
                "Check that the data fits its new size",
                lambda: last_checks.check_sizes(self._move, is_stopped=is_stopped),
            )

    def _wait_for_its_turn(self) -> None:
        if self._app.pod:
            self._do(
                "turn",
                "Wait until the other pods are Ready and the budget allows a disruption",
                lambda: turn_taking.wait_for_its_turn(self._move),
                unless=lambda: self._move.record.cutover is not None,
            )

    def _notice_replicas(self, key: str, *, is_stopped: bool) -> None:
        if self._writes != "discard" and self._planned(Does.FIND_COPY):
            text = "Check that both addresses still show the same files"
            self._do(
                key, text, lambda: repointing.notice_replicas(self._move, is_stopped=is_stopped)
            )

    def _words_about_new_writes(self) -> tuple[str, str]:
        """For the step before the stop, and for the one after it, if there is one."""
        if self._writes == "refuse":
            return (
                "Check that nothing was written since the cutover",
                "Check once more for new writes",
            )
        if self._writes == "discard":
            return "Check that no sync-back was begun", ""
        if not self._planned(Does.HAS_COPY):
            return "Leave the writes to disposable volumes in the new folders", ""
        return (
            "Copy the new writes to the old folders while the app runs",
            "Sync and compare the last changes",
        )

    def _assessed(self) -> Assessment:
        self._assessment = self._assessment or drift.assess_now(self._move)
        return self._assessment

    def _to_record(self, towards: Side) -> Cutover:
        return self._move.record.cutover or Cutover(
            towards=towards, ends_as=_usual_end(towards), discards_writes=self._writes == "discard"
        )

    def _leaves_no_folder(self) -> bool:
        return not (self._move.cutover.committed and evidence.compared_volumes(self._move))

    # Going through the phases.

    def steps_by_phase(
        self, side: Side, *, is_resumed: bool = False
    ) -> dict[Phase, Callable[[], None]]:
        """Those of a cutover in which nothing goes wrong, in their order."""
        is_forward = self._towards == "new"
        return {
            Phase.RUNNING: self.get_ready_to_move if is_forward else self.get_ready_to_go_back,
            Phase.STOPPING: partial(self.stop, self._towards),
            Phase.SYNCING: self.sync_and_commit
            if is_forward
            else partial(self.sync_back_and_commit, self._ends_as),
            Phase.SWITCHING: partial(self.switch, side),
            Phase.STARTING: self.start,
            Phase.CHECKING: partial(self.wait_until_ready, side, is_resumed=is_resumed),
            Phase.UNPAUSING: partial(self.put_back, side),
            Phase.CLOSING: self.close,
        }

    def run_from(self, first: Phase, *, is_resumed: bool, waits_until_ready: bool = True) -> None:
        """Raises the first failure, once all has been done that could bring the app up."""
        move, failures, has_started = self._move, Failures(self._move), False
        state = phases.at_first(
            first, move.record, may_give_up=move.run.request.rollback_on_failure
        )
        try:
            while (phase := state.phase) is not Phase.ENDED:
                if phase is Phase.RUNNING and phases.is_turned_back(move.record):
                    self._towards, self._ends_as, self._writes = "old", "rolled-back", "sync-back"
                move.set_interruptible(state.is_interruptible)
                has_started |= phases.has_started(move.record.cutover)
                steps = self.steps_by_phase(move.landing, is_resumed=is_resumed)
                steps |= {
                    Phase.RESUMING: self.resume,
                    Phase.SWITCHING_BACK: self.switch_back,
                    Phase.RETREATING: self.retreat,
                    Phase.GIVING_UP: partial(self.give_up, failures.why_given_up),
                }
                error = None
                try:
                    if phase is not Phase.CHECKING or waits_until_ready:
                        steps[phase]()
                except Exception as raised:  # A fault of our own must not leave the app down.
                    error = raised
                state = phases.after(state, event_of(error), move.record)
                failures.note(phase, error, state.phase)
        finally:
            syncing.stop_watching(move, move.volumes())
        failures.raise_the_first()
        if has_started and evidence.late_writes_of(move):
            raise late_writes.LateWritesFoundError(move)


class _TwinCutover(_Cutover):
    """The same with a twin: both are stopped, and the one on the side that it lands on starts."""

    def get_ready_to_go_back(self) -> None:
        if not phases.is_between_sides(self._move.record.cutover):
            self._require_stopped("old")
        super().get_ready_to_go_back()

    def stop(self, towards: Side) -> None:
        move, both = self._move, [self._app.on(side) for side in ("new", "old")]
        pauses = [name for app in both for name in app.pauses]
        self._do(
            "pause",
            f"Pause {listed(pauses) or 'whatever would restart the app or its twin'}",
            lambda: twins.pause_both(move, self._to_record(towards)),
            is_shown=bool(pauses),
        )
        first, last = both if towards == "new" else both[::-1]
        if stopped := self._do(
            "stop",
            f"Stop {first.name}, and then {last.name}",
            lambda: twins.stop_both(move, self._to_record(towards), towards),
        ):
            self._ended_pods = stopped.value

    def switch(self, side: Side) -> None:
        super().switch(side)
        if side == "new":
            self._require_stopped("old")

    def start(self) -> None:
        self._do("start", "Start the one that has the data", lambda: twins.start_one(self._move))
        if self._move.plan.dest_cluster:
            text = "Show the old cluster which folders the twin uses"
            self._do("mark", text, lambda: twin_marks.follow_the_app(self._move))

    def close(self) -> None:
        self._do(
            "close-sites", "Record which of the two runs", lambda: twins.close_sites(self._move)
        )
        super().close()

    def resume(self) -> None:
        text = "Check that nothing was written since the commit"
        guarded = self._do("late-writes", text, lambda: twins.guard_late_writes(self._move))
        if guarded and guarded.value is not None:
            self._ended_pods = guarded.value

    def _resume_controllers(self) -> None:
        text = "Resume what was paused for the one that runs; the other stays stopped"
        self._do("unpause", text, lambda: twins.put_back(self._move))

    def _require_stopped(self, side: Side) -> None:
        text = f"Check that {self._app.on(side).name} is still stopped"
        self._do("one-writer", text, lambda: twins.require_stopped(self._move, side))


def _cutover_for(move: AppMove) -> type[_Cutover]:
    return _TwinCutover if move.app.twin else _Cutover


def _usual_end(towards: Side) -> AppState:
    return "migrated" if towards == "new" else "rolled-back"


def cut_over(move: AppMove, towards: Side, writes: NewWrites = "refuse") -> None:
    _cutover_for(move)(move, Steps.run_in(move), towards, writes).run_from(
        Phase.RUNNING, is_resumed=False
    )


def take_up(
    move: AppMove, phase: Phase, writes: NewWrites = "refuse", *, wait_until_ready: bool = True
) -> None:
    """Goes on with an app that an earlier command has left in mid-move."""
    if phase is Phase.CHECKING:  # Its cutover is closed, and the phases need one.
        move.update(error=None, cutover=Cutover(towards="old", ends_as="migrated"))
    begun = move.record.cutover or Cutover(towards="old", ends_as="rolled-back")
    cutover = _cutover_for(move)(move, Steps.run_in(move), begun.towards, writes, begun.ends_as)
    cutover.run_from(phase, is_resumed=True, waits_until_ready=wait_until_ready)


def steps_of(sequence: Callable[[AppMove, Steps], None], move: AppMove) -> list[Step[Any]]:
    """For the dry run: those of `stage` or `adopt`."""
    found: list[Step[Any]] = []
    sequence(move, Steps.listed_in(found))
    return found


def steps_of_cutover(move: AppMove, towards: Side, writes: NewWrites = "refuse") -> list[Step[Any]]:
    """For the dry run: those that are taken when nothing goes wrong."""
    found: list[Step[Any]] = []
    for phase in (
        _cutover_for(move)(move, Steps.listed_in(found), towards, writes)
        .steps_by_phase(towards)
        .values()
    ):
        phase()
    return found
