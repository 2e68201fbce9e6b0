"""`migrate doctor`."""

from typing import Any

import click

from migrator.cli.common import Common, Duration, common_options, dump_option, given_values
from migrator.cli.plan_options import mover_options


@click.command()
@dump_option
@click.option("--folders/--no-folders", default=True, help="Look at the exports over SSH.")
@click.option(
    "--measure-for",
    type=Duration(),
    default="20s",
    show_default=True,
    help="How long to spend on the sizes of stray folders.",
)
@mover_options
@common_options
def doctor(
    common: Common, filename: tuple[str, ...], folders: bool, measure_for: float, **mover: Any
) -> None:
    """Find why claims are Pending, and what data is at risk. Changes nothing.

    Exits 3 when it finds an error. What it may not read, it lists as not checked.

    \b
    Examples:
      migrate doctor
      migrate doctor --ssh admin@nfs.example.com --sudo
      kubectl get pv,pvc,sc,nodes,pods,deploy -A -o json | migrate doctor -f -
    """
    from migrator.cli.doctor_view import show_diagnosis
    from migrator.cli.output import show_result
    from migrator.cli.progress import ConsoleReporter
    from migrator.diagnosis.checks import diagnose
    from migrator.model.errors import BlockedError
    from migrator.model.findings import errors
    from migrator.model.options import Options
    from migrator.operations.doctor import examine

    options = Options.checked(given_values(mover))
    with ConsoleReporter() as reporter:
        case = examine(
            common.access, filename, options, reporter, folders=folders, measure_for=measure_for
        )
    findings = diagnose(case)
    show_result(
        common.output,
        lambda: {"findings": [finding.model_dump(exclude={"app"}) for finding in findings]},
        lambda: show_diagnosis(case, findings, everything=common.verbose),
    )
    if errors(findings):
        click.get_current_context().exit(BlockedError.exit_code)
