"""Lets a Job mount a PV that is not NFS: through the claim that has it, or one of its own."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from migrator.cluster.client import Cluster
from migrator.model import kinds
from migrator.model.errors import BlockedError, MigrateError
from migrator.model.locations import PvRoot
from migrator.model.nodes import can_mount, drawn_to, lasting_taints, pinned_to
from migrator.model.objects import (
    Kind,
    Obj,
    Ref,
    dig,
    is_terminating,
    name_of,
    namespace_of,
    phase_of,
    uid_of,
)
from migrator.model.storage import (
    claim_key_of,
    claim_ref,
    claims_of,
    class_of,
    is_for_many_nodes,
    is_for_one_pod,
    reclaim_policy_of,
)
from migrator.model.units import listed
from migrator.model.waiting import Waiter
from migrator.model.well_known import is_scratch
from migrator.transfer.mover import OutOfReachError

_SECURITY_CONSTRAINTS = Kind("security.openshift.io", "SecurityContextConstraints")
_ANY_CATEGORY = {"seLinuxOptions": {"level": "s0:c0.c1023"}, "seLinuxChangePolicy": "Recursive"}
"""Reads a disk whichever categories the runtime drew for its app."""
_MOUNTED_ONCE_A_NODE = {"iscsi", "fc", "rbd"}
"""Kubernetes' own drivers for these would leave the disk read-only for the next pod too."""


class VolumeAccess(NamedTuple):
    claim: str
    pv: Obj

    @property
    def may_be_read_only(self) -> bool:
        """The kubelet neither relabels such a mount nor applies fsGroup to it."""
        return _MOUNTED_ONCE_A_NODE.isdisjoint(self.pv["spec"])


class Volumes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def reach(self, root: PvRoot, own_claim: Obj, waiter: Waiter) -> VolumeAccess:
        """`own_claim` is the metadata of a claim that goes when the Job does."""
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
        return VolumeAccess(claim, pv)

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

    def placement(self, namespace: str, volumes: Sequence[VolumeAccess], beside: str) -> Obj:
        """The part of a pod's spec that brings it to these. `beside` is the app's claim."""
        pods = [pod for pod in self._cluster.items(kinds.POD, namespace) if is_an_apps(pod)]
        pods.sort(key=is_terminating)  # Of an app that is being rescheduled, the new pod counts.
        pvs = [volume.pv for volume in volumes]
        nodes = self._nodes if any("nodeAffinity" in pv["spec"] for pv in pvs) else []
        fitting = [node for node in nodes if all(can_mount(node, pv) for pv in pvs)]
        for claim, pv in volumes:
            if not (user := next((pod for pod in pods if claim in claims_of(pod)), None)):
                continue
            node = user["spec"]["nodeName"]
            if is_for_one_pod(pv):
                raise _out_of_reach(f"{Ref.of(pv)} is ReadWriteOncePod, and {Ref.of(user)} has it")
            if not nodes or node in map(name_of, fitting):
                return {
                    "affinity": pinned_to(node),
                    "tolerations": dig(user, "spec", "tolerations", default=[]),
                    "securityContext": selinux_beside(user, claim),
                }
            if not is_for_many_nodes(pv):
                others = listed([name_of(other) for other in pvs if other is not pv])
                raise _out_of_reach(
                    f"{Ref.of(pv)} is in use on {node}, which cannot mount {others}"
                )
        keys = {taint["key"] for node in fitting for taint in lasting_taints(node)}
        found: Obj = {"tolerations": [{"key": key, "operator": "Exists"} for key in sorted(keys)]}
        # OpenShift gives every pod of a namespace one label, and admits no other.
        if not self._cluster.serves(_SECURITY_CONSTRAINTS):
            found["securityContext"] = _ANY_CATEGORY
        if app := next((pod for pod in pods if beside in claims_of(pod)), None):
            # It is likely to come back there, and a disk need then not be moved.
            found["affinity"] = drawn_to(app["spec"]["nodeName"])
            found["tolerations"] += dig(app, "spec", "tolerations", default=[])
        return found

    @cached_property
    def _nodes(self) -> list[Obj]:
        return (
            list(self._cluster.items(kinds.NODE)) if self._cluster.may("list", kinds.NODE) else []
        )


def _out_of_reach(cause: str) -> OutOfReachError:
    return OutOfReachError(f"{cause}.", "Scale the app down for as long as this command takes.")


def is_an_apps(pod: Obj) -> bool:
    is_on_a_node = dig(pod, "spec", "nodeName") and phase_of(pod) in ("Pending", "Running")
    return bool(is_on_a_node) and not is_scratch(pod)


def selinux_beside(pod: Obj, claim: str) -> Obj:
    """A pod can read a disk only under a label that covers its app's."""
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
    return _ANY_CATEGORY
