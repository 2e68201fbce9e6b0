"""`migrate prune`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click
import cloup

from migrator.cli.common import Common, accept_option, common_options, given_values, yes_option
from migrator.cli.plan_options import mover_options
from migrator.model.units import format_bytes

if TYPE_CHECKING:
    from migrator.operations.leftovers.prune import Pruner


@cloup.command()
@click.argument("folders", nargs=-1, metavar="[FOLDER]...")
@click.option(
    "--delete",
    is_flag=True,
    help="Remove the folders named or, with none, migrate's needless copies.",
)
@click.option("--dry-run", is_flag=True, help="List what would be removed and change nothing.")
@yes_option
@accept_option
@mover_options
@common_options
def prune(
    common: Common,
    folders: tuple[str, ...],
    delete: bool,
    dry_run: bool,
    yes: bool,
    accept: frozenset[str],
    **given: Any,
) -> None:
    """List the folders that nothing mounts; with --delete, remove them.

    Unless you name folders, it removes only copies that migrate made and that hold nothing unique.
    It removes no folder that a PV, a workload, a client or a rollback may need, and no old folder
    whose copy is missing or damaged.

    \b
    Examples:
      migrate prune
      migrate prune --delete
      migrate prune --delete nfs.example.com:/exports/k8s/archived-shop-data-pvc-1234
    """
    from migrator.cli.confirming import confirm
    from migrator.cli.progress import ConsoleReporter
    from migrator.model.errors import BlockedError
    from migrator.model.options import Options
    from migrator.operations.leftovers.prune import Pruner

    with ConsoleReporter() as reporter:
        pruner = Pruner(
            folders, accept, Options.checked(given_values(given)), common.access, reporter
        )
        pruner.run(partial(confirm, yes=yes) if delete and not dry_run else None)
    _show(pruner, common, is_by_name=bool(folders))
    if pruner.refused:
        first = pruner.refused[0]
        raise BlockedError(
            f"{first.leftover.folder} is not removed: {first.obstacle}. Nothing was changed.",
            first.advice or "Leave it out, or end that use first.",
        )


def _show(pruner: "Pruner", common: Common, *, is_by_name: bool) -> None:
    from migrator.cli.output import plain, say, show_result

    def data() -> dict[str, Any]:
        folders = [
            {
                "folder": str(entry.leftover.folder),
                "kind": entry.leftover.kind,
                "bytes": entry.leftover.bytes,
                "is_unique": entry.leftover.is_unique,
                "why": entry.leftover.why,
                "outcome": entry.fate,
                "obstacle": entry.obstacle,
            }
            for entry in pruner.entries
        ]
        return {
            "folders": folders,
            "unchecked": [f"{gap.subject}: {gap.reason}" for gap in pruner.gaps],
        }

    def as_table() -> None:
        for entry in pruner.entries:
            left = entry.leftover
            say(
                plain(f"{entry.fate:<9}", "bold"), f" {format_bytes(left.bytes):>10}  {left.folder}"
            )
            is_news = entry.obstacle and entry.obstacle not in left.why
            obstacle = f"; {entry.obstacle}" if is_news else ""
            say(f"It is {left.why}{obstacle}. {entry.advice}".rstrip(), indent=2)
        for gap in pruner.gaps:
            say(
                plain("Not checked: ", "bold"),
                f"{gap.subject}: {gap.reason.rstrip('.')}. {gap.fix}",
            )
        fates = {entry.fate for entry in pruner.entries}
        if "removable" in fates and "refused" not in fates:
            command = "Repeat this with --delete" if is_by_name else "Run `migrate prune --delete`"
            say(
                plain("Next: ", "bold"),
                f"Nothing was changed. {command} to remove what is removable.",
            )
        elif "kept" in fates:
            say(
                "What is kept goes only by name: `migrate prune --delete FOLDER`. To use one, run "
                "`migrate restore FOLDER --as NS/CLAIM`."
            )
        elif not fates:
            say("No folder is left over" + (" in what could be checked." if pruner.gaps else "."))

    show_result(common.output, data, as_table)
