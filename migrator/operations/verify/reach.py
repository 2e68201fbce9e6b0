"""The way to the exports, without which test folders could not be removed again."""

from migrator.migration.context import AppMove, Run
from migrator.model.errors import BlockedError, MigrateError, UsageError
from migrator.model.folders import Folder
from migrator.operations.verify.bench import Bench
from migrator.routes import Does
from migrator.transfer.mover import Mover


def fall_back_on_jobs(run: Run, exports: list[Folder]) -> None:
    """A run that copies nothing needs no login, so SSH may be no more than its default."""
    options = run.options
    is_asked_for = (
        "mover" in run.overrides
        or any((options.ssh, options.dest_ssh, options.sudo, options.path_map))
        or any(AppMove(run, app).volumes(Does.HAS_COPY) for app in run.plan.apps)
    )
    if options.mover == "ssh" and not is_asked_for and (obstacle := _obstacle(run.mover, exports)):
        run.reporter.note("", f"Using Jobs in place of SSH. {obstacle.message}")
        options.mover = "job"


def require_reach(bench: Bench, exports: list[Folder]) -> None:
    if obstacle := _obstacle(bench.mover, exports):
        other = " With no shell on the server, use --mover job." * (bench.options.mover == "ssh")
        raise BlockedError(obstacle.message, obstacle.fix + other)


def _obstacle(mover: Mover, exports: list[Folder]) -> MigrateError | None:
    try:
        seen = mover.inspect(exports)
    except UsageError:
        raise
    except MigrateError as error:
        return error
    for export, facts in seen.items():
        if facts.problem or not facts.exists:
            return MigrateError(
                f"Cannot look at {export}: {facts.problem or 'it is not there'}",
                "--path-map EXPORT=DISK says where an export lies on the server's disk.",
            )
    return None
