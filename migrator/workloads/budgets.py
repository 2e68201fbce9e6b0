"""What a PodDisruptionBudget covers and allows."""

import math

from migrator.model.objects import Obj, dig, is_selected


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
