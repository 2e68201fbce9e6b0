"""`migrate abort`."""

from pathlib import Path
from typing import Any

import click
import cloup

from migrator.cli.common import (
    Change,
    Common,
    change_options,
    common_options,
    given_values,
    plan_argument,
)
from migrator.cli.plan_options import mover_options


@cloup.command()
@plan_argument
@click.option("--delete-copies", is_flag=True, help="Also delete the folders that migrate made.")
@change_options
@mover_options
@common_options
def abort(
    common: Common, change: Change, plan_path: Path, delete_copies: bool, **overrides: Any
) -> None:
    """Call the run off: put back policies and classes, and remove what was installed.

    No app may be on its new volumes, and none is stopped. What a PVC has come to depend on is
    kept and named.

    \b
    Examples:
      migrate abort --dry-run
      migrate abort --delete-copies --reason "the new server is too slow"
    """
    from migrator.cli.changing import carry_out
    from migrator.operations.abort import Abort

    carry_out(
        lambda run: Abort(run, delete_copies), plan_path, common, change, given_values(overrides)
    )
