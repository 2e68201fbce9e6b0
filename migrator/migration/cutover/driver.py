"""Drives one app through the state machine, in either direction."""

from migrator.engine.lock import LockLostError
from migrator.engine.runner import run_steps
from migrator.migration import evidence
from migrator.migration.context import AppRun
from migrator.migration.cutover import switching_back, syncing
from migrator.migration.cutover.late_writes import LateWritesFoundError
from migrator.migration.cutover.steps import steps_of
from migrator.migration.cutover.switching import StrangerError
from migrator.model.errors import MigrateError, RolledBackError, UnreachableError, WaitTimeoutError
from migrator.model.units import listed
from migrator.state import phases
from migrator.state.phases import Event, Phase, State
from migrator.state.records import AppState, Cutover, Side
from migrator.transfer.mover import NotStillError


def cut_over(job: AppRun, towards: Side) -> None:
    drive(job, Phase.RUNNING, towards, "migrated" if towards == "new" else "rolled-back")


def take_up(job: AppRun, phase: Phase, *, wait_until_ready: bool = True) -> None:
    """Goes on with an app that is in flight."""
    job.is_resumed = True
    if phase is Phase.CHECKING:  # Its cutover is closed, and the phases need one.
        job.update(error=None, cutover=Cutover(towards="old", ends_as="migrated"))
    cutover = job.record.cutover or Cutover(towards="old", ends_as="rolled-back")
    drive(job, phase, cutover.towards, cutover.ends_as, wait_until_ready)


def drive(
    job: AppRun, first: Phase, towards: Side, ends_as: AppState, wait_until_ready: bool = True
) -> None:
    """Raises the first failure, once the machine has done what it can to bring the app up."""
    state = State(first, may_give_up=job.run.request.rollback_on_failure)
    failure: Exception | None = None
    not_still: Exception | None = None
    recovery, has_moved, given_up = "Bringing the app back up", False, job.record.going_back
    try:
        while (phase := state.phase) is not Phase.ENDED:
            if phase is Phase.RUNNING and phases.is_turned_back(job.record):
                switching_back.forget_last_pass(job)
                towards, ends_as, job.new_writes = "old", "rolled-back", "sync-back"
            job.set_interruptible(phase in phases.BEFORE_COMMIT and not given_up)
            has_moved |= phases.has_started(job.record.cutover)
            event, error = Event.DONE, None
            try:
                if phase is not Phase.CHECKING or wait_until_ready:
                    run_steps(job, steps_of(phase, job, towards, ends_as))
            except Exception as raised:  # A fault of our own must not leave the app down either.
                event, error = _event_of(raised), raised
            state = phases.after(state, event, job.record)
            if isinstance(error, LockLostError):
                raise error
            if error and state.phase in (Phase.SYNCING, Phase.SWITCHING_BACK):
                not_still = error
                job.warn(f"{_words_of(error)} Syncing again.")
            elif error and state.phase is Phase.GIVING_UP:
                given_up = job.trouble = _words_of(error)
                job.count_failure(error)
                job.warn(given_up)
            elif error:
                failure = _add(failure, recovery, error)
                job.count_failure(error)
            elif phase is Phase.SWITCHING_BACK and state.phase is not Phase.SYNCING:
                failure = failure or not_still
            if error and state.phase is Phase.RETREATING:
                recovery = "Going back"
                job.warn(f"{_words_of(error)} Going back to the old volumes.")
    finally:
        syncing.stop_watching(job)
    if given_up:
        raise _after_giving_up(job, given_up, failure)
    if failure:
        raise failure
    if has_moved and evidence.late_writes_of(job):
        raise LateWritesFoundError(job)


def _after_giving_up(job: AppRun, cause: str, failure: Exception | None) -> Exception:
    if failure:
        if not job.record.cutover:  # It was refused. A resume must not try it unasked.
            job.update(going_back=None)
        return _add(MigrateError(cause), "Rolling back", failure)
    if evidence.late_writes_of(job):
        return LateWritesFoundError(job)
    kept = listed([str(folder) for folder in job.replaced_files])
    return RolledBackError(
        f"{cause} It was rolled back, and runs on its old PVs."
        + (f" What the sync-back replaced there is kept in {kept}." if kept else ""),
        f"Find the cause. To try again, name the app: `migrate apply --only {job.app.name}`.",
    )


def _event_of(error: Exception) -> Event:
    events: list[tuple[type | tuple[type, ...], Event]] = [
        (LockLostError, Event.LOCK_LOST),
        (NotStillError, Event.SOURCE_CHANGED),
        (WaitTimeoutError, Event.NOT_READY),
        ((StrangerError, UnreachableError), Event.IN_THE_WAY),
    ]
    return next((event for kind, event in events if isinstance(error, kind)), Event.FAILED)


def _add(first: Exception | None, recovery: str, second: Exception) -> Exception:
    if first is None or not isinstance(second, MigrateError):
        return second
    return MigrateError(f"{_words_of(first)} {recovery} failed too: {second.message}", second.fix)


def _words_of(error: Exception) -> str:
    return error.message if isinstance(error, MigrateError) else repr(error)
