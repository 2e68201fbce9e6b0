"""`migrate apply`."""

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
from migrator.cli.window import check_window, window_options

_REQUEST_KEYS = (
    "only",
    "exclude",
    "wave",
    "rollback_on_failure",
    "max_failures",
    "until",
    "parallel",
    "not_before",
    "deadline",
    "max_downtime",
    "skip_blocked",
    "checksum",
)


@cloup.command()
@plan_argument
@click.option("--resume", is_flag=True, help="Go on with what the last apply was asked.")
@click.option(
    "--until", type=click.Choice(["prepared", "staged"]), help="Stop there, before any downtime."
)
@click.option(
    "--parallel", type=click.IntRange(1, 64), metavar="N", help="Apps at a time. Default: 4."
)
@window_options
@click.option("--skip-blocked", is_flag=True, default=None, help="Go on without the blocked apps.")
@click.option(
    "--checksum",
    is_flag=True,
    default=None,
    help="Compare all content in the downtime, not only changes.",
)
@click.option(
    "--rollback-on-failure",
    is_flag=True,
    default=None,
    help="Roll back an app that is not Ready or fails its check, with the writes that it made.",
)
@click.option(
    "--max-failures",
    type=click.IntRange(1),
    metavar="N",
    help="Stop no further app once N have failed. Default: no limit; 1 with --rollback-on-failure.",
)
@wave_option
@app_options
@change_options
@mover_options
@common_options
def apply(common: Common, change: Change, plan_path: Path, resume: bool, **options: Any) -> None:
    """Carry the plan out: prepare, copy while apps run, then restart each on its new volumes.

    It can be stopped at any moment. The first Ctrl-C brings stopped apps back up.

    \b
    Examples:
      migrate apply --until staged
      migrate apply --not-before 02:00 --deadline 04:30 --max-downtime 2m
      migrate apply --wave first --rollback-on-failure --reason CHG-1042
      migrate apply --only shop.web
      migrate apply --resume
    """
    from migrator.cli.changing import carry_out
    from migrator.operations.apply import Apply, resumed
    from migrator.state.records import ApplyRequest

    overrides = given_values(options)
    asked = {key: overrides.pop(key) for key in _REQUEST_KEYS if key in overrides}
    if "bwlimit" in overrides:  # It stays among them, where its form is checked.
        asked["bwlimit"] = overrides["bwlimit"]
    check_window(asked.get("not_before"), asked.get("deadline"))
    carry_out(
        lambda run: (
            resumed(run, asked) if resume else Apply(run, ApplyRequest(**asked), "only" in asked)
        ),
        plan_path,
        common,
        change,
        overrides,
    )
