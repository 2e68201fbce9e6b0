"""`migrate restore`."""

from functools import partial
from typing import Any

import click
import cloup

from migrator.cli.common import Common, common_options, given_values, yes_option
from migrator.cli.plan_options import mover_options


@cloup.command()
@click.argument("sources", metavar="FOLDER|PV...", nargs=-1, required=True)
@click.option(
    "--as", "keys", required=True, multiple=True, metavar="NS/CLAIM", help="One for each, in order."
)
@click.option("--class", "storage_class", metavar="NAME", help="For a claim that is made anew.")
@click.option("--size", metavar="SIZE", help="The same. Default: what the data needs.")
@click.option(
    "--access-mode",
    type=click.Choice(["ReadWriteOnce", "ReadWriteMany", "ReadOnlyMany", "ReadWriteOncePod"]),
    multiple=True,
    help="The same. Default: ReadWriteMany.",
)
@click.option("--accept", multiple=True, metavar="CODE", help="Waive a finding about the cutover.")
@click.option("--dry-run", is_flag=True, help="Check, and change nothing.")
@yes_option
@mover_options
@common_options
def restore(
    common: Common,
    sources: tuple[str, ...],
    keys: tuple[str, ...],
    storage_class: str | None,
    size: str | None,
    access_mode: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    **given: Any,
) -> None:
    """Put a Released PV, or an orphaned folder, under a claim.

    The files stay where they are, and the PV is Retain. A claim that exists keeps its spec: its app
    is restarted, and what the claim held stays on its old PV. It is safe to repeat.

    \b
    Examples:
      migrate restore pvc-1234 --as shop/recovered
      migrate restore nas:/k8s/shop-data-pvc-12 --as shop/data nas:/k8s/shop-db-pvc-34 --as shop/db
    """
    from migrator.cli.advice import remember
    from migrator.cli.confirming import confirm
    from migrator.cli.output import say, show_result
    from migrator.cli.progress import ConsoleReporter
    from migrator.model.errors import AppsError, UsageError
    from migrator.model.objects import name_of
    from migrator.model.options import Options
    from migrator.model.storage import claim_ref
    from migrator.operations.leftovers.restore import RESTORE_PLAN, Restorer
    from migrator.operations.leftovers.restored_claim import Shape

    if len(sources) != len(keys):
        raise UsageError(
            "Each folder or PV needs one --as.", "Write FOLDER --as NS/CLAIM for each."
        )
    Options.checked({"claim": list(keys)}, "--as NS/CLAIM")
    Options.checked({"claim-sizes": dict.fromkeys(keys if size else (), size)}, "--size")
    pairs = list(zip(sources, map(claim_ref, keys), strict=True))
    with ConsoleReporter(verbose=common.verbose) as reporter:
        options, shape = (
            Options.checked(given_values(given)),
            Shape(storage_class, size, access_mode),
        )
        restorer = Restorer(pairs, shape, options, common.access, reporter)
        try:
            restorer.run(None if dry_run else partial(confirm, yes=yes))
        except AppsError:
            remember(plan=RESTORE_PLAN)
            raise
    results = [
        {
            "claim": key,
            "pv": name_of(one.pv),
            "folder": one.folder and str(one.folder),
            "is_bound": one.is_done,
            "old_pv": one.held_pv,
        }
        for key, one in zip(keys, restorer.claims, strict=True)
    ]

    def as_text() -> None:
        for key, one in zip(keys, restorer.claims, strict=True):
            binding = f"bound to the Retain PV {name_of(one.pv)}" + f", on {one.folder}" * bool(
                one.folder
            )
            kept = f" What it held stays on the PV {one.held_pv}." * bool(one.held_pv)
            say(f"The PVC {key} {'is' if one.is_done else 'would be'} {binding}.{kept}")
        if dry_run:
            say("This was a dry run: nothing was changed.")

    show_result(common.output, lambda: results[0] | {"claims": results}, as_text)
