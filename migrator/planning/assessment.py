"""An app as a snapshot shows it. Planning and the cutover judge it with the same code."""

from dataclasses import dataclass

from migrator.model import kinds
from migrator.model.objects import Kind, Obj, Ref
from migrator.model.plan import REBINDING_ROUTES, Volume
from migrator.model.storage import class_of
from migrator.planning.view import View
from migrator.workloads.consumers import Workload
from migrator.workloads.holds import Holds
from migrator.workloads.pods import claim_templates_in


@dataclass
class Assessment:
    view: View
    volumes: list[Volume]
    """Those whose claims are bound anew."""
    claims: list[Obj]
    workloads: list[Workload]
    """Those that could still run."""
    spent: list[Workload]
    holds: Holds
    hooked: bool

    @property
    def pods(self) -> list[Obj]:
        return [pod for workload in (*self.workloads, *self.spent) for pod in workload.pods]

    @property
    def renames(self) -> dict[str, str]:
        return {
            v.storage_class: v.dest_class for v in self.volumes if v.dest_class != v.storage_class
        }

    @property
    def recreated(self) -> list[Ref]:
        """The StatefulSets whose claim templates name a class that is renamed."""
        return [
            workload.ref
            for workload in self.workloads
            if Kind.of(workload.obj).name == kinds.STATEFUL_SET.name
            and any(
                class_of(template) and class_of(template) in self.renames
                for template in claim_templates_in(workload.obj)
            )
        ]


def workloads_using(view: View, volumes: list[Volume], shared_claims: list[str]) -> list[Workload]:
    keys = [*(volume.claim or "" for volume in volumes), *shared_claims]
    by_claim = (workload for key in keys for workload in view.consumers.of_claim(key))
    inline = (w for v in volumes for w in view.consumers.inline.overlapping(v.folder))
    return sorted({*by_claim, *inline}, key=lambda workload: workload.ref)


def assess(view: View, volumes: list[Volume], shared_claims: list[str], hooked: bool) -> Assessment:
    rebound = [volume for volume in volumes if volume.route in REBINDING_ROUTES]
    found = workloads_using(view, rebound, shared_claims if rebound else [])
    workloads = [workload for workload in found if not workload.is_spent]
    claims = [claim for volume in rebound if (claim := view.snapshot.get(volume.claim_ref))]
    return Assessment(
        view=view,
        volumes=rebound,
        claims=claims,
        workloads=workloads,
        spent=[workload for workload in found if workload.is_spent],
        holds=view.holds.holds_for(workloads, claims),
        hooked=hooked,
    )
