"""Finds, before the stop, an NFS client that would go on writing after it."""

from collections.abc import Sequence

from migrator.migration.context import AppMove
from migrator.migration.live import drift
from migrator.migration.live.occupancy import pods_of
from migrator.model.findings import Code, errors, waive
from migrator.model.kinds import NODE
from migrator.model.objects import dig
from migrator.model.plan import Volume
from migrator.transfer.mover import Writer

OUTSIDE_WRITER = Code(
    "outside-writer",
    "error",
    "A host that runs none of the app's pods has one of its files open for writing.",
    waivable=True,
)


def refuse_outside_writers(move: AppMove, volume: Volume, writers: Sequence[Writer]) -> None:
    if not writers:
        return
    names = _names_of_nodes(move)
    findings = [
        OUTSIDE_WRITER.at(
            volume.claim_ref,
            f"The NFS client {writer.address} ({writer.name}) has {writer.path} open for writing, "
            "and runs none of the app's pods. The app was not stopped.",
            "Stop what writes there. If that is one of the app's nodes under another address, run "
            f"`migrate plan --refresh --accept {OUTSIDE_WRITER.name}`.",
        )
        for writer in writers
        # A Linux client's name ends with its host name.
        if writer.address not in names and _short(writer.name.rpartition(" ")[2]) not in names
    ]
    drift.refuse(errors(waive(findings, move.plan.options.accept)))


def _names_of_nodes(move: AppMove) -> set[str]:
    """The addresses and short host names of those that run the app's pods."""
    snapshot, names = move.run.view().snapshot, set()
    for pod in pods_of(move):
        node_name = dig(pod, "spec", "nodeName", default="")
        names |= {_short(node_name), dig(pod, "status", "hostIP")}
        for entry in dig(snapshot.get(NODE.ref(node_name)), "status", "addresses", default=[]):
            names.add(
                entry["address"] if entry["type"].endswith("IP") else _short(entry["address"])
            )
    return names - {"", None}


def _short(host: str) -> str:
    return host.lower().partition(".")[0]
