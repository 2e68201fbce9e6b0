"""`migrate apply`."""

from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Any

import click

from migrator.cli.common import (
    Common,
    Duration,
    change_options,
    common_options,
    given_values,
    plan_argument,
)
from migrator.cli.plan_options import mover_options
from migrator.model.units import parse_duration

_REQUEST_KEYS = (
    "only",
    "exclude",
    "until",
    "parallel",
    "not_before",
    "deadline",
    "max_downtime",
    "skip_blocked",
    "checksum",
)


def parse_deadline(text: str, now: datetime) -> datetime:
    """A duration from now, the next such time of day, or a date and time. Local unless it says."""
    if text[-1:] in "hms":
        return now + timedelta(seconds=parse_duration(text))
    if ":" not in text:
        raise ValueError(text)
    if text.index(":") > 2:
        return datetime.fromisoformat(text).astimezone(UTC)
    clock = time.fromisoformat("0" * (text.index(":") == 1) + text)
    today = now.astimezone(clock.tzinfo).date()
    days = (
        datetime.combine(today + timedelta(days=ahead), clock).astimezone(UTC) for ahead in (0, 1)
    )
    return next(moment for moment in days if moment > now)


def _deadline(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> datetime | None:
    try:
        return None if text is None else parse_deadline(text, datetime.now(UTC))
    except (ValueError, OverflowError):
        raise click.BadParameter("give 45m, 04:30 or 2030-01-31T04:30") from None


@click.command()
@plan_argument
@click.option("--resume", is_flag=True, help="Go on with what the last apply was asked.")
@click.option(
    "--until", type=click.Choice(["prepared", "staged"]), help="Stop there, before any downtime."
)
@click.option(
    "--parallel", type=click.IntRange(1, 64), metavar="N", help="Apps at a time. Default: 4."
)
@click.option(
    "--not-before",
    metavar="TIME",
    callback=_deadline,
    help="Compare the copies and keep them in sync, but stop no app before then: 02:00 or 3h.",
)
@click.option(
    "--deadline",
    metavar="TIME",
    callback=_deadline,
    help="Start no cutover that cannot end by then: 04:30 or 45m.",
)
@click.option(
    "--max-downtime", type=Duration(), help="Leave or put back an app that would be down longer."
)
@click.option("--skip-blocked", is_flag=True, default=None, help="Go on without the blocked apps.")
@click.option(
    "--checksum",
    is_flag=True,
    default=None,
    help="Compare all content in the downtime, not only changes.",
)
@change_options
@mover_options
@common_options
def apply(
    common: Common, plan_path: Path, resume: bool, dry_run: bool, yes: bool, **options: Any
) -> None:
    """Carry the plan out: prepare, copy while apps run, then restart each on its new volumes.

    It can be stopped at any moment. The first Ctrl-C brings stopped apps back up.

    \b
    Examples:
      migrate apply --until staged
      migrate apply --not-before 02:00 --deadline 04:30 --max-downtime 2m
      migrate apply --only shop.web
      migrate apply --resume
    """
    from migrator.cli.changing import carry_out
    from migrator.operations.apply import Apply, resumed
    from migrator.state.records import ApplyRequest

    overrides = given_values(options)
    asked = {key: overrides.pop(key) for key in _REQUEST_KEYS if key in overrides}
    start, end = asked.get("not_before"), asked.get("deadline")
    if start and end and start >= end:
        raise click.UsageError(
            f"--not-before ({start.astimezone():%a %H:%M}) leaves no time before --deadline "
            f"({end.astimezone():%a %H:%M}). A time of day that has passed means tomorrow."
        )
    carry_out(
        lambda run: resumed(run, asked) if resume else Apply(run, ApplyRequest(**asked)),
        plan_path,
        common,
        overrides,
        dry_run=dry_run,
        yes=yes,
    )
