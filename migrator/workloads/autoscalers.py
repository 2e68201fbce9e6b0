"""Autoscalers that would bring a stopped workload back."""

from migrator.model.kinds import HPA
from migrator.model.objects import Kind, Obj, Ref, dig, namespace_of
from migrator.model.snapshot import Snapshot

SCALED_OBJECT = Kind("keda.sh", "ScaledObject")

HOLD_AT_ZERO: Obj = {"metadata": {"annotations": {"autoscaling.keda.sh/paused-replicas": "0"}}}
"""KEDA scales up from zero by itself, unless told to hold there."""

LEAVE_ZERO_ALONE: Obj = {"spec": {"minReplicas": 1}}
"""An HPA ignores a target at zero, unless its own minimum is zero."""


def target_of(scaler: Obj) -> tuple[str, str, str]:
    """The kind's bare name, the namespace and the name: old references give no group."""
    target = dig(scaler, "spec", "scaleTargetRef", default={})
    return target.get("kind", "Deployment"), namespace_of(scaler), target.get("name", "")


class AutoscalerIndex:
    def __init__(self, snapshot: Snapshot) -> None:
        self._by_target: dict[tuple[Kind, str, str, str], list[Obj]] = {}
        from_zero = [hpa for hpa in snapshot.all(HPA) if dig(hpa, "spec", "minReplicas") == 0]
        for scaler in (*from_zero, *snapshot.all(SCALED_OBJECT)):
            self._by_target.setdefault((Kind.of(scaler), *target_of(scaler)), []).append(scaler)

    def of(self, kind: Kind, workload: Ref) -> list[Obj]:
        return self._by_target.get(
            (kind, workload.kind.name, workload.namespace, workload.name), []
        )
