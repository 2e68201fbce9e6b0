"""--deadline, --max-downtime and --max-failures."""

from datetime import UTC, datetime, timedelta

from migrator.migration.context import AppMove
from migrator.model.errors import DeadlineError, HeldBackError
from migrator.model.units import format_duration, listed
from migrator.planning.estimates import seconds_after_commit

_LATER = "Run `migrate apply --resume` with a later --deadline or a wider --max-downtime."


def watch_deadline(move: AppMove) -> None:
    """Work that has not reached its commit point by the deadline is called off."""
    if deadline := move.run.request.deadline:
        left = (deadline - datetime.now(UTC)).total_seconds()
        move.call_off_after(left, past_the_deadline(move.app.name))


def past_the_deadline(app: str) -> DeadlineError:
    return DeadlineError(f"The deadline came before {app} was cut over.", _LATER)


def refuse_after_failures(move: AppMove) -> None:
    """An app with an open cutover is not held back, since it is stopped already."""
    limit, failed = move.run.request.failure_limit, sorted(move.run.failed_apps.copy())
    if limit and len(failed) >= limit and not move.record.cutover:
        raise HeldBackError(f"Not stopped: {listed(failed)} failed, and --max-failures is {limit}.")


def admit_cutover(move: AppMove) -> None:
    refuse_after_failures(move)
    request = move.run.request
    if (request.deadline, request.max_downtime) == (None, None):
        return
    figures = move.estimate()
    expected = figures.downtime_seconds or 0
    needs = f"{move.app.name} would be down for about {format_duration(expected)}"
    ends = datetime.now(UTC) + timedelta(seconds=expected + figures.idle_seconds)
    if request.deadline and ends > request.deadline:
        if not expected:
            raise past_the_deadline(move.app.name)
        raise DeadlineError(f"{needs}, which is past the deadline. It was not stopped.", _LATER)
    if request.max_downtime is None:
        return
    limit = f"--max-downtime of {format_duration(request.max_downtime)}"
    if expected > request.max_downtime:
        raise DeadlineError(f"{needs}, more than the {limit}. It was not stopped.", _LATER)
    move.call_off_after(
        request.max_downtime - seconds_after_commit(figures),
        DeadlineError(
            f"The cutover of {move.app.name} was called off to keep to the {limit}.", _LATER
        ),
    )


def are_none(move: AppMove) -> bool:
    request = move.run.request
    return (request.deadline, request.max_downtime, request.failure_limit) == (None, None, None)
