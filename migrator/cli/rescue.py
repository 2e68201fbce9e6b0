"""`migrate rescue`."""

from functools import partial
from pathlib import Path
from typing import Any

import click
import cloup

from migrator.cli.common import Common, common_options, given_values, yes_option
from migrator.cli.plan_options import mover_options


@cloup.command()
@click.argument("claims", nargs=-1, metavar="[NS/CLAIM]...")
@click.option(
    "--all", "everything", is_flag=True, help="Every claim that a broken NFS class holds up."
)
@click.option("-n", "--namespace", multiple=True, metavar="NAME", help="Only in this namespace.")
@click.option("--nfs-server", metavar="HOST", help="Default: that of the claim's provisioner.")
@click.option("--nfs-path", metavar="PATH", help="The export. Default: likewise.")
@click.option("--force", is_flag=True, help="Take named claims even from a healthy provisioner.")
@click.option(
    "--journal",
    type=click.Path(dir_okay=False, path_type=Path),
    default=Path("plans/rescue.db"),
    show_default=True,
    help="Where to record what was done.",
)
@click.option("--dry-run", is_flag=True, help="List what would be done and change nothing.")
@yes_option
@mover_options
@common_options
def rescue(
    common: Common,
    claims: tuple[str, ...],
    everything: bool,
    namespace: tuple[str, ...],
    force: bool,
    journal: Path,
    dry_run: bool,
    yes: bool,
    **given: Any,
) -> None:
    """Bind Pending claims now, to static PVs, with no provisioner.

    Each gets a new, empty folder and a Retain PV. The claims are not changed. It is safe to
    repeat, and a later `migrate plan` picks these volumes up.

    \b
    Examples:
      migrate rescue --all --dry-run
      migrate rescue --all -n shop --mover job
      migrate rescue shop/data --nfs-server 10.0.0.5 --nfs-path /exports/k8s
    """
    from migrator.model.errors import BlockedError, InterruptError, MigrateError, UsageError

    if bool(claims) == everything:
        raise UsageError(
            "Name the claims or pass --all, one of the two.",
            "`migrate rescue --all --dry-run` lists what it would take.",
        )
    if force and everything:
        raise UsageError("--force takes only claims that are named.", "Name them as NS/CLAIM.")

    from migrator.cli.confirming import confirm
    from migrator.cli.progress import ConsoleReporter
    from migrator.cli.rescue_view import show_rescues
    from migrator.model.options import Options
    from migrator.operations.rescue import Request, Rescuer

    options = Options.checked(given_values(given))
    with ConsoleReporter() as reporter:
        request = Request(claims, namespace, force, journal)
        rescuer = Rescuer(request, options, common.access, reporter)
        if dry_run:
            rescuer.dry_run()
        else:
            rescuer.run(partial(confirm, yes=yes))
    show_rescues(rescuer.rescues, common, dry_run=dry_run)
    undone = sum(one.outcome in ("refused", "failed") for one in rescuer.rescues)
    if rescuer.was_interrupted:
        raise InterruptError(fix="Run the same command again to finish.")
    if undone:
        failure = BlockedError if rescuer.is_blocked or dry_run else MigrateError
        unchanged = " Nothing was changed." if failure is BlockedError else ""
        raise failure(
            f"{undone:,} of the claims cannot be rescued as they are.{unchanged}",
            "Follow the fix above, then run this again.",
        )
