"""`migrate manifests`."""

from pathlib import Path
from typing import Any

import click

from migrator.cli import plan_options
from migrator.cli.advice import DEFAULT_PLAN
from migrator.cli.common import Common, common_options, given_values


@click.command()
@click.argument(
    "plan_path", metavar="[PLAN]", type=click.Path(dir_okay=False, path_type=Path), required=False
)
@click.option("--images", is_flag=True, help="List only the images, for a mirror.")
@click.option("--rbac", is_flag=True, help="Print the roles that planning and applying need.")
@plan_options.config_option
@plan_options.destination_options
@plan_options.mover_options
@common_options
def manifests(
    common: Common,
    plan_path: Path | None,
    images: bool,
    rbac: bool,
    config: str | None,
    **options: Any,
) -> None:
    """Print the YAML that apply would install.

    With a destination option, or with no plan at hand, it goes by the options alone.

    \b
    Examples:
      migrate manifests
      migrate manifests --nfs-server 192.0.2.10 --nfs-path /export
      migrate manifests --to csi --mover job --images
      migrate manifests --rbac | kubectl apply -f -
    """
    from migrator.cli.output import say, show_result
    from migrator.model.config_file import read_config
    from migrator.model.documents import to_yaml
    from migrator.model.options import MoverOptions, Options
    from migrator.model.plan_file import read_plan
    from migrator.operations import manifests as operation

    given = read_config(config) | given_values(options)
    given = {key: value for key, value in given.items() if key in Options.model_fields}
    shapes_install = set(given) - set(MoverOptions.model_fields)
    if plan_path and shapes_install:
        raise click.UsageError("The plan fixes the destination. Drop PLAN, or those options.")
    has_plan = plan_path or (DEFAULT_PLAN.exists() and not shapes_install)
    plan = read_plan(plan_path or DEFAULT_PLAN) if has_plan and not rbac else None
    chosen = Options.checked((plan.options.model_dump(by_alias=False) if plan else {}) | given)
    if images:
        names = operation.images_of(plan, chosen)
        show_result(common.output, lambda: {"images": names}, lambda: click.echo("\n".join(names)))
        return
    if not rbac and operation.uses_placeholder(plan, chosen):
        say(
            "The server and path below are placeholders: pass --nfs-server and --nfs-path.",
            stderr=True,
        )
    objects = operation.rbac_manifests() if rbac else operation.manifests_of(plan, chosen)
    show_result(
        "json" if common.output == "json" else "table",
        lambda: {"apiVersion": "v1", "kind": "List", "items": objects},
        lambda: click.echo("---\n".join(map(to_yaml, objects)), nl=False),
    )
