"""`migrate rollback`."""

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
    wave_option,
)
from migrator.cli.plan_options import mover_options


@cloup.command()
@plan_argument
@click.option("--all", "every_app", is_flag=True, help="Every app of the plan.")
@click.option(
    "--sync-back", is_flag=True, help="Copy writes since the cutover into the old folders."
)
@click.option("--discard-new-writes", is_flag=True, help="Leave writes since the cutover behind.")
@click.option(
    "--parallel",
    type=click.IntRange(1, 64),
    default=4,
    metavar="N",
    help="Apps at a time. Default: 4.",
)
@wave_option
@app_options
@change_options
@mover_options
@common_options
def rollback(
    common: Common,
    change: Change,
    plan_path: Path,
    every_app: bool,
    sync_back: bool,
    discard_new_writes: bool,
    parallel: int,
    only: tuple[str, ...],
    exclude: tuple[str, ...],
    wave: str | None,
    **overrides: Any,
) -> None:
    """Return apps to their old volumes, with one more restart.

    An app that has written since its cutover stays where it is, until you say what becomes of
    those writes. The new provisioner, class and PVs are kept; `migrate abort` removes them.

    \b
    Examples:
      migrate rollback --only shop.web --sync-back
      migrate rollback --all
    """
    if (only and every_app) or not (only or every_app or wave):
        raise click.UsageError(
            "Name the apps with either --only APP or --all, or with --wave NAME."
        )
    if sync_back and discard_new_writes:
        raise click.UsageError("Choose one of --sync-back and --discard-new-writes.")
    from migrator.cli.changing import carry_out
    from migrator.migration.cutover.new_writes import NewWrites
    from migrator.operations.rollback import Rollback

    writes: NewWrites = "sync-back" if sync_back else "discard" if discard_new_writes else "refuse"
    carry_out(
        lambda run: Rollback(run, only, exclude, wave, writes, parallel),
        plan_path,
        common,
        change,
        given_values(overrides),
    )
