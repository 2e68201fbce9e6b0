"""Runs one pass of a copy, and reports and records it."""

import posixpath
import time
from collections.abc import Callable
from dataclasses import replace

from migrator.migration import replaced_files
from migrator.migration.context import AppMove, other_side
from migrator.migration.disposal.contents import Depth
from migrator.migration.disposal.judge import Ruling, judge_of
from migrator.model.doubts import COPY_CHANGED
from migrator.model.errors import BlockedError, ConflictError, InterruptError, MigrateError
from migrator.model.folders import Folder
from migrator.model.kinds import PV
from migrator.model.locations import Location
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.storage import mount_options_of
from migrator.model.units import count, format_bytes, format_duration
from migrator.routes import Does
from migrator.state.records import Side
from migrator.transfer import lacks
from migrator.transfer.mover import Copy, OnProgress, OutOfReachError, PassResult, Progress

VOLUMES_AT_ONCE = 4
SHORT_PASS_SECONDS = 5.0
_ROUTINE = ("next pass", "catch-up")


def run_pass(
    move: AppMove,
    volume: Volume,
    towards: Side,
    label: str,
    *,
    final: bool = False,
    watch: bool = False,
) -> tuple[PassResult, float]:
    reporter, claim = move.run.reporter, volume.claim or ""
    total = move.measured.sizes.get(volume.pv) or volume.bytes if label == "first copy" else None

    def show(progress: Progress) -> None:
        reporter.transfer(claim, progress.phase, progress.bytes, progress.files, total)

    if towards == "new":
        _clear_the_way(move, volume, show)
    move.cluster.before_write()
    start = time.monotonic()
    try:
        copy = replace(
            beside_the_app(move, volume, towards, move.copy_towards(towards, volume)), watch=watch
        )
        result = move.mover(volume).sync(copy, final=final, on_progress=show, cancel=move.cancel)
    finally:
        reporter.transfer_ended(claim)
    seconds = round(time.monotonic() - start - result.queued_seconds, 2)
    method = "" if result.method == label else f" ({result.method})"
    is_routine = label in _ROUTINE and result.method != "first copy"
    say = reporter.detail if is_routine and seconds < SHORT_PASS_SECONDS else reporter.note
    say(
        move.app.name,
        f"{claim}: {label}, {count(result.changed, 'change')}, {format_bytes(result.bytes)}, "
        f"{format_duration(seconds)}{method}",
    )
    for warning in result.warnings:
        move.warn(f"{claim}: {warning}")
    if copy.tries or result.lacks - copy.lacks:
        _note_lacks(move, volume, towards, result)
    return result, seconds


def while_the_app_runs(
    move: AppMove, volumes: list[Volume], work: Callable[[Volume], None]
) -> None:
    """Does it for each volume that a pod can read by then. The last pass makes up for the rest."""

    def one(volume: Volume) -> None:
        if volume.last_pass == "copy-all":
            return
        was_out_of_reach = move.replacement(volume).is_out_of_reach
        try:
            work(volume)
        except OutOfReachError as error:
            move.warn(f"{error.message} So {volume.claim} is read only once the app has stopped.")
            move.update_replacement(volume, is_out_of_reach=True)
        else:
            if was_out_of_reach:
                move.update_replacement(volume, is_out_of_reach=False)

    each(one, volumes, VOLUMES_AT_ONCE)


def beside_the_app(move: AppMove, volume: Volume, towards: Side, copy: Copy) -> Copy:
    """With what a pod must know to mount the source where and as the app does."""
    if move.mover(volume).name != "job":
        return copy
    if volume.is_inline:
        return replace(copy, mount_options=())
    left = move.run.on(other_side(towards)).cluster.get(
        PV.ref(move.pv_on(other_side(towards), volume)[0])
    )
    options = tuple(mount_options_of(left)) if left else None
    return replace(copy, claim=volume.claim_ref.name, mount_options=options)


def _note_lacks(move: AppMove, volume: Volume, towards: Side, result: PassResult) -> None:
    record = move.replacement(volume)
    for remark in lacks.remarks(result.lacks - set(record.lacks), move.run.options.accept):
        move.run.say_once(f"The {towards} storage {remark}.")
    for name in result.left_alone:
        move.run.say_once(
            f"{name} at a volume's root is taken for the filer's snapshots, and is left alone."
        )
    tried, lacking = {*record.tried, towards}, {*record.lacks, *result.lacks}
    move.update_replacement(volume, tried=sorted(tried), lacks=sorted(lacking))


def _clear_the_way(move: AppMove, volume: Volume, show: OnProgress) -> None:
    """A copy that a claim was bound to is overwritten only as the judge allows."""
    record = move.replacement(volume)
    if record.evidence:
        ruling = _ruling_on_copy(move, volume)
        if user := next((use for use in ruling.uses if not use.code), None):
            raise BlockedError(
                f"{record.folder} is not copied onto: {user.cause}.", "End that use."
            )
        concerns = ruling.weighing.concerns
        if concerns and _can_keep(move, record.folder):
            _copy_and_keep(move, volume, concerns[0].cause, show)
        elif concerns and COPY_CHANGED.name not in move.run.accepted:
            raise BlockedError(
                f"A new copy of {volume.claim_ref} would erase what only {record.folder} may "
                f"have: {concerns[0].cause}.",
                "Save what you need of it, then run "
                f"`migrate apply --only {move.app.name} --accept {COPY_CHANGED.name}`.",
            )
    move.update_replacement(volume, evidence=None, seal=None)


def _can_keep(move: AppMove, copy: Location) -> bool:
    """Whether there is room beside it for what a new copy replaces."""
    return isinstance(copy, Folder) and not move.run.destination.has_own_storage


def _ruling_on_copy(move: AppMove, volume: Volume) -> Ruling[Location]:
    folder = move.replacement(volume).folder
    # Where nothing can be kept and its loss is accepted, what it holds changes nothing.
    is_given_up = COPY_CHANGED.name in move.run.accepted and not _can_keep(move, folder)
    depth: Depth = "presence" if is_given_up else "fingerprints"
    ruling = judge_of(move.run, volume.pv).ask_about(volume.pv, folder, depth=depth)
    if ruling.uses:  # The last look at the cluster may be from in mid-swap.
        return judge_of(move.run, volume.pv, afresh=True).ask_about(volume.pv, folder, depth=depth)
    return ruling


def _copy_and_keep(move: AppMove, volume: Volume, cause: str, show: OnProgress) -> None:
    copy, kept = move.copy_towards("new", volume), replaced_files.folder_for(move, volume, "new")
    move.warn(
        f"{copy.destination} may hold what no other folder has: {cause}. What the new copy "
        f"replaces there is kept in {kept}, until `migrate finalize`."
    )
    move.cluster.before_write()
    move.mover(volume).forget(copy)
    try:
        copy = replace(
            beside_the_app(move, volume, "new", copy), keep_in=posixpath.basename(kept.path)
        )
        move.mover(volume).sync(copy, final=False, on_progress=show, cancel=move.cancel)
    finally:
        move.run.reporter.transfer_ended(volume.claim or "")


def seal_copies(move: AppMove) -> None:
    """Fingerprints each copy, so that a later change shows. One with none counts as needed."""

    def one(volume: Volume) -> None:
        record = move.run.store.volume(volume.pv)
        if not record or record.evidence or record.seal:
            return
        try:
            seal = move.mover(volume).fingerprint(record.folder, move.cancel, quick=True)
        except (ConflictError, InterruptError):
            raise
        except MigrateError as error:
            move.warn(f"No fingerprint was taken of {record.folder}. {error.message}")
        else:
            move.update_replacement(volume, seal=seal)

    each(one, move.volumes(Does.COPY_DATA), VOLUMES_AT_ONCE)


def forget_passes(move: AppMove) -> None:
    """Clears the server's state. The app is up either way, so a failure here only warns."""
    record = move.record
    used: dict[Side, bool] = {"new": record.side == "old", "old": record.sync_back_begun}
    copies = [
        (move.mover(volume), move.copy_towards(side, volume))
        for volume in move.volumes(Does.HAS_COPY)
        for side in used
        if used[side] and move.run.store.volume(volume.pv)
    ]
    try:
        each(lambda pair: pair[0].forget(pair[1]), copies)
    except MigrateError as error:
        move.warn(f"The copy's state files stay on the server: {error.message}")


def remember(move: AppMove, volume: Volume, newest: PassResult, **changes: object) -> None:
    changes["reads_all"] = newest.last_pass == "read-all"
    changes["last_pass_seconds"] = newest.last_pass_seconds and round(newest.last_pass_seconds, 2)
    if newest.source_inode is not None:
        changes["source_inode"] = newest.source_inode
    if (size := move.measured.sizes.get(volume.pv)) is not None:
        changes["bytes"] = size
    move.update_replacement(volume, **changes)
