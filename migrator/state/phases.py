"""The cutover as a state machine: which phase follows which, whatever happens.

An app goes from side A to side B; a rollback has the sides exchanged. Until the commit, at the end
of SYNCING, its data is on A and every failure restarts it there.
"""

from enum import Enum
from typing import NamedTuple

from migrator.state.records import AppRecord, Cutover, Side

MOST_RESYNCS = 2


class Phase(Enum):
    RUNNING = "running"
    """Checks and copies that need no downtime."""
    STOPPING = "stopping"
    SYNCING = "syncing"
    RESUMING = "resuming"
    """A committed cutover has stood still, so someone may have run the app on A."""
    SWITCHING = "switching"
    """Binds the PVCs to the side on which the app is to start: B if committed, else A."""
    SWITCHING_BACK = "switching back"
    """A has changed since the commit, which is taken back."""
    RETREATING = "retreating"
    """The switch cannot be finished: commits to A instead."""
    STARTING = "starting"
    CHECKING = "checking"
    GIVING_UP = "giving up"
    """The app does not work on its new volumes. Once this cutover is closed, it rolls back."""
    UNPAUSING = "unpausing"
    CLOSING = "closing"
    ENDED = "ended"


class Event(Enum):
    DONE = "done"
    FAILED = "failed"
    """A failure, Ctrl-C or a time limit."""
    SOURCE_CHANGED = "source changed"
    NOT_READY = "not Ready"
    IN_THE_WAY = "in the way"
    """A failure that going back would meet too."""
    LOCK_LOST = "lock lost"


class State(NamedTuple):
    phase: Phase
    resyncs: int = 0
    is_unready: bool = False
    may_give_up: bool = False
    has_given_up: bool = False

    @property
    def is_interruptible(self) -> bool:
        """Neither Ctrl-C nor a limit stops the work that brings an app up, or back after it has
        failed on its new volumes."""
        return self.phase in BEFORE_COMMIT and not self.has_given_up


BEFORE_COMMIT = (Phase.RUNNING, Phase.STOPPING, Phase.SYNCING)

_SIGNS_OF_A_BROKEN_APP = ((Phase.STARTING, Event.FAILED), (Phase.CHECKING, Event.NOT_READY))
_NEXT = {
    Phase.RUNNING: Phase.STOPPING,
    Phase.STOPPING: Phase.SYNCING,
    Phase.SYNCING: Phase.SWITCHING,
    Phase.RESUMING: Phase.SWITCHING,
    Phase.RETREATING: Phase.SWITCHING,
    Phase.SWITCHING_BACK: Phase.SYNCING,
    Phase.SWITCHING: Phase.STARTING,
    Phase.STARTING: Phase.CHECKING,
    Phase.CHECKING: Phase.UNPAUSING,
    Phase.GIVING_UP: Phase.UNPAUSING,
    Phase.UNPAUSING: Phase.CLOSING,
    Phase.CLOSING: Phase.ENDED,
}


def at_first(phase: Phase, record: AppRecord, *, may_give_up: bool) -> State:
    return State(phase, may_give_up=may_give_up, has_given_up=bool(record.going_back))


def after(state: State, event: Event, record: AppRecord) -> State:
    """`record` is as the phase left it."""
    if event is Event.LOCK_LOST:
        return state._replace(phase=Phase.ENDED)
    if event is Event.DONE:
        return state._replace(phase=_after_success(state, record))
    is_broken = (state.phase, event) in _SIGNS_OF_A_BROKEN_APP and _has_just_moved(record)
    if is_broken and (state.may_give_up or record.going_back):
        return state._replace(phase=Phase.GIVING_UP, has_given_up=True)
    if event in (Event.NOT_READY, Event.FAILED) and state.phase is Phase.CHECKING:
        return state._replace(phase=Phase.UNPAUSING, is_unready=True)
    if event is Event.SOURCE_CHANGED and state.phase is Phase.SWITCHING:
        return state._replace(phase=Phase.SWITCHING_BACK, resyncs=state.resyncs + 1)
    is_worth_another = state.phase is Phase.SYNCING and state.resyncs < MOST_RESYNCS
    if event is Event.SOURCE_CHANGED and is_worth_another:
        return state._replace(resyncs=state.resyncs + 1)
    return state._replace(phase=_after_failure(state.phase, event, record))


def _after_success(state: State, record: AppRecord) -> Phase:
    if record.going_back and state.phase is Phase.STARTING and _has_just_moved(record):
        return Phase.UNPAUSING
    if record.going_back and state.phase is Phase.CLOSING:
        return Phase.RUNNING
    if state.phase is Phase.SWITCHING_BACK and state.resyncs > MOST_RESYNCS:
        return Phase.SWITCHING
    # A committed cutover stays open until the app is Ready, so that a resume waits again.
    if state.phase is Phase.UNPAUSING and state.is_unready and is_committed(record.cutover):
        return Phase.ENDED
    return _NEXT[state.phase]


def _after_failure(phase: Phase, event: Event, record: AppRecord) -> Phase:
    if phase in BEFORE_COMMIT:
        return to_bring_up(record.cutover)
    is_switching = phase in (Phase.RESUMING, Phase.SWITCHING, Phase.STARTING)
    if is_switching and _is_half_moved(record) and event is not Event.IN_THE_WAY:
        return Phase.RETREATING
    return Phase.ENDED


def to_bring_up(cutover: Cutover | None) -> Phase:
    """Ends a cutover that stands still: forwards if it was committed, else where the app was."""
    if cutover is None:
        return Phase.ENDED
    return Phase.RESUMING if cutover.committed else Phase.SWITCHING


def is_in_flight(record: AppRecord) -> bool:
    """Whether `apply` has something to finish before it may begin anything."""
    is_in_doubt = record.side == "new" and (record.down_since or record.state == "failed")
    return bool(record.cutover or record.going_back or is_in_doubt) and not record.finalizing


def on_apply(record: AppRecord, *, may_stop: bool) -> Phase:
    """Where `apply` takes up an app that is in flight."""
    cutover = record.cutover
    if is_committed(cutover):
        return Phase.RESUMING
    if record.going_back or (may_stop and cutover and cutover.towards == "new"):
        return Phase.RUNNING
    return Phase.SWITCHING if cutover else Phase.CHECKING


def is_rolling_back(record: AppRecord) -> bool:
    return record.cutover is not None and record.cutover.ends_as == "rolled-back"


def is_turned_back(record: AppRecord) -> bool:
    return record.going_back is not None and record.side == "new"


def stays_turned_back(record: AppRecord) -> bool:
    """Whether `going_back` outlives the cutover that is being closed. It does only for the one
    that was given up: after any other, the rollback has either ended or failed."""
    return record.going_back is not None and _has_just_moved(record)


def _has_just_moved(record: AppRecord) -> bool:
    return has_started(record.cutover) and (record.side, landing(record)) == ("old", "new")


def before_rollback(record: AppRecord) -> Phase:
    """Where `rollback` first ends an open cutover. ENDED: it takes over, with the app stopped."""
    cutover = record.cutover
    is_rolling_back = cutover and cutover.towards == "old" and not cutover.committed
    return Phase.ENDED if is_rolling_back or _is_half_moved(record) else to_bring_up(cutover)


def _is_half_moved(record: AppRecord) -> bool:
    """On its way to the new side, while the old still has all its data. A rollback that switches
    back is on that way too, but for the very reason that the old side lacks something."""
    return is_between_sides(record.cutover) and (record.side, landing(record)) == ("old", "new")


def is_committed(cutover: Cutover | None) -> bool:
    return cutover is not None and cutover.committed


def is_between_sides(cutover: Cutover | None) -> bool:
    """Committed, and the app has not been started since."""
    return cutover is not None and cutover.committed and not cutover.started


def has_started(cutover: Cutover | None) -> bool:
    return cutover is not None and cutover.committed and cutover.started


def landing(record: AppRecord) -> Side:
    """The side on which the app runs, or is to come up."""
    cutover = record.cutover
    return cutover.towards if cutover and cutover.committed else record.side
