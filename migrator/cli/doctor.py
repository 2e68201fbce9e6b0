"""`migrate doctor`."""

from typing import TYPE_CHECKING, Any

import click
import cloup

from migrator.cli.common import (
    Common,
    Duration,
    accept_option,
    common_options,
    dump_option,
    given_values,
)
from migrator.cli.plan_options import mover_options

if TYPE_CHECKING:
    from migrator.model.options import Options


@cloup.command()
@click.option(
    "--server",
    multiple=True,
    metavar="HOST",
    help="Say instead what still needs this NFS server. Repeat it for the server's other names.",
)
@dump_option
@click.option("--folders/--no-folders", default=True, help="Look at the exports over SSH.")
@click.option(
    "--measure-for",
    type=Duration(),
    default="20s",
    show_default=True,
    help="How long to spend on the sizes of stray folders.",
)
@accept_option
@mover_options
@common_options
def doctor(
    common: Common,
    server: tuple[str, ...],
    filename: tuple[str, ...],
    folders: bool,
    measure_for: float,
    accept: frozenset[str],
    **mover: Any,
) -> None:
    """Find why claims are Pending, and what data is at risk. Changes nothing.

    Exits 3 when it finds an error. What it may not read, it lists as not checked. With --server,
    that too gives exit 3, until it is accepted.

    \b
    Examples:
      migrate doctor
      migrate doctor --server nfs.example.com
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
    if server:
        _judge_server(
            common,
            Options.checked({"from_server": list(server)}, "--server").from_server,
            filename,
            options,
            folders,
            accept,
        )
        return
    if accept:
        raise click.UsageError("--accept is for the verdict of --server.")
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


def _judge_server(
    common: Common,
    names: list[str],
    dumps: tuple[str, ...],
    options: "Options",
    folders: bool,
    accepted: frozenset[str],
) -> None:
    from migrator.cli.doctor_view import show_server_verdict
    from migrator.cli.output import show_result
    from migrator.cli.progress import ConsoleReporter
    from migrator.model.errors import BlockedError
    from migrator.operations.doctor.server import examine_server

    with ConsoleReporter() as reporter:
        verdict = examine_server(
            names, common.access, dumps, options, reporter, accepted=accepted, folders=folders
        )
    show_result(
        common.output,
        lambda: verdict.model_dump(exclude={"findings": {"__all__": {"app"}}}),
        lambda: show_server_verdict(verdict, everything=common.verbose),
    )
    if verdict.is_needed:
        click.get_current_context().exit(BlockedError.exit_code)
