"""Tells a pod of migrate's own that has no node yet from one that will get none."""

from contextlib import suppress

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.model.errors import MigrateError
from migrator.model.kinds import EVENT, NODE
from migrator.model.nodes import can_run
from migrator.model.objects import Obj, Ref, condition_of, dig, namespace_of, uid_of

PLACEMENT_FIX = "Pass a --toleration or a --node-selector that fits `kubectl get nodes`."
_NODE_ON_ITS_WAY = ("TriggeredScaleUp", "Nominated")


def awaits_room(cluster: Cluster, pod: Obj) -> bool:
    """Whether a preemption or a node autoscaler is at work for it."""
    events = cluster.items(EVENT, namespace_of(pod), fields=f"involvedObject.uid={uid_of(pod)}")
    return bool(dig(pod, "status", "nominatedNodeName")) or any(
        event.get("reason") in _NODE_ON_ITS_WAY for event in events
    )


def refuse_if_unplaceable(cluster: Cluster, pod: Obj) -> None:
    """A want of room may pass, so only selectors and taints count."""
    scheduled = condition_of(pod, "PodScheduled")
    if scheduled.get("reason") != "Unschedulable":
        return
    with suppress(ApiError):  # The login may not list nodes.
        fits = any(can_run(node, pod["spec"]) for node in cluster.items(NODE))
        if not (fits or awaits_room(cluster, pod)):
            raise MigrateError(
                f"{Ref.of(pod)} fits no node: {scheduled.get('message', '').rstrip('.')}.",
                PLACEMENT_FIX,
            )
