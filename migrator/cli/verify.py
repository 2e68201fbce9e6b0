"""`migrate verify`."""

from functools import partial
from pathlib import Path
from typing import Any

import click
import cloup
from click.core import ParameterSource

from migrator.cli.common import (
    Common,
    accept_option,
    common_options,
    given_values,
    plan_argument,
    yes_option,
)
from migrator.cli.plan_options import mover_options


@cloup.command()
@plan_argument
@click.option(
    "--class", "classes", multiple=True, metavar="NAME", help="Test this class; needs no plan."
)
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    help="For the test claims and pods. Default: the install namespace, else default.",
)
@click.option("--quick", is_flag=True, help="Compare by size and time: read no file's content.")
@accept_option
@yes_option
@mover_options
@common_options
def verify(
    common: Common,
    plan_path: Path,
    classes: tuple[str, ...],
    namespace: str | None,
    quick: bool,
    accept: frozenset[str],
    yes: bool,
    **overrides: Any,
) -> None:
    """Check the result, test each class, then compare each copy with its old folder.

    The comparison stores a receipt for each volume. It removes the test claims and pods that it
    makes, folders included. Exits 0 only if nothing failed. If the plan copies nothing and names
    no login, and SSH fails, it reaches the folders through Jobs.

    \b
    Examples:
      migrate verify
      migrate verify --class nfs-client --mover job --yes
    """
    from migrator.cli.confirming import confirm
    from migrator.cli.output import show_result
    from migrator.cli.progress import ConsoleReporter
    from migrator.cli.verify_view import show_checks
    from migrator.model.errors import MigrateError
    from migrator.operations.verify import verify_classes, verify_plan
    from migrator.state.records import Receipt

    context = click.get_current_context()
    no_plan = classes and context.get_parameter_source("plan_path") is ParameterSource.DEFAULT
    if no_plan and (quick or accept):
        raise click.UsageError("--quick and --accept are for a plan's data. Name the plan.")
    receipts: list[Receipt] = []
    with ConsoleReporter() as reporter:
        asking = partial(confirm, yes=yes)
        given = (classes, namespace, given_values(overrides), common.access, reporter, asking)
        if no_plan:
            checks = verify_classes(*given)
        else:
            checks, receipts = verify_plan(plan_path, *given, accepted=accept, quick=quick)
    sound = all(check.outcome != "failed" for check in checks)
    show_result(
        common.output,
        lambda: {
            "passed": sound,
            "checks": [check.model_dump() for check in checks],
            "receipts": [receipt.model_dump(mode="json") for receipt in receipts],
        },
        lambda: show_checks(checks, everything=common.verbose),
    )
    if not sound:
        context.exit(MigrateError.exit_code)
