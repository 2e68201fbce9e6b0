"""The passes that copy an app's data: while it runs, and the last one while it is stopped."""

import math
import time
from dataclasses import replace

from migrator.model.errors import MigrateError
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.records import Side
from migrator.model.units import count, format_bytes, format_duration
from migrator.steps.context import AppRun
from migrator.steps.outside_writers import refuse_outside_writers
from migrator.steps.stopping import wait_until_vacant
from migrator.transfer.mover import PassResult, Progress

_VOLUMES_AT_ONCE = 4
_MOST_PASSES = 3
_MOST_CATCH_UPS = 5
_SHORT_PASS_SECONDS = 5.0
_QUICK_PASS_SECONDS = 1.0


def is_staged(job: AppRun) -> bool:
    """An app that goes straight on to its cutover catches up there."""
    records = (job.run.ledger.volume(volume.pv) for volume in job.volumes("copy"))
    return job.run.request.until != "staged" and all(r and r.staged for r in records)


def pre_copy(job: AppRun) -> None:
    def one(volume: Volume) -> None:
        if not job.replacement(volume).staged:
            result, seconds = run_pass(job, volume, "new", "first copy")
            # After a short copy, the cutover's catch-up does all that another pass would.
            enough = seconds < _SHORT_PASS_SECONDS and job.run.request.until != "staged"
            _remember(
                job,
                volume,
                result,
                copy_seconds=seconds,
                throttled=bool(job.run.options.bwlimit_bytes),
                pass_seconds=None,
                staged=enough,
            )
            if enough:
                return
        for _ in range(_MOST_PASSES - 1):
            result, seconds = run_pass(job, volume, "new", "next pass")
            if not result.changed or seconds < _SHORT_PASS_SECONDS:
                break
        _remember(job, volume, result, staged=True, pass_seconds=seconds)

    each(one, job.volumes("copy"), _VOLUMES_AT_ONCE)


def catch_up(job: AppRun, towards: Side = "new", volumes: list[Volume] | None = None) -> None:
    """Starts to watch, and syncs until little is left for the last pass."""

    def one(volume: Volume) -> None:
        label, before = "catch-up" if towards == "new" else "sync-back", math.inf
        for _ in range(_MOST_CATCH_UPS):
            result, seconds = run_pass(job, volume, towards, label, watch=True)
            if result.last_pass == "watched":
                enough = seconds < _QUICK_PASS_SECONDS or seconds > 0.7 * before
            else:
                enough = before < math.inf or not result.changed or seconds < _SHORT_PASS_SECONDS
            if enough:
                break
            before = seconds
        if towards == "new":
            _remember(job, volume, result, pass_seconds=seconds)
        refuse_outside_writers(job, volume, result.writers)

    each(one, job.volumes("copy") if volumes is None else volumes, _VOLUMES_AT_ONCE)


def last_pass(job: AppRun, volumes: list[Volume], towards: Side) -> None:
    def one(volume: Volume) -> None:
        job.watched.discard(volume.pv)
        result, _ = run_pass(job, volume, towards, "last pass", final=True, watch=True)
        job.fingerprints[volume.pv] = result.fingerprint or ""
        job.copy_fingerprints[volume.pv] = result.copy_fingerprint or ""
        if result.last_pass == "watched":
            job.watched.add(volume.pv)

    # A node may send cached writes until it has unmounted, and such a pass is too slow to repeat.
    if any(job.replacement(volume).reads_all for volume in volumes):
        wait_until_vacant(job)
    each(one, volumes, 2 * _VOLUMES_AT_ONCE)


def stop_watching(job: AppRun) -> None:
    sides: tuple[Side, ...] = ("new", "old")
    for volume in job.volumes("copy"):
        for side in sides if job.run.ledger.volume(volume.pv) else ():
            job.run.mover.release(job.copy_towards(side, volume))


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

    job.cluster.before_write()
    start = time.monotonic()
    try:
        copy = replace(job.copy_towards(towards, volume), watch=watch)
        result = job.run.mover.sync(copy, final=final, on_progress=show, cancel=job.cancel)
    finally:
        reporter.transfer_ended(claim)
    seconds = round(time.monotonic() - start - result.queued_seconds, 2)
    method = "" if result.method == label else f" ({result.method})"
    job.note(
        f"{claim}: {label}, {count(result.changed, 'change')}, {format_bytes(result.bytes)}, "
        f"{format_duration(seconds)}{method}"
    )
    for warning in result.warnings:
        job.warn(f"{claim}: {warning}")
    return result, seconds


def forget_passes(job: AppRun) -> None:
    """Clears the server's state. The app is up either way, so a failure here only warns."""
    record = job.record
    used: dict[Side, bool] = {"new": record.side == "old", "old": record.sync_back_begun}
    copies = [
        job.copy_towards(side, volume)
        for volume in job.volumes("copy")
        for side in used
        if used[side] and job.run.ledger.volume(volume.pv)
    ]
    try:
        each(job.run.mover.forget, copies)
    except MigrateError as error:
        job.warn(f"The copy's bookkeeping stays on the server: {error.message}")


def _remember(job: AppRun, volume: Volume, newest: PassResult, **changes: object) -> None:
    changes["reads_all"] = newest.last_pass == "read-all"
    changes["last_pass_seconds"] = newest.last_pass_seconds and round(newest.last_pass_seconds, 2)
    if newest.source_inode is not None:
        changes["source_inode"] = newest.source_inode
    if (size := job.run.sizes.get(volume.pv)) is not None:
        changes["bytes"] = size
    job.save_replacement(volume, job.replacement(volume).model_copy(update=changes))
