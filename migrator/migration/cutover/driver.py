"""Drives one app through the state machine, in either direction."""

from migrator.engine.lock import LockLostError
from migrator.engine.runner import run_steps
from migrator.migration import evidence
from migrator.migration.context import AppMove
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


def cut_over(move: AppMove, towards: Side) -> None:
    drive(move, Phase.RUNNING, towards, "migrated" if towards == "new" else "rolled-back")


def take_up(move: AppMove, phase: Phase, *, wait_until_ready: bool = True) -> None:
    """Goes on with an app that is in flight."""
    move.is_resumed = True
    if phase is Phase.CHECKING:  # Its cutover is closed, and the phases need one.
        move.update(error=None, cutover=Cutover(towards="old", ends_as="migrated"))
    cutover = move.record.cutover or Cutover(towards="old", ends_as="rolled-back")
    drive(move, phase, cutover.towards, cutover.ends_as, wait_until_ready)


def drive(
    move: AppMove, first: Phase, towards: Side, ends_as: AppState, wait_until_ready: bool = True
) -> None:
    """Raises the first failure, once the machine has done what it can to bring the app up."""
    state = State(first, may_give_up=move.run.request.rollback_on_failure)
    failure: Exception | None = None
    not_still: Exception | None = None
    recovery, has_moved, given_up = "Bringing the app back up", False, move.record.going_back
    try:
        while (phase := state.phase) is not Phase.ENDED:
            if phase is Phase.RUNNING and phases.is_turned_back(move.record):
                switching_back.forget_last_pass(move)
                towards, ends_as, move.new_writes = "old", "rolled-back", "sync-back"
            move.set_interruptible(phase in phases.BEFORE_COMMIT and not given_up)
            has_moved |= phases.has_started(move.record.cutover)
            event, error = Event.DONE, None
            try:
                if phase is not Phase.CHECKING or wait_until_ready:
                    run_steps(move, steps_of(phase, move, towards, ends_as))
            except Exception as raised:  # A fault of our own must not leave the app down either.
                event, error = _event_of(raised), raised
            state = phases.after(state, event, move.record)
            if isinstance(error, LockLostError):
                raise error
            if error and state.phase in (Phase.SYNCING, Phase.SWITCHING_BACK):
                not_still = error
                move.warn(f"{_words_of(error)} Syncing again.")
            elif error and state.phase is Phase.GIVING_UP:
                given_up = move.trouble = _words_of(error)
                move.count_failure(error)
                move.warn(given_up)
            elif error:
                failure = _add(failure, recovery, error)
                move.count_failure(error)
            elif phase is Phase.SWITCHING_BACK and state.phase is not Phase.SYNCING:
                failure = failure or not_still
            if error and state.phase is Phase.RETREATING:
                recovery = "Going back"
                move.warn(f"{_words_of(error)} Going back to the old volumes.")
    finally:
        syncing.stop_watching(move)
    if given_up:
        raise _after_giving_up(move, given_up, failure)
    if failure:
        raise failure
    if has_moved and evidence.late_writes_of(move):
        raise LateWritesFoundError(move)


def _after_giving_up(move: AppMove, cause: str, failure: Exception | None) -> Exception:
    if failure:
        if not move.record.cutover:  # It was refused. A resume must not try it unasked.
            move.update(going_back=None)
        return _add(MigrateError(cause), "Rolling back", failure)
    if evidence.late_writes_of(move):
        return LateWritesFoundError(move)
    kept = listed([str(folder) for folder in move.replaced_files])
    return RolledBackError(
        f"{cause} It was rolled back, and runs on its old PVs."
        + (f" What the sync-back replaced there is kept in {kept}." if kept else ""),
        f"Find the cause. To try again, name the app: `migrate apply --only {move.app.name}`.",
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
