"""Guards what was written to a folder after the moment that a cutover relies on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from migrator.migration import evidence, replaced_files
from migrator.migration.bindings.sides import has_arrived, may_have_new_writes
from migrator.migration.context import AppMove, other_side
from migrator.migration.cutover import stopping, syncing
from migrator.migration.cutover.late_writes import require_still
from migrator.migration.cutover.stopping import EndedPods
from migrator.migration.evidence import Compared, Fingerprints
from migrator.migration.stage import operators_copy
from migrator.model.cancel import Cancel
from migrator.model.errors import BlockedError, InterruptError, WaitTimeoutError
from migrator.model.parallel import each
from migrator.model.plan import Volume, on_nfs
from migrator.model.units import format_duration
from migrator.planning.estimates import is_copied_in_the_stop
from migrator.routes import Does
from migrator.state.records import Evidence

NewWrites = Literal["refuse", "sync-back", "discard"]
"""What a rollback does about the writes that an app has made since its cutover."""


def exposed_volumes(move: AppMove, that: Does = Does.HAS_COPY) -> list[Volume]:
    """The volumes that a pod may have written to on the new side, and are not back."""
    return [
        volume
        for volume in move.volumes(that)
        if any(may_have_new_writes(move, one) for one in (volume, *move.plan.followers_of(volume)))
    ]


def weigh_new_writes(move: AppMove, writes: NewWrites) -> Fingerprints:
    """Before the stop: refuses early, or begins the sync-back.

    Returns the fingerprints of the new folders in which it has found no write.
    """
    if move.record.sync_back_begun and writes != "sync-back":
        raise BlockedError(
            f"A sync-back of {move.app.name} was begun, so its old folders are neither the old "
            "data nor the new.",
            f"Finish it: `migrate rollback --only {move.app.name} --sync-back`.",
        )
    volumes = exposed_volumes(move)
    if writes == "refuse":
        # What is copied in the stop can be compared only then.
        early = [v for v in volumes if not is_copied_in_the_stop(v, move.replacement(v))]
        return _require_no_new_writes(move, early, {})
    if writes == "sync-back":
        for volume in exposed_volumes(move, Does.START_EMPTY):
            new = move.replacement(volume).folder
            move.warn(
                f"{volume.claim} is disposable, so it is not synced back: {new} keeps its writes."
            )
        _begin_sync_back(move, volumes)
        syncing.catch_up(move, "old", volumes)
    return {}


def settle_new_writes(
    move: AppMove, writes: NewWrites, ended: EndedPods, unwritten: Fingerprints
) -> Compared:
    """After the stop: refuses, or ends the sync-back. `unwritten` is from `weigh_new_writes`."""
    volumes = exposed_volumes(move)
    if writes == "refuse":
        return Compared(_require_no_new_writes(move, volumes, unwritten))
    if writes == "sync-back":
        _begin_sync_back(move, volumes)  # A claim may have bound since the first look.
        return syncing.last_pass(move, volumes, "old", ended)
    return Compared()


def _require_still_empty(move: AppMove) -> None:
    for volume in exposed_volumes(move, Does.START_EMPTY):
        folder = move.replacement(volume).folder
        if not move.mover(volume).inspect([folder])[folder].empty:
            raise BlockedError(
                f"{volume.claim_ref} started empty and has been written to, and going back would "
                f"leave that behind in {folder}.",
                f"To agree, run `migrate rollback --only {move.app.name} --discard-new-writes`.",
            )


def _begin_sync_back(move: AppMove, volumes: list[Volume]) -> None:
    if not move.record.sync_back_begun:
        each(lambda volume: _require_untouched_source(move, volume), volumes, 4)
    with_room = on_nfs(volumes)
    lacking = [v for v in with_room if "old" not in move.replacement(v).replaced_files]
    for volume in lacking:
        replaced_files.folder_for(move, volume, "old")
    if lacking or (volumes and not move.record.sync_back_begun):
        move.update(sync_back_begun=True)
        for volume in with_room:
            move.warn(
                f"What the sync-back replaces in {volume.source} is kept in "
                f"{move.replacement(volume).replaced_files['old']}, until `migrate finalize`."
            )


def _require_no_new_writes(
    move: AppMove, volumes: list[Volume], known: Fingerprints
) -> Fingerprints:
    _require_still_empty(move)
    taken = each(lambda volume: _require_unwritten(move, volume, known), volumes, 4)
    return known | {volume.pv: {"new": text} for volume, text in zip(volumes, taken, strict=True)}


def _require_unwritten(move: AppMove, volume: Volume, known: Fingerprints) -> str:
    """A folder that is unchanged since it was compared is not read again in the downtime."""
    mover, new = move.mover(volume), move.replacement(volume).folder
    with _within_the_timeout(move, volume) as cancel:
        fingerprint = mover.fingerprint(new, cancel)
        if known.get(volume.pv) == {"new": fingerprint}:
            return fingerprint
        if move.has_found_copy(volume):  # Its times need never have been the old folder's.
            paths = operators_copy.differences(move, volume, cancel)
        else:
            paths = mover.differences(new, volume.location, cancel, move.replacement(volume).lacks)
    if paths:
        raise BlockedError(
            f"{volume.claim_ref} has changed since the cutover "
            f"({', '.join(map(repr, paths[:3]))}), and going back would drop that.",
            f"Keep the changes with `migrate rollback --only {move.app.name} --sync-back`, or give "
            "them up with --discard-new-writes.",
        )
    return fingerprint


@contextmanager
def _within_the_timeout(move: AppMove, volume: Volume) -> Iterator[Cancel]:
    cancel = move.cancel.child()
    timer = threading.Timer(move.waiter.timeout, cancel.set)
    timer.start()
    try:
        yield cancel
    except InterruptError:
        if move.cancel.is_set():
            raise
        raise WaitTimeoutError(
            f"Comparing the two folders of {volume.claim_ref} took over "
            f"{format_duration(move.waiter.timeout)}.",
            f"Raise --timeout, or run `migrate rollback --only {move.app.name} --sync-back`, which "
            "compares while the app runs.",
        ) from None
    finally:
        timer.cancel()


def _require_untouched_source(move: AppMove, volume: Volume) -> None:
    proofs = (evidence.of(move, volume), move.replacement(volume).evidence)
    proof = next(
        (one for one in proofs if one and one.left == "old"), Evidence(left="old", at=None)
    )
    sight = evidence.Question(move, volume, proof, "before-sync-back").answer()
    if sight.changed:
        raise BlockedError(
            f"The old folder {volume.source} was changed after the cutover{sight.names}, and a "
            "sync-back would overwrite that.",
            f"Find the writer. Merge what you need from {move.replacement(volume).folder} by hand, "
            "then roll back with --discard-new-writes.",
        )


def guard_late_writes(move: AppMove) -> EndedPods | None:
    """Between a commit and its resume, someone may have started the app where it was. So it is
    stopped again, unless all of it has switched; then this returns None."""
    cutover = move.cutover
    if cutover.started:
        return None
    volumes = move.volumes(Does.RESTART)
    if all(has_arrived(move, cutover.towards, volume) for volume in volumes):
        return None
    unmoved = [v for v in volumes if has_arrived(move, other_side(cutover.towards), v)]
    ended = stopping.stop_workloads(move, cutover, cutover.towards)
    stopping.wait_until_vacant(move, ended)
    each(lambda volume: require_still(move, volume), unmoved)
    return ended
