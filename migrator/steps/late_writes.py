"""Notices a write to a folder that a committed cutover is about to leave."""

from migrator.model.errors import BlockedError, MigrateError, UnreachableError
from migrator.model.plan import Volume
from migrator.steps.context import AppRun
from migrator.steps.sameness import is_unchanged


class LateWritesError(MigrateError):
    """The folder that a committed cutover leaves has changed since the commit."""


class UncheckedError(LateWritesError):
    """It may have: its server does not answer, or the mover is another."""


def require_still(job: AppRun, volume: Volume) -> None:
    cutover = job.cutover
    if not (cutover.committed and (proven := cutover.fingerprints.get(volume.pv))):
        return
    left = job.copy_towards(cutover.towards, volume).source
    try:
        unchanged = is_unchanged(job.run, left, proven)
    except (UnreachableError, BlockedError) as error:
        message = f"{left} cannot be checked for late writes. {error.message}"
        raise UncheckedError(message, error.fix) from None
    if not unchanged:
        raise LateWritesError(
            f"{left} was written to after its copy was proven.",
            "Run `migrate apply --resume` to copy it again."
            if cutover.towards == "new"
            else f"Run `migrate rollback --only {job.app.name} --sync-back`.",
        )
