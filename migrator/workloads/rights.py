"""The resources that stopping and pausing patch, as a role has to name them."""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.objects import Kind, Ref, dig
from migrator.model.snapshot import Snapshot
from migrator.workloads.autoscalers import SCALED_OBJECT
from migrator.workloads.consumers import Workload
from migrator.workloads.definitions import kind_defined_by
from migrator.workloads.holds import Holds
from migrator.workloads.managers import MANAGERS
from migrator.workloads.recipes import RECIPES, STOPPED_WITH

PATCHED = (*RECIPES, *MANAGERS, kinds.HPA, SCALED_OBJECT)
"""Every kind that has a recipe or a pause."""


def plural_of(kind: Kind) -> str:
    """Right for the kinds that migrate knows. Another's is in its CRD."""
    name = kind.name.lower()
    if name.endswith("y"):
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith(("s", "sh", "ch")) else f"{name}s"


def kinds_named(name: str) -> list[Kind]:
    """A plan names a kind without its group."""
    return [kind for kind in PATCHED if kind.name == name]


def patched_for(name: str) -> Iterator[Kind]:
    """What the stop or the pause of an object of that kind may patch."""
    for kind in kinds_named(name):
        yield from filter(None, (kind, STOPPED_WITH.get(kind)))


def further_rights(
    snapshot: Snapshot, workloads: list[Workload], holds: Holds
) -> dict[str, list[str]]:
    """The verbs, by `resource.group`, that the names of the workloads and pauses do not imply."""
    named = (*(workload.ref for workload in workloads), *holds.pauses)
    implied = {SCALED_OBJECT, *(kind for ref in named for kind in patched_for(ref.kind.name))}
    patched = {ref.kind for ref in holds.stops} - implied
    read = {
        ref.kind
        for workload in workloads
        for ref in (workload.ref, *workload.between, *map(Ref.of, workload.members))
    } - {*PATCHED, kinds.POD}
    crds = snapshot.all(kinds.CRD) if patched or read else []
    plurals = {kind_defined_by(crd): dig(crd, "spec", "names", "plural") for crd in crds}
    return {
        f"{plurals.get(kind) or plural_of(kind)}.{kind.group}".rstrip("."): (
            ["get", "list"] * (kind in read) + ["patch"] * (kind in patched)
        )
        for kind in sorted(read | patched)
    }
