"""Lets a Job mount a PV that is not NFS: through the claim that has it, or one of its own."""

from functools import cached_property
from typing import NamedTuple

from migrator.cluster.client import Cluster
from migrator.model import kinds
from migrator.model.errors import BlockedError, MigrateError
from migrator.model.folders import Folder
from migrator.model.nodes import can_mount, lasting_taints, pinned_to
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

    def reach(self, folder: Folder, own_claim: Obj, waiter: Waiter) -> VolumeAccess:
        """`own_claim` is the metadata of a claim that goes when the Job does."""
        namespace, name = folder.namespace_and_pv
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
        return VolumeAccess(claim, self._placement(pv, namespace, claim))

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

    def _placement(self, pv: Obj, namespace: str, claim: str) -> Obj:
        """A ReadWriteOnce volume that is in use can be mounted only beside its pod."""
        for pod in self._cluster.items(kinds.POD, namespace):
            node = dig(pod, "spec", "nodeName")
            mounts = (
                dig(v, "persistentVolumeClaim", "claimName")
                for v in dig(pod, "spec", "volumes", default=[])
            )
            if (
                node
                and claim in mounts
                and phase_of(pod) in ("Pending", "Running")
                and not is_scratch(pod)
            ):
                return {
                    "affinity": pinned_to(node),
                    "tolerations": dig(pod, "spec", "tolerations", default=[]),
                    "securityContext": selinux_beside(pod, claim),
                }
        nodes = self._nodes if "nodeAffinity" in pv["spec"] else []
        keys = {
            taint["key"] for node in nodes if can_mount(node, pv) for taint in lasting_taints(node)
        }
        return {"tolerations": [{"key": key, "operator": "Exists"} for key in sorted(keys)]}

    @cached_property
    def _nodes(self) -> list[Obj]:
        return (
            list(self._cluster.items(kinds.NODE)) if self._cluster.may("list", kinds.NODE) else []
        )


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
