"""Copies an app's data while it runs."""

from migrator.migration.context import AppRun
from migrator.migration.passes import SHORT_PASS_SECONDS, VOLUMES_AT_ONCE, remember, run_pass
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.routes import Does

_MOST_PASSES = 3


def is_staged(job: AppRun) -> bool:
    """An app that goes straight on to its cutover catches up there."""
    records = (job.run.store.volume(volume.pv) for volume in job.volumes(Does.COPY_DATA))
    return job.run.request.until != "staged" and all(r and r.staged for r in records)


def remake_removed(job: AppRun) -> None:
    """The app is on its old volumes, and preflight has found their folders."""
    for volume in job.volumes(Does.COPY_DATA):
        if volume.pv in job.run.removed_copies:
            record = job.replacement(volume)
            job.warn(f"The staged copy {record.folder} was removed, so it is made again.")
            job.save_replacement(volume, record.model_copy(update={"staged": False}))
            job.run.mover.forget(job.copy_towards("new", volume))
            job.run.mover.make_folder(record.folder)
            job.run.removed_copies.discard(volume.pv)


def pre_copy(job: AppRun) -> None:
    def one(volume: Volume) -> None:
        if not job.replacement(volume).staged:
            result, seconds = run_pass(job, volume, "new", "first copy")
            # After a short copy, the cutover's catch-up does all that another pass would.
            enough = seconds < SHORT_PASS_SECONDS and job.run.request.until != "staged"
            remember(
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
            if not result.changed or seconds < SHORT_PASS_SECONDS:
                break
        remember(job, volume, result, staged=True, pass_seconds=seconds)

    each(one, job.volumes(Does.COPY_DATA), VOLUMES_AT_ONCE)
