"""What apply, rollback and finalize share: ask, work, then show where things stand."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from migrator.cli.common import Common
from migrator.cli.confirming import confirm
from migrator.cli.output import plain, say, show_findings, show_result
from migrator.cli.progress import ConsoleReporter
from migrator.cli.status_view import show_status
from migrator.migration.context import Run
from migrator.model.errors import AppsError
from migrator.operations.outcome import Confirm, Preview
from migrator.operations.session import open_run
from migrator.operations.status import Status, status_of


class Operation(Protocol):
    def dry_run(self) -> Preview: ...

    def __call__(self, confirm: Confirm) -> None: ...


def carry_out(
    operation_for: Callable[[Run], Operation],
    plan_path: Path,
    common: Common,
    overrides: dict[str, Any],
    *,
    dry_run: bool,
    yes: bool,
) -> None:
    with (
        ConsoleReporter(verbose=common.verbose) as reporter,
        open_run(plan_path, common.access, reporter, overrides, read_only=dry_run) as run,
    ):
        operation = operation_for(run)
        if dry_run:
            show_preview(operation.dry_run(), common)
            return
        try:
            operation(
                lambda preview: confirm(
                    run.cluster.identity, preview.servers, preview.summary, yes=yes
                )
            )
        except AppsError:
            show_status(_status(run), common.output, advise=False)
            raise
        show_status(_status(run), common.output)


def _status(run: Run) -> Status:
    return status_of(run.plan, run.store, cluster=run.cluster.identity)


def show_preview(preview: Preview, common: Common) -> None:
    def data() -> dict[str, Any]:
        return {
            "summary": preview.summary,
            "steps": [
                {"phase": title, "key": step.key, "description": step.description}
                for title, steps in preview.sections
                for step in steps
            ],
            "findings": [finding.model_dump() for finding in preview.findings],
            "unchecked": preview.unchecked,
        }

    def as_table() -> None:
        for title, steps in preview.sections:
            say(plain(title, "bold"))
            for number, step in enumerate(steps, start=1):
                say(f"{number:>2}. {step.description}", indent=2)
        show_findings(preview.findings, everything=common.verbose)
        for gap in preview.unchecked:
            say(plain(gap, "yellow"))
        say(*preview.summary[:1], " This was a dry run: nothing was changed.")

    show_result(common.output, data, as_table)
    if preview.refusal:
        raise preview.refusal
