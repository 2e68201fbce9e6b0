"""Runs one pass of a copy, and reports and records it."""

import posixpath
import time
from dataclasses import replace

from migrator.migration import replaced_files
from migrator.migration.context import AppRun
from migrator.migration.disposal.judge import Ruling, judge_of
from migrator.model.doubts import COPY_CHANGED
from migrator.model.errors import BlockedError, ConflictError, InterruptError, MigrateError
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.units import count, format_bytes, format_duration
from migrator.routes import Does
from migrator.state.records import Side
from migrator.transfer import lacks
from migrator.transfer.mover import OnProgress, PassResult, Progress

VOLUMES_AT_ONCE = 4
SHORT_PASS_SECONDS = 5.0
_ROUTINE = ("next pass", "catch-up")


def run_pass(
    job: AppRun,
    volume: Volume,
    towards: Side,
    label: str,
    *,
    final: bool = False,
    watch: bool = False,
) -> tuple[PassResult, float]:
    reporter, claim = job.run.reporter, volume.claim or ""
    total = job.run.sizes.get(volume.pv) or volume.bytes if label == "first copy" else None

    def show(progress: Progress) -> None:
        reporter.transfer(claim, progress.phase, progress.bytes, progress.files, total)

    if towards == "new":
        _clear_the_way(job, volume, show)
    job.cluster.before_write()
    start = time.monotonic()
    try:
        copy = replace(job.copy_towards(towards, volume), watch=watch)
        result = job.run.mover.sync(copy, final=final, on_progress=show, cancel=job.cancel)
    finally:
        reporter.transfer_ended(claim)
    seconds = round(time.monotonic() - start - result.queued_seconds, 2)
    method = "" if result.method == label else f" ({result.method})"
    is_routine = label in _ROUTINE and result.method != "first copy"
    say = reporter.detail if is_routine and seconds < SHORT_PASS_SECONDS else reporter.note
    say(
        job.app.name,
        f"{claim}: {label}, {count(result.changed, 'change')}, {format_bytes(result.bytes)}, "
        f"{format_duration(seconds)}{method}",
    )
    for warning in result.warnings:
        job.warn(f"{claim}: {warning}")
    if copy.tries or result.lacks - copy.lacks:
        _note_lacks(job, volume, towards, result)
    return result, seconds


def _note_lacks(job: AppRun, volume: Volume, towards: Side, result: PassResult) -> None:
    record = job.replacement(volume)
    for remark in lacks.remarks(result.lacks - set(record.lacks), job.run.options.accept):
        job.run.say_once(f"The {towards} storage {remark}.")
    for name in result.left_alone:
        job.run.say_once(
            f"{name} at a volume's root is taken for the filer's snapshots, and is left alone."
        )
    tried, lacking = {*record.tried, towards}, {*record.lacks, *result.lacks}
    job.update_replacement(volume, tried=sorted(tried), lacks=sorted(lacking))


def _clear_the_way(job: AppRun, volume: Volume, show: OnProgress) -> None:
    """A copy that a claim was bound to is overwritten only as the judge allows."""
    record = job.replacement(volume)
    if record.evidence:
        ruling = _ruling_on_copy(job, volume)
        if user := next((use for use in ruling.uses if not use.code), None):
            raise BlockedError(
                f"{record.folder} is not copied onto: {user.cause}.", "End that use."
            )
        concerns = ruling.weighing.concerns
        if concerns and record.folder.is_on_nfs and not job.run.destination.has_own_storage:
            _copy_and_keep(job, volume, concerns[0].cause, show)
        elif concerns and COPY_CHANGED.name not in job.run.accepted:
            raise BlockedError(
                f"A new copy of {volume.claim_ref} would erase what only {record.folder} may "
                f"have: {concerns[0].cause}.",
                "Save what you need of it, then run "
                f"`migrate apply --only {job.app.name} --accept {COPY_CHANGED.name}`.",
            )
    job.update_replacement(volume, evidence=None, seal=None)


def _ruling_on_copy(job: AppRun, volume: Volume) -> Ruling:
    folder = job.replacement(volume).folder
    ruling = judge_of(job.run).ask_about(volume.pv, folder, depth="fingerprints")
    if ruling.uses:  # The last look at the cluster may be from in mid-swap.
        return judge_of(job.run, afresh=True).ask_about(volume.pv, folder, depth="fingerprints")
    return ruling


def _copy_and_keep(job: AppRun, volume: Volume, cause: str, show: OnProgress) -> None:
    copy, kept = job.copy_towards("new", volume), replaced_files.folder_for(job, volume, "new")
    job.warn(
        f"{copy.destination} may hold what no other folder has: {cause}. What the new copy "
        f"replaces there is kept in {kept}, until `migrate finalize`."
    )
    job.cluster.before_write()
    job.run.mover.forget(copy)
    try:
        copy = replace(copy, keep_in=posixpath.basename(kept.path))
        job.run.mover.sync(copy, final=False, on_progress=show, cancel=job.cancel)
    finally:
        job.run.reporter.transfer_ended(volume.claim or "")


def seal_copies(job: AppRun) -> None:
    """So that a later change shows. Without a seal a copy only counts as needed for longer."""

    def one(volume: Volume) -> None:
        record = job.run.store.volume(volume.pv)
        if not record or record.evidence or record.seal:
            return
        try:
            seal = job.run.mover.fingerprint(record.folder, job.cancel, quick=True)
        except (ConflictError, InterruptError):
            raise
        except MigrateError as error:
            job.warn(f"No fingerprint was taken of {record.folder}. {error.message}")
        else:
            job.update_replacement(volume, seal=seal)

    each(one, job.volumes(Does.COPY_DATA), VOLUMES_AT_ONCE)


def forget_passes(job: AppRun) -> None:
    """Clears the server's state. The app is up either way, so a failure here only warns."""
    record = job.record
    used: dict[Side, bool] = {"new": record.side == "old", "old": record.sync_back_begun}
    copies = [
        job.copy_towards(side, volume)
        for volume in job.volumes(Does.HAS_COPY)
        for side in used
        if used[side] and job.run.store.volume(volume.pv)
    ]
    try:
        each(job.run.mover.forget, copies)
    except MigrateError as error:
        job.warn(f"The copy's state files stay on the server: {error.message}")


def remember(job: AppRun, volume: Volume, newest: PassResult, **changes: object) -> None:
    changes["reads_all"] = newest.last_pass == "read-all"
    changes["last_pass_seconds"] = newest.last_pass_seconds and round(newest.last_pass_seconds, 2)
    if newest.source_inode is not None:
        changes["source_inode"] = newest.source_inode
    if (size := job.run.sizes.get(volume.pv)) is not None:
        changes["bytes"] = size
    job.update_replacement(volume, **changes)
