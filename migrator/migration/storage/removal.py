"""Deletes an object and waits until it is gone. Never by force."""

from collections.abc import Callable

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.model.kinds import POD, PVC
from migrator.model.objects import (
    Ref,
    controller_of,
    dig,
    is_terminating,
    owner_ref,
    phase_of,
    uid_of,
)
from migrator.model.waiting import Waiter
from migrator.transfer.job.objects import EVERYTHING
from migrator.workloads.pods import claim_names_in


def wait_until_gone(
    cluster: Cluster,
    waiter: Waiter,
    ref: Ref,
    uid: str,
    meanwhile: Callable[[], None] = lambda: None,
) -> None:
    def obstacle() -> str | None:
        live = cluster.get(ref)
        if live is None or uid_of(live) != uid:
            return None
        meanwhile()
        if is_terminating(live):
            return f"it is held by {', '.join(live['metadata'].get('finalizers') or ['its node'])}"
        return cluster.last_warning(live) or f"it is {phase_of(live)}"

    def is_still_seen() -> bool:
        seen = cluster.last_seen(PVC, ref.namespace) if ref.kind == PVC else {}
        return bool(dig(seen.get(ref.name), "metadata", "uid") == uid)

    fix = f"See `kubectl describe {ref.kubectl}`."
    waiter.until(f"{ref} to go", obstacle, fix, futile=is_still_seen)


def remove(cluster: Cluster, waiter: Waiter, ref: Ref, uid: str, *, orphan: bool = False) -> None:
    cluster.delete(ref, uid, orphan=orphan)
    wait_until_gone(cluster, waiter, ref, uid)


def set_policy_unless_gone(cluster: Cluster, pv: Ref, uid: str, policy: str) -> None:
    """For a PV that is to go: its provisioner may reclaim it at any moment."""
    try:
        cluster.patch(pv, {"spec": {"persistentVolumeReclaimPolicy": policy}}, uid=uid)
    except ApiError as error:
        if error.status != 404:
            raise


def remove_movers_on(cluster: Cluster, claim: Ref) -> None:
    """A Job that a crashed run left would keep the claim from being deleted."""
    for pod in list(cluster.items(POD, claim.namespace, labels=EVERYTHING)):
        if claim.name in claim_names_in(pod):
            if owner := controller_of(pod):
                cluster.delete(owner_ref(pod, owner), owner["uid"])
            cluster.delete(Ref.of(pod), uid_of(pod))
