"""Walks the cutover's state machine over a model of an app and its two folders."""

from dataclasses import dataclass, field

from hypothesis import example, given, settings
from hypothesis import strategies as st

from migrator.state import phases
from migrator.state.phases import Event, Phase, State
from migrator.state.records import AppRecord, Cutover

OTHER = {"old": "new", "new": "old"}
FAILURES = (Event.FAILED, Event.IN_THE_WAY, Event.NOT_READY)
# What befalls a phase: an outside write, or a failure or crash before or after it acts.
MISHAPS = [None, "write", *((how, late) for how in (*FAILURES, "crash") for late in (False, True))]


@dataclass
class World:
    """Each phase does here what its steps do, and checks what they rely on."""

    home: str
    cutover: Cutover | None = None
    is_up: bool = True
    bound: str = ""
    folders: dict = field(default_factory=lambda: {"old": set(), "new": set()})
    writes: set = field(default_factory=set)
    going_back: str | None = None

    @property
    def stored(self):
        return AppRecord(side=self.home, cutover=self.cutover, going_back=self.going_back)

    def write(self, side):
        self.writes.add(number := len(self.writes))
        self.folders[side].add(number)

    @property
    def landing(self):
        return phases.landing(self.stored)

    def record(self, **changes):
        self.cutover = self.cutover.model_copy(update=changes)

    def lacks_writes(self):
        return self.folders[self.landing] != self.writes

    def act(self, phase, towards):
        match phase:
            case Phase.STOPPING:
                self.cutover = self.cutover or Cutover(towards=towards, ends_as="migrated")
                self.is_up = False
            case Phase.SYNCING:
                assert not self.is_up
                assert self.folders[OTHER[towards]] == self.writes, "it would overwrite a write"
                self.folders[towards] = set(self.writes)
                self.record(towards=towards, committed=True, started=False)
            case Phase.SWITCHING:
                self.bound = self.landing
                if phases.is_between_sides(self.cutover) and self.lacks_writes():
                    return Event.SOURCE_CHANGED
            case Phase.SWITCHING_BACK:
                assert not self.is_up
                self.bound = self.home
                self.record(committed=False)
            case Phase.RETREATING:
                assert not self.is_up
                self.record(towards="old")
            case Phase.STARTING:
                assert self.bound == self.landing
                assert not self.lacks_writes(), "the app would start without a write"
                self.record(started=self.cutover.committed)
                self.is_up = True
            case Phase.GIVING_UP:
                self.going_back = "it is broken"
            case Phase.CLOSING:
                assert self.is_up or self.going_back
                self.going_back = self.going_back if phases.stays_turned_back(self.stored) else None
                self.home, self.cutover = self.landing, None
        return Event.DONE

    def drive(self, phase, towards, mishaps, may_give_up=False):
        """Returns the phases in which something failed, or None after a crash."""
        state, failed = State(phase, may_give_up=may_give_up), []
        for _ in range(200):
            if state.phase is Phase.ENDED:
                return failed
            if state.phase is Phase.RUNNING and phases.is_turned_back(self.stored):
                towards = "old"
            mishap = mishaps.pop() if mishaps else None
            if self.is_up:
                self.write(self.bound)
            elif mishap == "write" and state.phase in (Phase.SYNCING, Phase.SWITCHING):
                self.write(self.landing if phases.has_started(self.cutover) else self.home)
            how, late = mishap if isinstance(mishap, tuple) else (None, True)
            # A sync that fails has not committed.
            late = late and not (how in FAILURES and state.phase is Phase.SYNCING)
            event = self.act(state.phase, towards) if late else None
            if how == "crash":
                return None
            failed += [state.phase] * bool(how)
            state = phases.after(state, how or event, self.stored)
        raise AssertionError("the machine does not end")


@settings(derandomize=True, database=None, deadline=None, max_examples=1500)
@given(
    st.sampled_from(["old", "new"]),
    st.lists(st.sampled_from([None] * 9 + MISHAPS), max_size=25),
    st.booleans(),
)
@example("old", ["write"] * 25, False)
def test_the_app_ends_up_on_one_side_with_every_write(home, mishaps, may_give_up):
    world, towards = World(home, bound=home), OTHER[home]
    failed = world.drive(Phase.RUNNING, towards, mishaps, may_give_up)
    # A single failure before the commit restarts the app where it was.
    if failed and len(failed) == 1 and failed[0] in phases.BEFORE_COMMIT:
        assert (world.is_up, world.bound, world.cutover) == (True, home, None)
    while phases.is_in_flight(world.stored):
        towards = world.cutover.towards if world.cutover else "old"
        world.drive(phases.on_apply(world.stored, may_stop=True), towards, mishaps, may_give_up)
    assert world.is_up
    assert world.bound == world.home
    assert world.folders[world.home] == world.writes


def test_an_app_that_is_not_ready_goes_back_with_its_writes_only_if_asked():
    def not_ready_once(may_give_up):
        world = World("old", bound="old")
        world.drive(Phase.RUNNING, "new", [(Event.NOT_READY, True), *[None] * 5], may_give_up)
        assert world.folders[world.bound] == world.writes
        return world.bound, world.cutover is None

    assert not_ready_once(True) == ("old", True)
    assert not_ready_once(False) == ("new", False)


def test_only_a_switch_to_the_new_side_that_nothing_blocks_is_given_up():
    def after(event, side="old", **cutover):
        record = AppRecord(
            side=side, cutover=Cutover(ends_as="migrated", committed=True, **cutover)
        )
        return phases.after(State(Phase.SWITCHING), event, record).phase

    assert after(Event.FAILED, towards="new") is Phase.RETREATING
    assert after(Event.FAILED, towards="new", started=True) is Phase.ENDED
    assert after(Event.FAILED, side="new", towards="new") is Phase.ENDED
    assert after(Event.FAILED, towards="old") is Phase.ENDED
    assert after(Event.IN_THE_WAY, towards="new") is Phase.ENDED


def test_with_the_lock_lost_nothing_more_is_done():
    record = AppRecord(cutover=Cutover(towards="new", ends_as="migrated"))
    assert {phases.after(State(p), Event.LOCK_LOST, record).phase for p in Phase} == {Phase.ENDED}
