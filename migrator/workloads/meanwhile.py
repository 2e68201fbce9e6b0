"""What someone else has set in the fields of a hold, and which of it outlasts the hold."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from migrator.model.objects import Obj, dig
from migrator.model.patches import combine
from migrator.state.records import Hold


class Change(NamedTuple):
    path: tuple[str, ...]
    before: Any
    now: Any

    @property
    def is_count(self) -> bool:
        return type(self.now) is int

    @property
    def is_kept(self) -> bool:
        """Only a higher count: with `whenScaled: Delete` restored, a lower one deletes claims."""
        return self.is_count and self.now > (self.before or 0)

    def describe(self, hold: Hold) -> str:
        subject = f"Something has set {'.'.join(self.path)} of {hold.ref}"
        if not self.is_count:
            return f"{subject} meanwhile. It goes back to what it was."
        outcome = "That is kept" if self.is_kept else f"It goes back to {self.before}"
        return f"{subject} to {self.now} meanwhile. {outcome}."


def changes_under(hold: Hold, live: Obj) -> Iterator[Change]:
    """The fields that are neither as the hold sets them, nor as its undo would."""
    # What the undo leaves out is for an operator to put back.
    undone = {key: value for key, value in hold.patch.items() if key in hold.undo}
    for path, held in _leaves(undone):
        before, now = dig(hold.undo, *path), dig(live, *path)
        if now not in (held, before):
            yield Change(path, before, now)


def keeping(hold: Hold, changes: list[Change]) -> Hold:
    """The hold, with an undo that ends on those of the changes that are kept."""
    undo = hold.undo
    for change in (change for change in changes if change.is_kept):
        patch = change.now
        for key in reversed(change.path):
            patch = {key: patch}
        undo = combine(undo, patch)
    return hold.model_copy(update={"undo": undo})


def _leaves(patch: Obj, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in patch.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*above, key))
        else:
            yield (*above, key), value
