"""Notices a write to the folder that a cutover leaves, at any time after its last pass."""

from itertools import compress

from migrator.migration import evidence
from migrator.migration.context import AppMove, other_side
from migrator.migration.evidence import LateWritesError, Sight
from migrator.migration.live.occupancy import pods_of
from migrator.model.doubts import COPY_CHANGED
from migrator.model.errors import MigrateError
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.routes import Does
from migrator.state import phases
from migrator.state.records import Side
from migrator.transfer.mover import Copy, NotStillError

_FIND_THE_WRITER = "Find the writer, which may be outside the cluster, and stop it."


class LateWritesFoundError(MigrateError):
    """The app is up on its new side, which lacks what was written to the other."""

    def __init__(self, move: AppMove) -> None:
        super().__init__(
            " ".join(evidence.late_writes_of(move)), what_to_do_about_late_writes(move)
        )


def what_to_do_about_late_writes(move: AppMove) -> str:
    return (
        f"{_FIND_THE_WRITER} {move.app.name} runs on its {move.landing} volumes, and both folders "
        "are kept: copy over by hand what it needs."
    )


def _copy_of(move: AppMove, volume: Volume) -> Copy:
    return move.copy_towards(move.landing, volume)


def _not_still(words: str) -> NotStillError:
    return NotStillError(words, f"{_FIND_THE_WRITER} Then run this again.")


def check_before_commit(move: AppMove, towards: Side, watched: frozenset[str]) -> frozenset[str]:
    """The pods' volumes are unmounted by now. Only a watcher can be asked at no cost.

    Returns those of `watched` whose watchers have still missed nothing.
    """

    def is_still_watched(volume: Volume) -> bool:
        copy = move.copy_towards(towards, volume)
        seen = move.mover(volume).ask_watcher(copy, "before-start", move.cancel)
        for warning in seen.warnings if seen else ():
            move.warn(warning)
        if seen and (seen.changed or seen.edited):
            folder = copy.source if seen.changed else copy.destination
            raise _not_still(Sight(True, seen.paths or seen.edited or []).late_writes_to(folder))
        return seen is not None and not seen.warnings

    asked = [volume for volume in move.volumes(Does.HAS_COPY) if volume.pv in watched]
    return frozenset(volume.pv for volume in compress(asked, each(is_still_watched, asked)))


def require_still(move: AppMove, volume: Volume) -> None:
    """For a claim that has yet to leave its folder, in a cutover that has stood still."""
    if not move.cutover.committed or volume not in evidence.compared_volumes(move):
        return
    if (sight := evidence.ask(move, volume, "before-swap")).changed:
        raise LateWritesError(
            sight.late_writes_to(_copy_of(move, volume).source),
            "Run `migrate apply --resume` to copy it again."
            if move.cutover.towards == "new"
            else f"Run `migrate rollback --only {move.app.name} --sync-back`.",
        )


def check_before_start(move: AppMove, watched: frozenset[str]) -> None:
    """A late write raises `NotStillError`, so that the app is switched back and synced again.
    Where another sync could erase a write to a copy, the late write is only recorded."""
    if not phases.is_between_sides(move.cutover):
        return
    volumes = evidence.compared_volumes(move)
    sights = each(
        lambda v: evidence.ask(move, v, "before-start", is_watched=v.pv in watched), volumes
    )
    seen = list(zip(volumes, sights, strict=True))
    late = [
        (v, sight.late_writes_to(_copy_of(move, v).source)) for v, sight in seen if sight.changed
    ]
    if late and _are_copies_unused(move, seen):
        raise _not_still(late[0][1])
    for volume, words in late:
        evidence.note(move, volume, late_writes=words)
    for volume, sight in seen:
        if sight.edited:
            copy, names = _copy_of(move, volume), ", ".join(sight.edited)
            cause = f"its copy was changed before the app's start ({names})"
            evidence.note_doubt(move, volume, COPY_CHANGED, cause)
            move.warn(
                f"{copy.destination} was written to before the app's start ({names}). That is "
                f"kept, and {copy.source} counts as needed."
            )


def _are_copies_unused(move: AppMove, seen: list[tuple[Volume, Sight]]) -> bool:
    """The claims are bound to the copies by now, so a pod may have run on them and gone."""

    def is_unused(volume: Volume, sight: Sight) -> bool:
        if sight.edited is not None:
            return not sight.edited
        proof, folder = evidence.of(move, volume), _copy_of(move, volume).destination
        fingerprint = proof.fingerprints.get(other_side(proof.left)) if proof else None
        return evidence.look(move.mover(volume), folder, fingerprint, move.cancel).changed is False

    is_going_home = move.record.side == move.cutover.towards
    return not (is_going_home or pods_of(move)) and all(is_unused(*entry) for entry in seen)


def check_after_start(move: AppMove, *, quick: bool = False) -> None:
    """With the app up. Keeps fingerprints that hold where ctime does not."""

    def one(volume: Volume) -> None:
        if not (proof := evidence.of(move, volume)) or proof.late_writes:
            return
        sight = evidence.ask(move, volume, "after-start", quick=quick)
        if sight.changed:
            evidence.note(
                move, volume, late_writes=sight.late_writes_to(_copy_of(move, volume).source)
            )
        elif sight.fingerprint:
            evidence.note(
                move, volume, fingerprints=proof.fingerprints | {proof.left: sight.fingerprint}
            )

    each(one, evidence.compared_volumes(move), 4)
