"""Autoscalers that would bring a stopped workload back."""

from migrator.model.kinds import HPA
from migrator.model.objects import Kind, Obj, Ref, dig, namespace_of
from migrator.model.snapshot import Snapshot

SCALED_OBJECT = Kind("keda.sh", "ScaledObject")

HOLD_AT_ZERO: Obj = {"metadata": {"annotations": {"autoscaling.keda.sh/paused-replicas": "0"}}}
"""KEDA scales up from zero by itself, unless told to hold there."""

LEAVE_ZERO_ALONE: Obj = {"spec": {"minReplicas": 1}}
"""An HPA ignores a target at zero, unless its own minimum is zero."""


class AutoscalerIndex:
    def __init__(self, snapshot: Snapshot) -> None:
        self._by_target: dict[tuple[Kind, str, str, str], list[Obj]] = {}
        from_zero = [hpa for hpa in snapshot.all(HPA) if dig(hpa, "spec", "minReplicas") == 0]
        for scaler in (*from_zero, *snapshot.all(SCALED_OBJECT)):
            target = dig(scaler, "spec", "scaleTargetRef", default={})
            kind, name = target.get("kind", "Deployment"), target.get("name", "")
            key = (Kind.of(scaler), kind, namespace_of(scaler), name)
            self._by_target.setdefault(key, []).append(scaler)

    def of(self, kind: Kind, workload: Ref) -> list[Obj]:
        return self._by_target.get(
            (kind, workload.kind.name, workload.namespace, workload.name), []
        )
