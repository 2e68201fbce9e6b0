"""`migrate manifests`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import cloup

from migrator.cli import plan_options
from migrator.cli.advice import DEFAULT_PLAN
from migrator.cli.common import (
    Common,
    common_options,
    given_values,
    invocation_options,
    wave_option,
)
from migrator.cli.window import check_window, window_options

if TYPE_CHECKING:
    from migrator.model.objects import Obj
    from migrator.model.options import Options
    from migrator.model.plan import Plan

_FOR_THE_JOB = ("wave", "not_before", "deadline", "max_downtime", "reason")
_PLACEHOLDER = "registry.example.com/nfs-migrator"


@cloup.command()
@click.argument(
    "plan_path", metavar="[PLAN]", type=click.Path(dir_okay=False, path_type=Path), required=False
)
@click.option("--images", is_flag=True, help="List only the images, for a mirror.")
@click.option("--rbac", is_flag=True, help="Print the roles that planning and applying need.")
@click.option("--git", is_flag=True, help="List what to add, replace, edit and remove in Git.")
@click.option("--job", is_flag=True, help="Print a Job, and its rights, that runs apply.")
@click.option(
    "--job-image",
    metavar="REF",
    envvar="MIGRATE_JOB_IMAGE",
    help="For --job: the image that you built from the Containerfile.",
)
@wave_option
@window_options
@invocation_options
@plan_options.config_option
@plan_options.destination_options
@plan_options.mover_options
@common_options
def manifests(
    common: Common,
    plan_path: Path | None,
    images: bool,
    rbac: bool,
    git: bool,
    job: bool,
    config: str | None,
    **options: Any,
) -> None:
    """Print the YAML that apply would install.

    With a destination option, or with no plan at hand, it goes by the options alone.

    \b
    Examples:
      migrate manifests
      migrate manifests --git
      migrate manifests --nfs-server 192.0.2.10 --nfs-path /export
      migrate manifests --to csi --mover job --images
      migrate manifests --rbac | kubectl apply -f -
      migrate manifests --job --job-image REF --wave first --not-before 02:00 --deadline 04:30
    """
    from migrator.cli.output import say, show_result
    from migrator.cli.retyping import words_for
    from migrator.model.config_file import read_config
    from migrator.model.options import MoverOptions, Options
    from migrator.model.plan_file import read_plan
    from migrator.operations import manifests as operation

    given = read_config(config) | given_values(options)
    given = {key: value for key, value in given.items() if key in Options.model_fields}
    shapes_install = set(given) - set(MoverOptions.model_fields)
    if plan_path and shapes_install:
        raise click.UsageError("The plan fixes the destination. Drop PLAN, or those options.")
    if job and (images or rbac or shapes_install):
        raise click.UsageError("--job goes by the plan: drop --images, --rbac and the destination.")
    if git and (job or images or rbac or shapes_install):
        raise click.UsageError(
            "--git goes by the plan: drop --job, --images, --rbac and the destination."
        )
    if not job and (stray := words_for(_FOR_THE_JOB)):
        raise click.UsageError(f"{stray[0]} is for --job.")
    if git:
        from migrator.cli.git_view import show_git_changes

        show_git_changes(plan_path or DEFAULT_PLAN, common)
        return
    has_plan = job or plan_path or (DEFAULT_PLAN.exists() and not shapes_install)
    plan = read_plan(plan_path or DEFAULT_PLAN) if has_plan and not rbac else None
    chosen = Options.checked((plan.options.model_dump(by_alias=False) if plan else {}) | given)
    if images:
        names = operation.images_of(plan, chosen)
        show_result(common.output, lambda: {"images": names}, lambda: click.echo("\n".join(names)))
        return
    if job and plan:
        _show(_job(plan, chosen, common, options), common)
        return
    if not rbac and operation.uses_placeholder(plan, chosen):
        say(
            "The server and path below are placeholders: pass --nfs-server and --nfs-path.",
            stderr=True,
        )
    _show(operation.rbac_manifests() if rbac else operation.manifests_of(plan, chosen), common)


def _job(plan: "Plan", chosen: "Options", common: Common, given: dict[str, Any]) -> "list[Obj]":
    from migrator.cli.output import say
    from migrator.cli.retyping import words_for
    from migrator.model.options import MoverOptions
    from migrator.operations.choosing import choose_apps
    from migrator.operations.in_cluster_job import job_manifests, prerequisites

    wave, webhook = given["wave"], given["notify"]
    check_window(given["not_before"], given["deadline"])
    if plan.waves and not wave:
        raise click.UsageError(f"The plan has waves. Give --wave {' or '.join(plan.waves)}.")
    apps = choose_apps(plan, wave=wave)
    for line in prerequisites(plan, chosen, apps, webhook):
        say(line, stderr=True)
    if not given["job_image"]:
        say(f"The image {_PLACEHOLDER} is a placeholder: pass --job-image.", stderr=True)
    if not given["deadline"]:
        say("Without --deadline, a pod that starts late stops apps all the same.", stderr=True)
    flags = words_for({*_FOR_THE_JOB, *MoverOptions.model_fields, "timeout"})
    flags += [] if "--mover" in flags else ["--mover", chosen.mover]
    image = given["job_image"] or _PLACEHOLDER
    return job_manifests(plan, chosen, apps, wave, image, flags, common.access.timeout, webhook)


def _show(objects: "list[Obj]", common: Common) -> None:
    from migrator.cli.output import show_result
    from migrator.model.documents import to_yaml

    show_result(
        "json" if common.output == "json" else "table",
        lambda: {"apiVersion": "v1", "kind": "List", "items": objects},
        lambda: click.echo("---\n".join(map(to_yaml, objects)), nl=False),
    )
