"""`migrate plan`."""

from pathlib import Path
from typing import Any

import click
import cloup
from click.core import ParameterSource

from migrator.cli import plan_options
from migrator.cli.advice import remember
from migrator.cli.common import Common, common_options, dump_option, given_values, out_option


@cloup.command()
@out_option
@click.option(
    "--refresh", is_flag=True, help="Plan again, keep the progress, and show what changed."
)
@click.option("--measure/--no-measure", default=True, help="Measure the folders over SSH.")
@plan_options.config_option
@dump_option
@plan_options.select_options
@plan_options.destination_options
@plan_options.twin_options
@plan_options.route_options
@plan_options.mover_options
@common_options
def plan(
    common: Common, out: Path, refresh: bool, measure: bool, config: str | None, **options: Any
) -> None:
    """Work out what would move and what would stop. Changes nothing.

    Exits 3 when a selected volume is blocked; the plan is written all the same.

    \b
    Examples:
      migrate plan
      migrate plan -n shop --route auto
      migrate plan --to csi --mover job
      migrate plan --context old --dest-context new --route repoint
      kubectl get pv,pvc,sc,pods,deploy,rs,sts -A -o json | migrate plan -f -
    """
    from migrator.cli.output import show_result
    from migrator.cli.plan_view import show_plan
    from migrator.model.config_file import read_config
    from migrator.model.errors import BlockedError
    from migrator.model.findings import errors
    from migrator.model.plan_file import with_checksums
    from migrator.operations.plan import make_plan

    context = click.get_current_context()
    configured, flags = read_config(config), given_values(options)
    configured_out = configured.pop("out", None)
    dumps = flags.pop("filename", configured.pop("filename", []))
    if configured_out and context.get_parameter_source("out") is ParameterSource.DEFAULT:
        out = Path(str(configured_out))
        remember(plan=out)
    dumps = [str(name) for name in (dumps if isinstance(dumps, list) else [dumps])]
    made = make_plan(
        out,
        flags,
        common.access,
        config=configured if config else None,
        dumps=dumps,
        refresh=refresh,
        measure_folders=measure,
    )
    show_result(
        common.output,
        lambda: with_checksums(made.plan.model_dump(mode="json")),
        lambda: show_plan(made, out, everything=common.verbose),
    )
    if errors(made.plan.findings):
        context.exit(BlockedError.exit_code)
