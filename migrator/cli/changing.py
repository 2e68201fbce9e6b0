"""What apply, rollback, finalize and abort share: ask, work, then show where things stand."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from migrator.cli.common import Change, Common
from migrator.cli.confirming import confirm
from migrator.cli.doctor_view import show_server_verdict
from migrator.cli.output import plain, say, show_findings, show_result
from migrator.cli.progress import ConsoleReporter
from migrator.cli.retyping import command_line
from migrator.cli.status_view import show_status
from migrator.cli.streams import OutputError, stderr_in_the_background
from migrator.diagnosis.server import Verdict
from migrator.migration.context import Invocation, Run
from migrator.model.errors import AppsError
from migrator.model.well_known import JOB_VARIABLE
from migrator.operations.outcome import Confirm, Preview
from migrator.operations.session import open_run
from migrator.operations.status import status_of


class Operation(Protocol):
    def dry_run(self) -> Preview: ...

    def __call__(self, confirm: Confirm) -> None: ...


def carry_out(
    operation_for: Callable[[Run], Operation],
    plan_path: Path,
    common: Common,
    change: Change,
    overrides: dict[str, Any],
    verdicts_of: Callable[[Run], list[Verdict]] | None = None,
) -> None:
    reporter = ConsoleReporter(verbose=common.verbose)
    with open_run(plan_path, common.access, reporter, overrides, read_only=change.dry_run) as run:
        job = os.environ.get(JOB_VARIABLE)
        run.invocation = Invocation(command_line(), change.reason, change.notify, job)
        run.accepted = change.accepted
        operation = operation_for(run)
        if change.dry_run:
            with reporter:
                preview = operation.dry_run()
            show_preview(preview, common)
            return
        try:
            with stderr_in_the_background(), reporter:
                operation(
                    lambda preview: confirm(
                        run.cluster.identity, preview.servers, preview.summary, yes=change.yes
                    )
                )
        except AppsError:
            _show_outcome(run, common, advise=False)
            raise
        _show_outcome(run, common, advise=True, verdicts=verdicts_of(run) if verdicts_of else None)


def _show_outcome(
    run: Run, common: Common, *, advise: bool, verdicts: list[Verdict] | None = None
) -> None:
    status = status_of(run.plan, run.store, cluster=run.cluster.identity)
    try:
        more = (
            {} if verdicts is None else {"servers": [verdict.model_dump() for verdict in verdicts]}
        )
        show_status(status, common.output, advise=advise and not verdicts, more=more)
        for verdict in verdicts or [] if common.output == "table" else []:
            say()
            show_server_verdict(verdict, everything=common.verbose)
    except OutputError as error:  # The exit code tells of the work.
        run.reporter.warn("", error.message)


def show_preview(preview: Preview, common: Common) -> None:
    def data() -> dict[str, Any]:
        return {
            "go": preview.refusal is None,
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
        for title, steps in preview.sections if common.verbose else []:
            say(plain(title, "bold"))
            for number, step in enumerate(steps, start=1):
                say(f"{number:>2}. {step.description}", indent=2)
        show_findings(preview.findings, everything=common.verbose)
        for line in preview.summary:
            say(line)
        for gap in preview.unchecked:
            say(plain(gap, "yellow"))
        say(
            plain("No-go.", "bold red") if preview.refusal else plain("Go.", "bold green"),
            " This was a dry run: nothing was changed.",
            " -v lists the steps." * (not common.verbose and bool(preview.sections)),
        )

    show_result(common.output, data, as_table)
    if preview.refusal:
        raise preview.refusal
