"""`migrate pull`."""

from pathlib import Path

import click

from migrator.cli.common import Common, common_options, out_option


@click.command()
@click.argument(
    "plan_path", metavar="[PLAN]", type=click.Path(dir_okay=False, path_type=Path), required=False
)
@out_option
@click.option("--id", "plan_id", metavar="ID", help="Which run, where the cluster holds several.")
@common_options
def pull(common: Common, plan_path: Path | None, out: Path, plan_id: str | None) -> None:
    """Rebuild the plan and its journal from the cluster, as on another machine.

    \b
    Example:
      migrate pull && migrate apply --resume
    """
    from migrator.cli.output import say
    from migrator.cli.status_view import show_status
    from migrator.operations.pull import pull as pull_run

    plan, found = pull_run(plan_path or out, common.access, plan_id)
    say(f"Wrote plan {plan.id} to {plan_path or out}, with its journal beside it.", stderr=True)
    show_status(found, common.output, everything=common.verbose)
