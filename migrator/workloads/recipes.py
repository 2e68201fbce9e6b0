"""How each kind of workload is stopped: one function a kind."""

import re
from collections.abc import Callable
from typing import NamedTuple

from migrator.model import kinds
from migrator.model.objects import Kind, Obj, dig, has_condition
from migrator.model.snapshot import Snapshot
from migrator.workloads import operators

KRUISE_STATEFUL_SET = Kind("apps.kruise.io", "StatefulSet")
KRUISE_CLONE_SET = Kind("apps.kruise.io", "CloneSet")
KRUISE_DAEMON_SET = Kind("apps.kruise.io", "DaemonSet")
SCALED_JOB = Kind("keda.sh", "ScaledJob")

# An older Job controller counts the pods that it sees, anew each time.
FIRST_MINOR_THAT_TRACKS_JOB_PODS = 26

# A scale subresource may count something else, such as Prometheus's shards.
_PATH_TO_REPLICAS = re.compile(
    r"\.spec\.((?:\w+\.)*(?:replicas|\w+Replicas|replicaCount|instances|size|count))"
)
_RETENTION = "persistentVolumeClaimRetentionPolicy"


class Recipe(NamedTuple):
    stop: Obj | None = None
    """The patch that makes its pods go."""
    pause: Obj | None = None
    """The patch that keeps it from starting new work, applied before the stop."""
    stops_children: bool = False
    """Whether the workloads that it owns must be stopped too, after it."""
    is_undone_by_owner: bool = False
    """Whether its operator puts it back, so that what the stop replaced is never stored."""


def deletes_claims_when_scaled(obj: Obj) -> bool:
    return bool(dig(obj, "spec", _RETENTION, "whenScaled") == "Delete")


def _scale_to_zero(obj: Obj, field: str = "replicas") -> Recipe:
    # One patch: between two, the claims could already be gone.
    keep = {_RETENTION: {"whenScaled": "Retain"}} if deletes_claims_when_scaled(obj) else {}
    *parents, name = field.split(".")
    zero: Obj = {name: 0}
    for parent in reversed(parents):
        zero = {parent: zero}
    return Recipe(stop={"spec": zero | keep})


def _select_no_node(obj: Obj) -> Recipe:
    selector = {"nfs-migrator/stopped": "true"}
    return Recipe(stop={"spec": {"template": {"spec": {"nodeSelector": selector}}}})


def _run_no_pods(job: Obj) -> Recipe:
    # Unlike `suspend`, this works on every version and keeps the Job's start time.
    return Recipe() if is_finished_job(job) else Recipe(stop={"spec": {"parallelism": 0}})


def _suspend(cron_job: Obj) -> Recipe:
    return Recipe(pause={"spec": {"suspend": True}})


def _pause_scaled_job(scaled_job: Obj) -> Recipe:
    return Recipe(pause={"metadata": {"annotations": {"autoscaling.keda.sh/paused": "true"}}})


def _hibernate(_cluster: Obj) -> Recipe:
    # It refuses fewer than one instance, and deletes the claims of those that are scaled away.
    return Recipe(stop={"metadata": {"annotations": {"cnpg.io/hibernation": "on"}}})


def _pause_kafka(_kafka: Obj) -> Recipe:
    paused = {"metadata": {"annotations": {"strimzi.io/pause-reconciliation": "true"}}}
    return Recipe(stop=paused, stops_children=True)


def _list_no_pods(_pod_set: Obj) -> Recipe:
    return Recipe(stop={"spec": {"pods": []}}, is_undone_by_owner=True)


RECIPES: dict[Kind, Callable[[Obj], Recipe]] = {
    kinds.DEPLOYMENT: _scale_to_zero,
    kinds.STATEFUL_SET: _scale_to_zero,
    kinds.REPLICA_SET: _scale_to_zero,
    kinds.REPLICATION_CONTROLLER: _scale_to_zero,
    kinds.DAEMON_SET: _select_no_node,
    kinds.JOB: _run_no_pods,
    kinds.CRON_JOB: _suspend,
    KRUISE_STATEFUL_SET: _scale_to_zero,
    KRUISE_CLONE_SET: _scale_to_zero,
    KRUISE_DAEMON_SET: _select_no_node,
    SCALED_JOB: _pause_scaled_job,
    operators.DEPLOYMENT_CONFIG: _scale_to_zero,
    operators.POSTGRES_CLUSTER: _hibernate,
    operators.KAFKA: _pause_kafka,
    operators.KAFKA_POD_SET: _list_no_pods,
}


def is_finished_job(obj: Obj) -> bool:
    ended = has_condition(obj, "Complete") or has_condition(obj, "Failed")
    return Kind.of(obj) == kinds.JOB and ended


def scalable_kinds(crds: list[Obj]) -> dict[Kind, str]:
    """The custom kinds whose scale subresource means replicas, each with its path below `spec`."""
    fields = {}
    for crd in crds:
        for version in dig(crd, "spec", "versions", default=[]):
            path = dig(version, "subresources", "scale", "specReplicasPath", default="")
            if match := _PATH_TO_REPLICAS.fullmatch(path):
                fields[Kind(crd["spec"]["group"], crd["spec"]["names"]["kind"])] = match[1]
    fields.pop(operators.KAFKA_NODE_POOL, None)
    return fields


class Cookbook:
    """The recipes for one cluster: the known kinds, and its own scalable ones."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._scalable = scalable_kinds(snapshot.all(kinds.CRD))

    def knows(self, kind: Kind) -> bool:
        return kind in RECIPES or kind in self._scalable

    def recipe_for(self, obj: Obj) -> Recipe:
        kind = Kind.of(obj)
        return RECIPES[kind](obj) if kind in RECIPES else _scale_to_zero(obj, self._scalable[kind])
