"""Lets a Job mount a PV that is not NFS: through the claim that has it, or one of its own."""

from functools import cached_property
from typing import NamedTuple

from migrator.cluster.client import Cluster
from migrator.model import kinds
from migrator.model.errors import BlockedError, MigrateError
from migrator.model.locations import PvRoot
from migrator.model.nodes import can_mount, drawn_to, lasting_taints, pinned_to
from migrator.model.objects import (
    Obj,
    Ref,
    dig,
    is_terminating,
    name_of,
    namespace_of,
    phase_of,
    uid_of,
)
from migrator.model.storage import claim_key_of, claim_ref, class_of, reclaim_policy_of
from migrator.model.waiting import Waiter
from migrator.model.well_known import is_scratch


class VolumeAccess(NamedTuple):
    claim: str
    placement: Obj
    """The part of a pod's spec that brings it to the volume."""


class Volumes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def reach(self, root: PvRoot, own_claim: Obj, waiter: Waiter, beside: str) -> VolumeAccess:
        """`own_claim` is the metadata of a claim that goes when the Job does. `beside` is the
        app's claim."""
        namespace, name = root.namespace, root.pv
        ref = kinds.PV.ref(name)
        holder: Obj | None = None

        def is_settled() -> str | None:
            nonlocal holder
            holder = self._holder(self._cluster.require(ref))
            return (
                f"{Ref.of(holder)} is being deleted" if holder and is_terminating(holder) else None
            )

        waiter.until(f"{ref} to be free", is_settled, f"See `kubectl describe {ref.kubectl}`.")
        pv = self._cluster.require(ref)
        if holder and namespace_of(holder) != namespace:
            raise MigrateError(f"{ref} was given to {Ref.of(holder)}.", "Find out who did that.")
        claim = (
            name_of(holder) if holder else self._borrow(pv, own_claim | {"namespace": namespace})
        )
        return VolumeAccess(claim, self._placement(pv, namespace, claim, beside))

    def _holder(self, pv: Obj) -> Obj | None:
        key = claim_key_of(pv)
        claim = self._cluster.get(claim_ref(key)) if key else None
        return claim if claim and dig(claim, "spec", "volumeName") in (None, name_of(pv)) else None

    def _borrow(self, pv: Obj, metadata: Obj) -> str:
        """Afterwards the PV is Released and still names that claim, so it binds to nothing else."""
        if reclaim_policy_of(pv) != "Retain":
            raise BlockedError(
                f"{Ref.of(pv)} has no claim and is not Retain, so mounting it could erase it.",
                "Set it to Retain, then run the command again.",
            )
        names = {key: metadata[key] for key in ("namespace", "name")}
        patch = {"spec": {"claimRef": names | {"uid": None, "resourceVersion": None}}}
        self._cluster.update(
            Ref.of(pv),
            uid_of(pv),
            lambda live: patch if claim_key_of(live) == claim_key_of(pv) else None,
        )
        spec = {
            "accessModes": pv["spec"]["accessModes"],
            "resources": {"requests": pv["spec"]["capacity"]},
            "storageClassName": class_of(pv),
            "volumeName": name_of(pv),
        }
        self._cluster.create(
            {"apiVersion": "v1", "kind": kinds.PVC.name, "metadata": metadata, "spec": spec}
        )
        return str(metadata["name"])

    def _placement(self, pv: Obj, namespace: str, claim: str, beside: str) -> Obj:
        """A ReadWriteOnce volume that is in use can be mounted only beside its pod."""
        pods = [pod for pod in self._cluster.items(kinds.POD, namespace) if _is_an_apps(pod)]
        if user := next((pod for pod in pods if claim in _claims_of(pod)), None):
            return {
                "affinity": pinned_to(user["spec"]["nodeName"]),
                "tolerations": dig(user, "spec", "tolerations", default=[]),
                "securityContext": selinux_beside(user, claim),
            }
        nodes = self._nodes if "nodeAffinity" in pv["spec"] else []
        keys = {
            taint["key"] for node in nodes if can_mount(node, pv) for taint in lasting_taints(node)
        }
        tolerations = [{"key": key, "operator": "Exists"} for key in sorted(keys)]
        if app := next((pod for pod in pods if beside in _claims_of(pod)), None):
            # It is likely to come back there, and a disk need then not be moved.
            return {
                "affinity": drawn_to(app["spec"]["nodeName"]),
                "tolerations": tolerations + dig(app, "spec", "tolerations", default=[]),
            }
        return {"tolerations": tolerations}

    @cached_property
    def _nodes(self) -> list[Obj]:
        return (
            list(self._cluster.items(kinds.NODE)) if self._cluster.may("list", kinds.NODE) else []
        )


def _is_an_apps(pod: Obj) -> bool:
    is_on_a_node = dig(pod, "spec", "nodeName") and phase_of(pod) in ("Pending", "Running")
    return bool(is_on_a_node) and not is_scratch(pod)


def _claims_of(pod: Obj) -> list[str | None]:
    volumes = dig(pod, "spec", "volumes", default=[])
    return [dig(volume, "persistentVolumeClaim", "claimName") for volume in volumes]


def selinux_beside(pod: Obj, claim: str) -> Obj:
    """The runtime relabels a disk for the newest pod that mounts it, which can lock out the app."""
    spec = pod["spec"]
    names = {
        v["name"] for v in spec["volumes"] if dig(v, "persistentVolumeClaim", "claimName") == claim
    }
    users = (
        c for c in spec["containers"] if any(m["name"] in names for m in c.get("volumeMounts", []))
    )
    chosen = (dig(each, "securityContext", "seLinuxOptions") for each in (*users, spec))
    if options := next(filter(None, chosen), None):
        policy = dig(spec, "securityContext", "seLinuxChangePolicy")
        return {"seLinuxOptions": options} | ({"seLinuxChangePolicy": policy} if policy else {})
    # The runtime drew the app's categories. A label with none is open to it, whichever they are.
    return {"seLinuxOptions": {"level": "s0"}, "seLinuxChangePolicy": "Recursive"}
