"""Copies an app's data while it runs."""

from datetime import UTC, datetime

from migrator.migration.context import AppMove
from migrator.migration.passes import (
    SHORT_PASS_SECONDS,
    remember,
    run_pass,
    while_the_app_runs,
)
from migrator.model.plan import Volume
from migrator.routes import Does

_MOST_PASSES = 3


def is_staged(move: AppMove) -> bool:
    """An app that goes straight on to its cutover catches up there."""
    records = (move.run.store.volume(volume.pv) for volume in move.volumes(Does.COPY_DATA))
    return move.run.request.until != "staged" and all(r and r.staged for r in records)


def remake_removed(move: AppMove) -> None:
    """Safe, since the app is on its old volumes and preflight has found their folders."""
    for volume in move.volumes(Does.COPY_DATA):
        if volume.pv in move.measured.removed_copies:
            record = move.replacement(volume)
            move.warn(f"The staged copy {record.folder} was removed, so it is made again.")
            move.save_replacement(volume, record.model_copy(update={"staged": False}))
            move.mover(volume).forget(move.copy_towards("new", volume))
            move.mover(volume).make_folder(record.folder)


def pre_copy(move: AppMove) -> None:
    def one(volume: Volume) -> None:
        if not move.replacement(volume).staged:
            result, seconds = run_pass(move, volume, "new", "first copy")
            # After a short copy, the cutover's catch-up does all that another pass would.
            enough = seconds < SHORT_PASS_SECONDS and move.run.request.until != "staged"
            remember(
                move,
                volume,
                result,
                copy_seconds=seconds,
                copied_at=datetime.now(UTC),
                throttled=bool(move.run.options.bwlimit_bytes),
                pass_seconds=None,
                staged=enough,
            )
            if enough:
                return
        for _ in range(_MOST_PASSES - 1):
            result, seconds = run_pass(move, volume, "new", "next pass")
            if not result.changed or seconds < SHORT_PASS_SECONDS:
                break
        remember(move, volume, result, staged=True, pass_seconds=seconds)

    while_the_app_runs(move, move.volumes(Does.COPY_DATA), one)
