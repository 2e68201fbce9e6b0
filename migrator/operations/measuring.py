"""Adds to a draft plan what the NFS servers show of its folders."""

from collections.abc import Collection
from contextlib import closing

from migrator.model.errors import MigrateError, UsageError
from migrator.model.findings import Code
from migrator.model.plan import Plan, Volume
from migrator.model.waiting import Waiter

NOT_MEASURED = Code(
    "not-measured", "warning", "A server could not be reached, so sizes are unknown."
)


def measure(plan: Plan, left_out: Collection[str], *, connect: bool) -> None:
    """Reads only. The Job mover cannot do that, so there the sizes wait for `apply`."""
    options = plan.options
    by_server: dict[str, list[Volume]] = {}
    for volume in plan.volumes:
        if volume.route == "copy" and volume.app not in left_out and connect:
            by_server.setdefault(volume.folder.server, []).append(volume)
    has_logins_to_check = options.ssh or options.dest_ssh or options.path_map
    if options.mover != "ssh" or not (by_server or has_logins_to_check):
        return
    # Loaded late: planning from a dump should not wait for the SSH library.
    from migrator.steps.source_folders import folder_findings
    from migrator.transfer.movers import open_mover

    with closing(open_mover(options, None, Waiter(), {})) as mover:
        for server, volumes in by_server.items():
            try:
                facts = mover.inspect([volume.folder for volume in volumes], measure=True)
            except UsageError:
                raise
            except MigrateError as error:
                fix = f"{error.fix} With no shell on the server, plan with --mover job."
                plan.findings.append(NOT_MEASURED.at(server, error.message, fix.strip()))
                continue
            for volume in volumes:
                volume.bytes, volume.files = facts[volume.folder].bytes, facts[volume.folder].files
            plan.findings += folder_findings(volumes, facts)
