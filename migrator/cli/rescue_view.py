"""What `rescue` did, or would do, with each claim."""

from typing import Any

from migrator.cli.common import Common
from migrator.cli.output import plain, say, show_result
from migrator.diagnosis.rescue import Rescue
from migrator.model.objects import key_of, name_of
from migrator.model.units import count, listed

_HEADINGS = {
    "bound": ("Nothing to do for", ""),
    "left": ("Skipped", "yellow"),
    "to-rescue": ("Still to rescue", "bold"),
    "rescued": ("Rescued", "bold green"),
    "refused": ("Cannot rescue", "bold red"),
    "failed": ("Failed to rescue", "bold red"),
}
_CLAIMS_SHOWN = 10
_GROUPS_SHOWN = 10


def show_rescues(rescues: list[Rescue], common: Common, *, dry_run: bool) -> None:
    show_result(
        common.output,
        lambda: {"dry_run": dry_run, "claims": list(map(_data, rescues))},
        lambda: _show_table(rescues, dry_run=dry_run, everything=common.verbose),
    )


def _data(rescue: Rescue) -> dict[str, Any]:
    return {
        "claim": key_of(rescue.claim),
        "outcome": rescue.outcome,
        "pv": name_of(rescue.pv) if rescue.pv else None,
        "folder": str(rescue.folder) if rescue.folder else None,
        "reason": rescue.reason,
        "fix": rescue.fix,
    }


def _show_table(rescues: list[Rescue], *, dry_run: bool, everything: bool) -> None:
    if not rescues:
        say("No claim is Pending, so there is nothing to rescue.")
    for outcome, (heading, style) in _HEADINGS.items():
        groups: dict[tuple[str, str], list[str]] = {}
        for rescue in rescues:
            if rescue.outcome == outcome:
                folder = rescue.folder if everything or not rescue.folder else rescue.folder.root
                why = f": {rescue.reason.rstrip('.')}" if rescue.reason else f" on {folder}"
                groups.setdefault((why, rescue.fix), []).append(key_of(rescue.claim))
        title = "Would rescue" if dry_run and outcome == "to-rescue" else heading
        shown = list(groups.items())[: None if everything else _GROUPS_SHOWN]
        for (why, fix), keys in shown:
            say(plain(f"{title} {count(len(keys), 'claim')}", style), f"{why}.")
            say(listed(keys, len(keys) if everything else _CLAIMS_SHOWN), indent=2)
            if fix:
                say(plain("Fix: ", "bold"), fix, indent=2)
        if len(shown) < len(groups):
            say(f"... and {len(groups) - len(shown):,} more such; -v shows them.")
    if dry_run:
        say("This was a dry run: nothing was changed.")
    elif any(rescue.outcome == "rescued" for rescue in rescues):
        say("Their pods can start now. New claims stay Pending until the provisioner is fixed.")
        say(plain("Next: ", "bold"), "`migrate plan`, which takes these volumes along.")
