"""Deletes an object and waits until it is gone. Never by force."""

from collections.abc import Callable

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.model.drivers import node_path_of
from migrator.model.kinds import PVC
from migrator.model.objects import (
    Kind,
    Obj,
    Ref,
    dig,
    is_terminating,
    phase_of,
    uid_of,
)
from migrator.model.waiting import Waiter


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


def sweep(cluster: Cluster, kind: Kind, labels: str, waiter: Waiter | None = None) -> None:
    """Deletes the scratch objects that have these labels, whichever command made them. With a
    waiter, it returns once they are gone."""
    found = list(cluster.items(kind, labels=labels))
    for obj in found:
        cluster.delete(Ref.of(obj), uid_of(obj))
    for obj in found:
        if waiter:
            wait_until_gone(cluster, waiter, Ref.of(obj), uid_of(obj))


def how_to_free(pv_name: str) -> str:
    """Deleting a Retain PV would leave its disk behind with nothing to find it by."""
    return (
        f"The unused PV {pv_name} stays, Released, with its copy. To free its storage, run "
        f"`kubectl patch pv {pv_name} -p "
        """'{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}'`."""
    )


def how_to_delete_by_hand(pv: Obj) -> str:
    path, handle = node_path_of(pv["spec"]), dig(pv, "spec", "csi", "volumeHandle")
    what = f"the folder {path} on its node" if path else f"the volume {handle or 'that it names'}"
    return f"To free its storage, remove {what}, then run `kubectl delete {Ref.of(pv).kubectl}`."
