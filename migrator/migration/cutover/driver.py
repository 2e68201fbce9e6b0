"""Drives one app through the state machine, in either direction."""

from migrator.engine.lock import LockLostError
from migrator.engine.runner import run_steps
from migrator.migration.context import AppRun
from migrator.migration.cutover import syncing
from migrator.migration.cutover.late_writes import LateWritesFoundError
from migrator.migration.cutover.steps import steps_of
from migrator.migration.cutover.switching import StrangerError
from migrator.model.errors import MigrateError, UnreachableError, WaitTimeoutError
from migrator.state import phases
from migrator.state.phases import Event, Phase, State
from migrator.state.records import AppState, Side
from migrator.transfer.mover import NotStillError


def cut_over(job: AppRun, towards: Side) -> None:
    drive(job, Phase.RUNNING, towards, "migrated" if towards == "new" else "rolled-back")


def take_up(job: AppRun, phase: Phase, *, wait_until_ready: bool = True) -> None:
    """Goes on with an open cutover."""
    drive(job, phase, job.cutover.towards, job.cutover.ends_as, wait_until_ready)


def drive(
    job: AppRun, first: Phase, towards: Side, ends_as: AppState, wait_until_ready: bool = True
) -> None:
    """Raises the first failure, once the machine has done what it can to bring the app up."""
    state, failure, recovery = State(first), None, "Bringing the app back up"
    not_still: Exception | None = None
    has_moved = False
    try:
        while (phase := state.phase) is not Phase.ENDED:
            job.set_interruptible(phase in phases.BEFORE_COMMIT)
            has_moved |= phases.has_started(job.record.cutover)
            event, error = Event.DONE, None
            try:
                if phase is not Phase.CHECKING or wait_until_ready:
                    run_steps(job, steps_of(phase, job, towards, ends_as))
            except Exception as raised:  # A fault of our own must not leave the app down either.
                event, error = _event_of(raised), raised
            state = phases.after(state, event, job.record)
            if event is Event.LOCK_LOST:
                failure = error
            elif error and state.phase in (Phase.SYNCING, Phase.SWITCHING_BACK):
                not_still = error
                job.warn(f"{_words_of(error)} Syncing again.")
            elif error:
                failure = _add(failure, recovery, error)
            elif phase is Phase.SWITCHING_BACK and state.phase is not Phase.SYNCING:
                failure = failure or not_still
            if error and state.phase is Phase.RETREATING:
                recovery = "Going back"
                job.warn(f"{_words_of(error)} Going back to the old volumes.")
    finally:
        syncing.stop_watching(job)
    if failure:
        raise failure
    if has_moved and job.record.late_writes:
        raise LateWritesFoundError(job)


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
