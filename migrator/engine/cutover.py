"""Drives one app through a cutover, in either direction, and brings it up whatever fails."""

from migrator.engine.lock import LockLostError
from migrator.engine.runner import run_steps
from migrator.model.errors import MigrateError, UnreachableError, WaitTimeoutError
from migrator.steps import sequences
from migrator.steps.context import AppRun
from migrator.steps.sequences import AppSteps
from migrator.steps.swap import StrangerError


def cut_over(job: AppRun, steps: AppSteps) -> None:
    """`steps` lead up to the commit point."""
    try:
        run_steps(job, steps)
    except LockLostError:
        raise
    except Exception as error:  # A fault of our own must not leave the app down either.
        if not job.record.cutover:
            raise
        _recover(job, error)
        raise
    finish(job)


def _recover(job: AppRun, cause: Exception) -> None:
    try:
        resume_finish(job)
    except LockLostError:
        raise
    except MigrateError as second:
        first = cause.message if isinstance(cause, MigrateError) else repr(cause)
        raise MigrateError(
            f"{first} Bringing the app back up failed too: {second.message}", second.fix
        ) from cause


def resume_finish(job: AppRun, *, wait_until_ready: bool = True) -> None:
    """Ends a cutover that has stood still: forwards if it was committed, else back where it was."""
    job.see_it_through()
    guard = [sequences.LATE_WRITES_STEP] if job.cutover.committed else []
    finish(job, guard, wait_until_ready=wait_until_ready)


def finish(job: AppRun, guard: AppSteps | None = None, *, wait_until_ready: bool = True) -> None:
    job.see_it_through()
    plan, app, side = job.plan, job.app, job.landing
    try:
        run_steps(job, [*(guard or []), *sequences.bring_up_steps(plan, app, side)])
    except (LockLostError, StrangerError, UnreachableError):
        raise  # Going back would fail in the same way.
    except MigrateError as error:
        if job.cutover.committed and side == "new" and not job.cutover.started:
            _retreat(job, error)
        raise
    unready = None
    try:
        run_steps(job, [sequences.READY_STEP] if wait_until_ready else [])
    except WaitTimeoutError as error:
        unready = error
    run_steps(job, sequences.put_back_steps(plan, app, side))
    # A committed cutover stays open until the app is Ready, so that a resume waits again.
    if not (unready and job.cutover.committed):
        run_steps(job, [sequences.CLOSE_STEP])
    if unready:
        raise unready


def _retreat(job: AppRun, cause: MigrateError) -> None:
    """The swap cannot be finished. The app has not run on the new volumes: the old are whole."""
    job.warn(f"{cause.message} Going back to the old volumes.")
    job.new_writes = "refuse"
    job.fingerprints.clear()  # They are those of the old folders, and it is the new that are left.
    try:
        run_steps(job, sequences.rollback_steps(job.plan, job.app, "refuse", ends_as="failed"))
        finish(job)
    except LockLostError:
        raise
    except MigrateError as second:
        raise MigrateError(
            f"{cause.message} Going back failed too: {second.message}", second.fix
        ) from cause
