"""`migrate status`."""

from pathlib import Path

import click

from migrator.cli.common import Common, common_options, plan_argument


@click.command()
@plan_argument
@click.option("--events", is_flag=True, help="Also list every step in the journal.")
@common_options
def status(common: Common, plan_path: Path, events: bool) -> None:
    """Show where each app stands, who holds the lock, and what to run next.

    \b
    Examples:
      migrate status
      migrate status --events -o json
    """
    from migrator.cli.progress import ConsoleReporter
    from migrator.cli.status_view import show_status
    from migrator.operations.status import read_status

    _, found = read_status(plan_path, common.access, ConsoleReporter(), events=events)
    show_status(found, common.output, everything=common.verbose)
