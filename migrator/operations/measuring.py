"""Adds to a draft plan what the NFS servers show of its folders."""

from collections.abc import Collection, Iterator
from contextlib import closing

from migrator.model.errors import MigrateError, UsageError
from migrator.model.findings import Code, Finding, for_app
from migrator.model.folders import Folder
from migrator.model.locations import Location
from migrator.model.plan import Plan, Volume
from migrator.model.units import format_bytes
from migrator.model.waiting import Waiter
from migrator.planning.claim_settings import size_findings
from migrator.routes import Does
from migrator.transfer.mover import FolderFacts, Mover, PassForecast

NOT_MEASURED = Code(
    "not-measured", "warning", "A server could not be reached, so sizes are unknown."
)
LARGE_FILES_IN_USE = Code(
    "large-files-in-use", "warning", "The last pass reads large files that are being written to."
)


def measure(plan: Plan, left_out: Collection[str], *, connect: bool) -> None:
    """Reads only. A Job cannot do that, so with no login the sizes wait for `apply`."""
    options = plan.options
    by_server: dict[str, list[Volume]] = {}
    for volume in plan.on_nfs:
        if volume.does(Does.COPY_DATA) and volume.app not in left_out and connect:
            by_server.setdefault(volume.folder.server, []).append(volume)
    has_logins_to_check = options.ssh or options.dest_ssh or options.path_map
    if not (options.mover == "ssh" or plan.tries_login) or not (by_server or has_logins_to_check):
        return
    # Loaded late: planning from a dump should not wait for the SSH library.
    from migrator.migration.preflight.source_folders import folder_findings
    from migrator.transfer.forecasts import forecast_findings
    from migrator.transfer.job.login import WHAT_A_LOGIN_SAVES
    from migrator.transfer.movers import open_mover

    over_ssh = options.model_copy(update={"mover": "ssh"})
    unasked = list(by_server) if plan.tries_login else []
    with closing(open_mover(over_ssh, None, Waiter(), {}, logins_to_try=unasked)) as mover:
        for server, volumes in by_server.items():
            try:
                facts = _facts_of(mover, volumes)
                forecasts = mover.forecast([volume.folder for volume in volumes])
            except UsageError:
                raise
            except MigrateError as error:
                fix = f"{error.fix} With no shell on the server, plan with --mover job."
                fix = WHAT_A_LOGIN_SAVES if plan.tries_login else fix.strip()
                plan.findings.append(NOT_MEASURED.at(server, error.message, fix))
                continue
            by_jobs = [volume for volume in volumes if plan.is_copied_by_jobs(volume)]
            for volume in (volume for volume in by_jobs if volume.folder in forecasts):
                forecasts[volume.folder] = _for_a_pod(plan, volume, forecasts[volume.folder])
            for volume in volumes:
                seen, forecast = facts[volume.folder], forecasts.get(volume.folder)
                volume.bytes, volume.files = seen.bytes, seen.files
                volume.busy_bytes = seen.busy_bytes or None
                volume.last_pass = forecast.kind if forecast else None
                plan.findings += for_app(
                    volume.app, [*_about_busy_files(volume), *size_findings(volume, seen.bytes)]
                )
            plan.findings += forecast_findings(forecasts)
            # Pods may see what a login does not, and preflight asks them.
            by_login = [volume for volume in volumes if not plan.is_copied_by_jobs(volume)]
            plan.findings += folder_findings(by_login, facts)


def _facts_of(mover: Mover, volumes: list[Volume]) -> dict[Location, FolderFacts]:
    alike: dict[tuple[str, ...], list[Location]] = {}
    for volume in volumes:
        alike.setdefault(tuple(volume.excludes), []).append(volume.folder)
    seen = (mover.leaving_out(paths).inspect(some, measure=True) for paths, some in alike.items())
    return {folder: facts for some in seen for folder, facts in some.items()}


def _for_a_pod(plan: Plan, volume: Volume, on_the_server: PassForecast) -> PassForecast:
    """Through a mount only a watcher tells what has changed, and a new NFS server has none."""
    is_watched = on_the_server.kind == "watched" and plan.goes_to_a_class(volume)
    return PassForecast("watched") if is_watched else PassForecast("read-all", "job")


def occupied_folders(plan: Plan, staged_pvs: Collection[str]) -> set[Folder]:
    """Of the new folders that the plan has named itself. Staging looks again, with either mover."""
    folders = [
        volume.new_folder
        for volume in plan.volumes
        if volume.new_folder and volume.does(Does.NEW_FOLDER) and volume.pv not in staged_pvs
    ]
    return {
        folder
        for folder, facts in _look_at_new(plan, folders).items()
        if facts.exists and (not facts.empty or facts.real_path != folder.path)
    }


def free_space(plan: Plan) -> dict[str, int]:
    copied = (v for v in plan.volumes if v.does(Does.COPY_DATA) and v.bytes is not None)
    exports = dict.fromkeys(map(plan.destination_of, copied))
    seen = _look_at_new(plan, [export for export in exports if isinstance(export, Folder)])
    return {str(export): f.free_bytes for export, f in seen.items() if f.free_bytes is not None}


def _look_at_new(plan: Plan, folders: list[Folder]) -> dict[Folder, FolderFacts]:
    if plan.options.mover != "ssh" or not folders:
        return {}
    from migrator.transfer.movers import open_mover

    with closing(open_mover(plan.with_own_login(plan.options), None, Waiter(), {})) as mover:
        try:
            return mover.inspect(folders)
        except UsageError:
            raise
        except MigrateError:  # Preflight says what is wrong with that login.
            return {}


def _about_busy_files(volume: Volume) -> Iterator[Finding]:
    if volume.busy_bytes and volume.last_pass != "read-all":
        yield LARGE_FILES_IN_USE.at(
            volume.claim_ref,
            f"{format_bytes(volume.busy_bytes)} of large files are in use. Each that changes is "
            "read on both sides while the app is down, unless the file system can clone it.",
            "`migrate apply --until staged` measures that; `migrate status` shows the estimate.",
        )
