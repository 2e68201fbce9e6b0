"""`migrate status`."""

from pathlib import Path

import click

from migrator.cli.common import Common, common_options_with, plan_argument, wave_option
from migrator.model.errors import MigrateError
from migrator.model.units import listed


@click.command()
@plan_argument
@click.option("--events", is_flag=True, help="Also list every step in the journal.")
@click.option(
    "--check",
    is_flag=True,
    help="Exit 1 if an app is down, has failed or runs twice, or if pods cannot be read.",
)
@wave_option
@common_options_with("prometheus")
def status(common: Common, plan_path: Path, events: bool, check: bool, wave: str | None) -> None:
    """Show where each app stands, who holds the lock, and what to run next.

    \b
    Examples:
      migrate status
      migrate status --check --wave first
      migrate status --events -o json
      migrate status -o prometheus
    """
    from migrator.cli.progress import ConsoleReporter
    from migrator.cli.status_view import show_status
    from migrator.operations.status import read_status

    found = read_status(plan_path, common.access, ConsoleReporter(), events=events, wave=wave)
    if common.output == "prometheus":
        from migrator.cli.status_metrics import as_metrics

        click.echo(as_metrics(found), nl=False)
    else:
        show_status(found, common.output, everything=common.verbose)
    faults = {"Down or failed": found.down_or_failed(), "Running twice": found.running_twice()}
    if check and (said := [f"{fault}: {listed(apps)}." for fault, apps in faults.items() if apps]):
        raise MigrateError(" ".join(said))
    if check and not found.is_live:
        raise MigrateError("The pods were not read, so it is not known whether the apps are up.")
