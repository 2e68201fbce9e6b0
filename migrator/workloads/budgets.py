"""What a PodDisruptionBudget, or its like from Kruise, covers and allows."""

import math

from migrator.model.objects import (
    Kind,
    Obj,
    Ref,
    annotations_of,
    dig,
    is_selected,
    labels_of,
    namespace_of,
)

KRUISE_BUDGET = Kind("policy.kruise.io", "PodUnavailableBudget")
"""Unlike Kubernetes' own, it is also asked when a workload is scaled down."""


def covers(budget: Obj, labels: dict[str, str]) -> bool:
    selector = dig(budget, "spec", "selector")
    if not selector:  # From policy/v1 on, an empty selector takes every pod.
        return selector is not None and budget["apiVersion"] != "policy/v1beta1"
    return is_selected(selector, labels)


def pods_to_keep(budget: Obj, expected: int) -> int:
    """How many of that many pods must stay Ready."""

    def scaled(amount: int | str) -> int:
        return math.ceil(int(amount[:-1]) * expected / 100) if isinstance(amount, str) else amount

    if (most_down := dig(budget, "spec", "maxUnavailable")) is not None:
        return max(expected - scaled(most_down), 0)
    return scaled(dig(budget, "spec", "minAvailable", default=0))


def rule_of(budget: Obj) -> str:
    rules = (f"{key}: {value}" for key, value in budget["spec"].items() if key.endswith("vailable"))
    return next(rules, "no rule")


def kruise_budget_of(pod: Obj) -> Ref | None:
    """Kruise notes on each pod the one budget that guards it."""
    notes = annotations_of(pod)
    name = notes.get("pub.kruise.io/related-pub") or notes.get("kruise.io/related-pub")
    is_exempt = notes.get("pub.kruise.io/no-protect", "").lower() in ("1", "t", "true")
    return KRUISE_BUDGET.ref(name, namespace_of(pod)) if name and not is_exempt else None


def guards_against_deletion(budget: Obj, pod: Obj) -> bool:
    """Of a Kruise budget, which by default guards against all that would take a pod down."""
    noted = annotations_of(budget).get("kruise.io/pub-protect-operations")
    operations = dig(budget, "spec", "protectOperations") or (noted or "DELETE").split(",")
    ignored = dig(budget, "spec", "ignoredPodSelector")
    return "DELETE" in operations and not (ignored and is_selected(ignored, labels_of(pod)))


def fixed_total_of(budget: Obj) -> int | None:
    """The number of pods that a Kruise budget expects, however its workloads are scaled."""
    noted = annotations_of(budget).get("pub.kruise.io/protect-total-replicas", "")
    total: int | None = dig(budget, "spec", "protectTotalReplicas")
    return int(noted) if total is None and noted.isdecimal() else total
