"""When CloudNativePG obeys a request to hibernate."""

from migrator.model.objects import Obj, annotations_of, condition_of, dig, phase_of

HIBERNATE = {"cnpg.io/hibernation": "on"}
HANDS_OFF = {"cnpg.io/reconciliationLoop": "disabled"}
"""The operator then makes no pod and fails nothing over."""

_HEALTHY = "Cluster in healthy state"
_UNDER_WAY = ("DeletingPods", "WaitingPodsDeletion", "Hibernated")


def is_hibernating(cluster: Obj) -> bool:
    is_asked = HIBERNATE.items() <= annotations_of(cluster).items()
    return is_asked and condition_of(cluster, "cnpg.io/hibernation").get("reason") in _UNDER_WAY


def why_it_would_not_hibernate(cluster: Obj) -> str | None:
    phase = phase_of(cluster)
    if not phase or is_hibernating(cluster):
        return None
    if phase != _HEALTHY:
        return f"its phase is {phase!r}"
    # The phase stays healthy while the operator waits for a pod that has stopped being Ready.
    ready = dig(cluster, "status", "readyInstances", default=0)
    wanted = dig(cluster, "spec", "instances", default=1)
    return f"only {ready} of its {wanted} instances are Ready" if ready < wanted else None
