"""`migrate finalize`."""

from pathlib import Path
from typing import Any

import click
import cloup

from migrator.cli.common import (
    Change,
    Common,
    app_options,
    change_options,
    common_options,
    given_values,
    plan_argument,
)
from migrator.cli.plan_options import mover_options


@cloup.command()
@plan_argument
@click.option(
    "--delete-source-data", is_flag=True, help="Also delete the old folders of copied volumes."
)
@app_options
@change_options
@mover_options
@common_options
def finalize(
    common: Common,
    change: Change,
    plan_path: Path,
    delete_source_data: bool,
    only: tuple[str, ...],
    exclude: tuple[str, ...],
    **overrides: Any,
) -> None:
    """Give up rollback: restore reclaim policies and retire the legacy objects.

    Run it days after the window. The old folders stay unless you say otherwise, now or later.
    It ends with what still needs each server that the run has left.

    \b
    Examples:
      migrate finalize
      migrate finalize --delete-source-data --dry-run
    """
    from migrator.cli.changing import carry_out
    from migrator.operations.finalize import Finalize, verdicts_after

    carry_out(
        lambda run: Finalize(run, only, exclude, delete_source_data),
        plan_path,
        common,
        change,
        given_values(overrides),
        lambda run: verdicts_after(run, common.access),
    )
