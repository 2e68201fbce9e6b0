"""`migrate history`."""

from pathlib import Path

import click

from migrator.cli.common import Common, common_options, plan_argument


@click.command()
@plan_argument
@common_options
def history(common: Common, plan_path: Path) -> None:
    """Show who ran what, when and why, and what it did to each app.

    \b
    Examples:
      migrate history
      migrate history -o json
    """
    from migrator.cli.history_view import show_history
    from migrator.cli.progress import ConsoleReporter
    from migrator.operations.history import read_history

    plan_id, commands = read_history(plan_path, common.access, ConsoleReporter())
    show_history(plan_id, commands, common.output, everything=common.verbose)
