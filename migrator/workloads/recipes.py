"""How each kind of workload is stopped: one function a kind."""

from collections.abc import Callable
from typing import NamedTuple

from migrator.model import kinds
from migrator.model.objects import Kind, Obj, condition_of, dig, has_condition
from migrator.model.snapshot import Snapshot
from migrator.workloads import operators, postgres
from migrator.workloads.definitions import scalable_kinds

KRUISE_STATEFUL_SET = Kind("apps.kruise.io", "StatefulSet")
KRUISE_CLONE_SET = Kind("apps.kruise.io", "CloneSet")
KRUISE_DAEMON_SET = Kind("apps.kruise.io", "DaemonSet")
SCALED_JOB = Kind("keda.sh", "ScaledJob")

# An older Job controller counts the pods that it sees, anew each time.
FIRST_MINOR_THAT_TRACKS_JOB_PODS = 26

_RETENTION = "persistentVolumeClaimRetentionPolicy"
_DEPLOYER_RUNS = ("NewReplicationControllerCreated", "ReplicationControllerUpdated")


class Recipe(NamedTuple):
    stop: Obj | None = None
    """The patch that makes its pods go."""
    pause: Obj | None = None
    """The patch that keeps it from starting new work, applied before the stop."""
    stops_children: bool = False
    """Whether the workloads that it owns must be stopped too, after it."""
    is_undone_by_owner: bool = False
    """Whether its operator puts it back, so that what the stop replaced is never stored."""
    leaves_pods: bool = False
    """Whether the stop only keeps new pods away, so that those it has must be deleted."""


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


def _scale_config(config: Obj) -> Recipe:
    # OpenShift passes the count on only while the config is neither paused nor rolling out.
    is_rolling_out = condition_of(config, "Progressing").get("reason") in _DEPLOYER_RUNS
    is_deaf = is_rolling_out or bool(dig(config, "spec", "paused"))
    return _scale_to_zero(config)._replace(stops_children=is_deaf)


def _hibernate(cluster: Obj) -> Recipe:
    # It refuses fewer than one instance, and deletes the claims of those that are scaled away.
    if postgres.why_it_would_not_hibernate(cluster):
        return Recipe(stop={"metadata": {"annotations": postgres.HANDS_OFF}}, leaves_pods=True)
    return Recipe(stop={"metadata": {"annotations": postgres.HIBERNATE}})


def _pause_kafka(_kafka: Obj) -> Recipe:
    return Recipe(pause={"metadata": {"annotations": operators.KAFKA_PAUSE}}, stops_children=True)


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
    operators.DEPLOYMENT_CONFIG: _scale_config,
    operators.POSTGRES_CLUSTER: _hibernate,
    operators.KAFKA: _pause_kafka,
    operators.KAFKA_POD_SET: _list_no_pods,
}

STOPPED_WITH: dict[Kind, Kind] = {
    kinds.CRON_JOB: kinds.JOB,
    SCALED_JOB: kinds.JOB,
    operators.DEPLOYMENT_CONFIG: kinds.REPLICATION_CONTROLLER,
    operators.POSTGRES_CLUSTER: kinds.JOB,
    operators.KAFKA: operators.KAFKA_POD_SET,
}
"""What a kind owns and is patched with it. These come and go, so no plan can name them."""


def is_finished_job(obj: Obj) -> bool:
    ended = has_condition(obj, "Complete") or has_condition(obj, "Failed")
    return Kind.of(obj) == kinds.JOB and ended


class Cookbook:
    """The recipes for one cluster: the known kinds, and its own scalable ones."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._scalable = scalable_kinds(snapshot.all(kinds.CRD))

    def knows(self, kind: Kind) -> bool:
        return kind in RECIPES or kind in self._scalable

    def recipe_for(self, obj: Obj) -> Recipe:
        kind = Kind.of(obj)
        return RECIPES[kind](obj) if kind in RECIPES else _scale_to_zero(obj, self._scalable[kind])

    def path_to_count(self, kind: Kind) -> tuple[str, ...]:
        """Empty for a kind that does not scale."""
        return ("spec", *self._scalable[kind].split(".")) if kind in self._scalable else ()
