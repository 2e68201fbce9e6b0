"""Runs one pass of a copy, and reports and records it."""

import time
from dataclasses import replace

from migrator.migration.context import AppRun
from migrator.model.errors import MigrateError
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.units import count, format_bytes, format_duration
from migrator.routes import Does
from migrator.state.records import Side
from migrator.transfer.mover import PassResult, Progress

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
    return result, seconds


def forget_passes(job: AppRun) -> None:
    """Clears the server's state. The app is up either way, so a failure here only warns."""
    record = job.record
    used: dict[Side, bool] = {"new": record.side == "old", "old": record.sync_back_begun}
    copies = [
        job.copy_towards(side, volume)
        for volume in job.volumes(Does.COPY_DATA)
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
    job.save_replacement(volume, job.replacement(volume).model_copy(update=changes))
