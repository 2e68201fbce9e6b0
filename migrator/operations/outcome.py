"""What a command that changes things is about to do, and how it ended."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from migrator.engine.step import Step
from migrator.migration.context import AppMove, Run
from migrator.migration.cutover.late_writes import LateWritesFoundError
from migrator.model.errors import (
    DeadlineError,
    HeldBackError,
    InterruptError,
    MigrateError,
    RolledBackError,
)
from migrator.model.findings import Finding
from migrator.model.plan import App
from migrator.routes import Does


@dataclass
class Preview:
    """For the dry run and the question before the real one."""

    summary: list[str]
    sections: list[tuple[str, list[Step[Any]]]]
    servers: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """What the real run checks first, and a dry run cannot."""
    refusal: MigrateError | None = None
    """What would stop the real run."""


Confirm = Callable[[Preview], None]
"""Raises unless the operator agrees."""


def servers_of(run: Run, apps: list[App]) -> list[str]:
    copied = [volume for app in apps for volume in AppMove(run, app).volumes(Does.HAS_COPY)]
    copied = [volume for volume in copied if volume.export or run.reaches_old]
    return sorted(
        {
            run.mover_for(volume).describe(place.server)
            for volume in copied
            for place in (volume.location, run.plan.destination_of(volume))
        }
    )


def attempt(
    move: AppMove, work: Callable[[AppMove], None], *, records_failure: bool = True
) -> None:
    """Runs one app's work, and records why it failed."""
    try:
        work(move)
    except MigrateError as raised:
        by_limit = isinstance(raised, InterruptError) and not move.run.cancel.is_set()
        error = move.called_off if by_limit and move.called_off else raised
        orderly = isinstance(
            error, InterruptError | DeadlineError | HeldBackError | RolledBackError
        )
        move.count_failure(error)
        if isinstance(error, LateWritesFoundError):
            with suppress(MigrateError):
                move.update(error=error.message)
        elif move.record.cutover or (records_failure and not orderly):
            # If this fails too, the first failure is the one to tell.
            with suppress(MigrateError):
                move.update(state="failed", error=error.message)
        raise error from None
    finally:
        move.drop_limits()
