"""The options that bound a maintenance window."""

from datetime import UTC, datetime, time, timedelta

import click

from migrator.cli.common import Duration, stacked
from migrator.model.units import parse_duration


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


window_options = stacked(
    click.option(
        "--not-before",
        metavar="TIME",
        callback=_deadline,
        help="Compare the copies and keep them in sync, but stop no app before then: 02:00 or 3h.",
    ),
    click.option(
        "--deadline",
        metavar="TIME",
        callback=_deadline,
        help="Start no cutover that cannot end by then: 04:30 or 45m.",
    ),
    click.option(
        "--max-downtime",
        type=Duration(),
        help="Leave or put back an app that would be down longer.",
    ),
)


def check_window(start: datetime | None, end: datetime | None) -> None:
    if start and end and start >= end:
        raise click.UsageError(
            f"--not-before ({start.astimezone():%a %H:%M}) leaves no time before --deadline "
            f"({end.astimezone():%a %H:%M}). A time of day that has passed means tomorrow."
        )
