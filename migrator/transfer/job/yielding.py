"""Has a mover's pod let go of a claim as soon as it could keep an app's pod from starting."""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress

from migrator.cluster.client import Cluster
from migrator.model.errors import MigrateError
from migrator.model.kinds import POD, PVC
from migrator.model.objects import (
    Obj,
    dig,
    is_terminating,
    namespace_of,
    owners_of,
    phase_of,
    uid_of,
)
from migrator.model.storage import claims_of, is_for_many_nodes, is_for_one_pod
from migrator.model.well_known import is_scratch

_LOOK_EVERY = 0.2


def yield_to_apps(cluster: Cluster, job: Obj, leave: Callable[[], object]) -> threading.Event:
    """Watches until the event is set."""
    ended, namespace = threading.Event(), namespace_of(job)

    def watch() -> None:
        claims = None
        while not ended.wait(_LOOK_EVERY):
            with suppress(MigrateError):
                claims = _exclusive_claims(cluster, job) if claims is None else claims
                if not claims:
                    return
                pods = cluster.last_seen(POD, namespace).values()
                if is_in_the_way(job, claims, pods) and not ended.is_set():
                    leave()
                    return

    threading.Thread(target=watch, daemon=True).start()
    return ended


def _exclusive_claims(cluster: Cluster, job: Obj) -> dict[str, Obj]:
    names = claims_of(job["spec"]["template"])
    found = {name: cluster.get(PVC.ref(name, namespace_of(job))) for name in names}
    return {
        name: claim
        for name, claim in found.items()
        if claim and not is_scratch(claim) and not is_for_many_nodes(claim)
    }


def is_in_the_way(job: Obj, claims: dict[str, Obj], pods: Collection[Obj]) -> bool:
    own = (pod for pod in pods if any(owner["uid"] == uid_of(job) for owner in owners_of(pod)))
    node = dig(next(own, None), "spec", "nodeName")
    waiting = (
        p for p in pods if phase_of(p) == "Pending" and not (is_scratch(p) or is_terminating(p))
    )
    return any(
        is_for_one_pod(claims[name]) or (node and dig(pod, "spec", "nodeName") not in (None, node))
        for pod in waiting
        for name in claims.keys() & claims_of(pod)
    )
