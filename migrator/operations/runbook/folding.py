"""Keeps the runbook of a large cluster short enough to be read."""

from collections import Counter
from heapq import nlargest

from migrator.model.findings import Finding
from migrator.model.folding import is_long
from migrator.model.plan import App, Plan
from migrator.operations.status import AppStatus

_FEW = 10


def is_large(plan: Plan) -> bool:
    return is_long(plan.apps)


def is_interrupted(plan: Plan, app: App, statuses: dict[str, AppStatus]) -> bool:
    return plan.restarts(app) and statuses[app.name].estimated_downtime_seconds != 0


def longest_down(plan: Plan, statuses: dict[str, AppStatus]) -> list[App]:
    def seconds(app: App) -> float:
        return statuses[app.name].estimated_downtime_seconds or 0

    return nlargest(
        _FEW, (app for app in plan.apps if is_interrupted(plan, app, statuses)), key=seconds
    )


def few_of_each(findings: list[Finding]) -> tuple[list[Finding], dict[str, int]]:
    """The first of each code, and by code how many more there are."""
    seen: Counter[str] = Counter()
    shown = []
    for finding in findings:
        seen[finding.code] += 1
        if seen[finding.code] <= _FEW:
            shown.append(finding)
    return shown, {code: number - _FEW for code, number in seen.items() if number > _FEW}
