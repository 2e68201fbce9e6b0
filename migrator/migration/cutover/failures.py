"""What the operator is told when a phase fails. `state/phases.py` decides what is done next."""

from migrator.engine.lock import LockLostError
from migrator.migration import evidence
from migrator.migration.bindings.claim import StrangerError
from migrator.migration.context import AppMove
from migrator.migration.cutover.late_writes import LateWritesFoundError
from migrator.model.errors import MigrateError, RolledBackError, UnreachableError, WaitTimeoutError
from migrator.model.units import listed
from migrator.state.phases import Event, Phase
from migrator.transfer.mover import NotStillError

_EVENTS: list[tuple[type | tuple[type, ...], Event]] = [
    (LockLostError, Event.LOCK_LOST),
    (NotStillError, Event.SOURCE_CHANGED),
    (WaitTimeoutError, Event.NOT_READY),
    ((StrangerError, UnreachableError), Event.IN_THE_WAY),
]


def event_of(error: Exception | None) -> Event:
    if error is None:
        return Event.DONE
    return next((event for kind, event in _EVENTS if isinstance(error, kind)), Event.FAILED)


class Failures:
    """Those of one cutover, which goes on after a failure in order to bring the app up."""

    def __init__(self, move: AppMove) -> None:
        self._move = move
        self._failure: Exception | None = None
        self._not_still: Exception | None = None
        self._recovery = "Bringing the app back up"
        self.why_given_up = move.record.going_back

    def note(self, ended: Phase, error: Exception | None, following: Phase) -> None:
        move = self._move
        if isinstance(error, LockLostError):
            raise error
        if error is None:
            if ended is Phase.SWITCHING_BACK and following is not Phase.SYNCING:
                self._failure = self._failure or self._not_still
        elif following in (Phase.SYNCING, Phase.SWITCHING_BACK):
            self._not_still = error
            move.warn(f"{_words_of(error)} Syncing again.")
        elif following is Phase.GIVING_UP:
            self.why_given_up = _words_of(error)
            move.count_failure(error)
            move.warn(self.why_given_up)
        else:
            self._failure = _add(self._failure, self._recovery, error)
            move.count_failure(error)
            if following is Phase.RETREATING:
                self._recovery = "Going back"
                move.warn(f"{_words_of(error)} Going back to the old volumes.")

    def raise_the_first(self) -> None:
        if self.why_given_up:
            raise _after_giving_up(self._move, self.why_given_up, self._failure)
        if self._failure:
            raise self._failure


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


def _add(first: Exception | None, recovery: str, second: Exception) -> Exception:
    if first is None or not isinstance(second, MigrateError):
        return second
    return MigrateError(f"{_words_of(first)} {recovery} failed too: {second.message}", second.fix)


def _words_of(error: Exception) -> str:
    return error.message if isinstance(error, MigrateError) else repr(error)
