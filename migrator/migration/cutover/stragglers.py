"""Finds the pods that a stop does not remove, because their app is broken."""

from migrator.migration.context import AppRun
from migrator.model.kinds import STATEFUL_SET
from migrator.model.objects import Obj, Ref, dig, is_terminating, name_of
from migrator.state.records import Hold
from migrator.workloads.consumers import controlling_owner
from migrator.workloads.pods import is_ready
from migrator.workloads.recipes import KRUISE_STATEFUL_SET


def left_by(stops: list[Hold], pods: list[Obj]) -> list[Obj]:
    """Those whose operator was only told to keep its hands off."""
    owners = {hold.ref for hold in stops if hold.leaves_pods}
    return [pod for pod in pods if controlling_owner(pod) in owners and not is_terminating(pod)]


def stalling_their_sets(job: AppRun, pods: list[Obj]) -> list[Obj]:
    """An ordered set at zero removes its last pod only if that is Ready, or all before it are."""
    by_set: dict[Ref, list[Obj]] = {}
    for pod in pods:
        if (owner := controlling_owner(pod)) and owner.kind in (STATEFUL_SET, KRUISE_STATEFUL_SET):
            by_set.setdefault(owner, []).append(pod)
    stalling = []
    for ref, its_pods in by_set.items():
        # The names differ in their ordinal alone, so this is numeric order.
        last = max(its_pods, key=lambda pod: (len(name_of(pod)), name_of(pod)))
        is_stuck = not is_ready(last) and not any(map(is_terminating, its_pods))
        if is_stuck and dig(job.cluster.get(ref), "spec", "replicas") == 0:
            stalling.append(last)
    return stalling
