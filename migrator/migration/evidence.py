"""The evidence that a volume's two folders were equal, and whether it still holds.

There is one look, and one table of what it means when the look cannot tell.
"""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

from migrator.migration.context import AppMove, other_side
from migrator.migration.live.occupancy import pods_of
from migrator.model.doubts import DATA_UNCHECKED
from migrator.model.errors import (
    BlockedError,
    ConflictError,
    InterruptError,
    MigrateError,
    UnreachableError,
    WaitTimeoutError,
)
from migrator.model.findings import Code
from migrator.model.locations import Location
from migrator.model.plan import Volume
from migrator.routes import Does
from migrator.state.records import Evidence, Side
from migrator.transfer.fingerprints import Fingerprint
from migrator.transfer.mover import Mover

Moment = Literal["before-swap", "before-start", "after-start", "before-sync-back"]

Fingerprints = dict[str, dict[Side, str]]
"""By the old PV's name: those of its folders, when they were last found equal."""

_CANNOT_TELL = (
    "Its metadata is unchanged, but its server may freeze ctime and its content is not on record."
)
_recording = threading.Lock()


class LateWritesError(MigrateError):
    """The folder that a committed cutover leaves has changed since the commit, or may have."""


class UnsureError(UnreachableError):
    """The app stays stopped, since the copy that it is to start on may lack a write."""


@dataclass(frozen=True)
class Compared:
    """What the comparisons with the app stopped have shown, for the commit."""

    fingerprints: Fingerprints = field(default_factory=dict)
    watched: frozenset[str] = frozenset()
    """The old PVs' names of the volumes whose last pass a watcher vouched for."""


@dataclass(frozen=True)
class Sight:
    """What a look at one folder has shown, compared with its fingerprint."""

    changed: bool | None
    paths: list[str] = field(default_factory=list)
    trouble: MigrateError | None = None
    """What kept the look from being made."""
    fingerprint: str | None = None
    """A better fingerprint, to go by from now on."""
    edited: list[str] | None = None
    """What changed in the other folder. None if no watcher can tell."""

    @property
    def why_unknown(self) -> str:
        return self.trouble.message if self.trouble else _CANNOT_TELL

    @property
    def names(self) -> str:
        return f" ({', '.join(self.paths)})" if self.paths else ""

    def late_writes_to(self, folder: Location) -> str:
        return f"{folder} was written to after its last sync{self.names}."


def look(
    mover: Mover,
    folder: Location,
    fingerprint: str | None,
    cancel: threading.Event,
    *,
    twin: Location | None = None,
    lacks: Collection[str] = (),
    is_twin_unused: bool = False,
    quick: bool = False,
) -> Sight:
    """`twin` was equal then, and tells what metadata hides. A `quick` look reads content only to
    confirm a change, since a ctime may catch up late."""
    if not fingerprint:
        return Sight(None, trouble=BlockedError("No fingerprint of it is on record."))
    taken = Fingerprint.parse(fingerprint)
    if taken.mover != mover.name:  # Each sees a folder in its own way.
        cause = "Only the mover that made its copy can tell whether it has changed since."
        fix = f"Repeat this command with --mover {taken.mover}."
        return Sight(None, trouble=BlockedError(cause, fix))
    try:
        seen = mover.recheck(folder, fingerprint, cancel, quick=quick)
        if quick and not seen.changed:
            return Sight(seen.changed)
        if quick and taken.content:
            seen = mover.recheck(folder, fingerprint, cancel)
        if seen.changed is False or seen.paths or twin is None:
            return Sight(seen.changed, seen.paths)
        differing = mover.differences(folder, twin, cancel, lacks)
    except (ConflictError, InterruptError):
        raise
    except MigrateError as error:
        return Sight(None, trouble=error)
    if not differing or is_twin_unused:
        return Sight(seen.changed or bool(differing), differing)
    # The app's own writes show in the same way.
    return Sight(seen.changed, [f"one that differs from the copy, such as {', '.join(differing)}"])


def of(move: AppMove, volume: Volume) -> Evidence | None:
    """The volume's evidence from its newest commit."""
    cutover, record = move.record.cutover, move.run.store.volume(volume.pv)
    if cutover and cutover.committed:
        return cutover.evidence.get(volume.pv)
    return record.evidence if record else None


def compared_volumes(move: AppMove) -> list[Volume]:
    """Those whose left folder was equal to the other at the newest commit."""
    found = ((volume, of(move, volume)) for volume in move.volumes(Does.HAS_COPY))
    return [volume for volume, proof in found if proof and proof.left in proof.fingerprints]


def late_writes_of(move: AppMove) -> list[str]:
    found = (of(move, volume) for volume in move.volumes(Does.HAS_COPY))
    return [proof.late_writes for proof in found if proof and proof.late_writes]


def at_commit(
    move: AppMove, towards: Side, fingerprints: Fingerprints, *, discards: bool
) -> dict[str, Evidence]:
    """A rollback may take over a committed cutover, some of whose claims are back already."""
    cutover, left, now = move.cutover, other_side(towards), datetime.now(UTC)
    earlier = cutover.evidence if cutover.committed and cutover.towards == towards else {}
    may_hold_writes = move.record.side == left or discards
    gathered = {}
    for volume in move.volumes(Does.LEAVE_FOLDER):
        taken = fingerprints.get(volume.pv, {})
        if not taken and volume.pv in earlier:
            gathered[volume.pv] = earlier[volume.pv]
        elif taken or may_hold_writes:
            doubts = _if_one_folder(taken) if move.has_found_copy(volume) else {}
            gathered[volume.pv] = Evidence(left=left, at=now, fingerprints=taken, doubts=doubts)
    return gathered


def _if_one_folder(fingerprints: dict[Side, str]) -> dict[str, str]:
    """No program that copies files can keep a ctime. A gateway can, under other inode numbers."""
    ctimes = [Fingerprint.parse(text).newest_ctime for text in fingerprints.values()]
    cause = "its copy had the very same ctime, so it may be this folder, reached in another way"
    return {DATA_UNCHECKED.name: cause} if len(ctimes) > len(set(ctimes)) else {}


def hand_to_volumes(move: AppMove) -> None:
    for volume in move.volumes(Does.LEAVE_FOLDER):
        if move.cutover.committed and (proof := move.cutover.evidence.get(volume.pv)):
            move.update_replacement(volume, evidence=proof, seal=None)


def note(move: AppMove, volume: Volume, **changes: object) -> None:
    """Saves what a look has shown: a write under a frozen ctime may never be seen again."""
    with _recording:
        proof = of(move, volume)
        assert proof, "only a volume that has moved is looked at"
        proof, cutover = proof.model_copy(update=changes), move.record.cutover
        if cutover and cutover.committed:
            move.update_cutover(evidence=cutover.evidence | {volume.pv: proof})
        else:
            move.update_replacement(volume, evidence=proof)


def note_doubt(move: AppMove, volume: Volume, code: Code, cause: str) -> None:
    proof = of(move, volume)
    note(move, volume, doubts=(proof.doubts if proof else {}) | {code.name: cause})


@dataclass(frozen=True)
class Question:
    """Has the folder that an app left changed since?"""

    move: AppMove
    volume: Volume
    proof: Evidence
    moment: Moment
    quick: bool = False
    is_watched: bool = False
    """A watcher has followed both folders without a gap since their last pass."""

    @property
    def folder(self) -> Location:
        return self.move.copy_towards(other_side(self.proof.left), self.volume).source

    def answer(self) -> Sight:
        try:
            sight = self.look()
        except InterruptError as interruption:
            if self.moment != "after-start":
                raise
            sight = Sight(None, trouble=interruption)  # The app is up, so its cutover must close.
        return sight if sight.changed is not None else _IF_UNKNOWN[self.moment](self, sight)

    def look(self) -> Sight:
        move, left = self.move, self.proof.left
        copy = move.copy_towards(other_side(left), self.volume)
        cancel = move.run.cancel if self.moment == "after-start" else move.cancel
        return self.ask_watcher(cancel) or look(
            move.mover(self.volume),
            copy.source,
            self.proof.fingerprints.get(left),
            cancel,
            twin=copy.destination,
            lacks=copy.lacks,
            is_twin_unused=self.moment == "before-swap",
            quick=self.quick,
        )

    def ask_watcher(self, cancel: threading.Event) -> Sight | None:
        move, moment = self.move, self.moment
        if self.quick or (moment != "before-start" and moment != "after-start"):
            return None
        try:
            copy = move.copy_towards(other_side(self.proof.left), self.volume)
            seen = move.mover(self.volume).ask_watcher(copy, moment, cancel)
        except (ConflictError, InterruptError):
            raise
        except MigrateError:  # The slow look says why.
            seen = None
        if not seen:
            return None
        for warning in seen.warnings:
            move.warn(warning)
        has_seen_all = self.is_watched and not seen.warnings
        edited = seen.edited if seen.edited or has_seen_all else None
        return Sight(seen.changed, seen.paths, None, seen.fingerprint, edited)

    def unchecked(self, sight: Sight) -> str:
        return f"{self.folder} cannot be checked for late writes. {sight.why_unknown}"


def ask(
    move: AppMove, volume: Volume, moment: Moment, *, quick: bool = False, is_watched: bool = False
) -> Sight:
    proof = of(move, volume)
    assert proof, "only a volume that has moved is looked at"
    return Question(move, volume, proof, moment, quick, is_watched).answer()


def _go_back(question: Question, sight: Sight) -> Sight:
    raise LateWritesError(question.unchecked(sight), sight.trouble.fix if sight.trouble else "")


def _wait(question: Question, sight: Sight) -> Sight:
    move = question.move
    record, towards = move.record, move.cutover.towards
    starts_on_a_copy = record.side != towards and (towards == "new" or record.sync_back_begun)
    if not starts_on_a_copy or DATA_UNCHECKED.name in move.run.accepted or pods_of(move):
        cause = "the app was started with no check for late writes"
        note_doubt(move, question.volume, DATA_UNCHECKED, cause)
        move.warn(f"{question.unchecked(sight)} The app starts, and that folder counts as needed.")
        return sight
    command = "apply" if towards == "new" else "rollback --sync-back"
    command = f"migrate {command} --only {move.app.name}"

    def obstacle() -> str | None:
        nonlocal sight
        if sight.trouble and not isinstance(sight.trouble, BlockedError):
            # Its watcher, if it had one, did not answer the first look.
            sight = replace(question, is_watched=False).look()
        may_pass = sight.trouble and not isinstance(sight.trouble, BlockedError)
        return sight.why_unknown if may_pass else None

    with suppress(WaitTimeoutError):
        move.waiter.until(f"a look at {question.folder}", obstacle, "")
    if sight.changed is not None:
        return sight
    raise UnsureError(
        f"{question.unchecked(sight)} So {move.app.name} stays stopped.",
        f"{sight.trouble.fix if sight.trouble else ''} To start it now on the copy, which was "
        f"verified at the stop, run `{command} --accept {DATA_UNCHECKED.name}`.".lstrip(),
    )


def _warn(question: Question, sight: Sight) -> Sight:
    if sight.trouble or not question.quick:
        question.move.warn(question.unchecked(sight))
    return sight


def _refuse_unless_looked_at(question: Question, sight: Sight) -> Sight:
    if trouble := sight.trouble:
        raise BlockedError(question.unchecked(sight), trouble.fix)
    return sight


_IF_UNKNOWN: dict[Moment, Callable[[Question, Sight], Sight]] = {
    # The claim is still on the folder that it was to leave, so the app restarts there.
    "before-swap": _go_back,
    # Retries until --timeout. Then the app stays stopped, until the operator accepts the copy.
    "before-start": _wait,
    # Both folders stay, and the judge looks again before one may go. For it, unknown is needed.
    "after-start": _warn,
    # A write that the look cannot see is not lost either: a sync-back keeps what it replaces.
    "before-sync-back": _refuse_unless_looked_at,
}
