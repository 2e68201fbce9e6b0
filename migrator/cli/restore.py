"""`migrate restore`."""

from functools import partial
from typing import Any

import click

from migrator.cli.common import Common, common_options, given_values, yes_option
from migrator.cli.plan_options import mover_options


@click.command()
@click.argument("source", metavar="FOLDER|PV")
@click.option("--as", "key", required=True, metavar="NS/CLAIM", help="The claim to create.")
@click.option("--dry-run", is_flag=True, help="Check, and change nothing.")
@yes_option
@mover_options
@common_options
def restore(common: Common, source: str, key: str, dry_run: bool, yes: bool, **given: Any) -> None:
    """Make a claim of a Released PV, or of an archived or orphaned folder.

    The files stay where they are, and the PV is Retain. It is safe to repeat.

    \b
    Examples:
      migrate restore pvc-1234 --as shop/recovered
      migrate restore nfs.example.com:/exports/k8s/archived-shop-data-pvc-1234 --as shop/recovered
    """
    from migrator.cli.confirming import confirm
    from migrator.cli.output import say, show_result
    from migrator.cli.progress import ConsoleReporter
    from migrator.model.objects import name_of
    from migrator.model.options import Options
    from migrator.model.storage import claim_ref
    from migrator.operations.leftovers.restore import Restorer

    Options.checked({"claim": key}, "--as NS/CLAIM")
    with ConsoleReporter() as reporter:
        options = Options.checked(given_values(given))
        restorer = Restorer(source, claim_ref(key), options, common.access, reporter)
        restorer.run(None if dry_run else partial(confirm, yes=yes))
    pv, folder = name_of(restorer.pv), restorer.folder and str(restorer.folder)
    binding = f"bound to the Retain PV {pv}" + (f", on {folder}" if folder else "")
    show_result(
        common.output,
        lambda: {"claim": key, "pv": pv, "folder": folder, "is_bound": restorer.is_done},
        lambda: say(
            f"The PVC {key} is {binding}. Mount it in a pod to read its files."
            if restorer.is_done
            else f"The PVC {key} would be {binding}. This was a dry run: nothing was changed."
        ),
    )
