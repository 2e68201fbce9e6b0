"""What a refreshed plan has that the one before it had not, in words."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from migrator.model.plan import Plan
from migrator.model.units import listed


def changes_between(before: Plan, after: Plan) -> list[str]:
    return [
        line
        for facts_of in (_options, _volumes, _apps, _findings)
        for line in _differences(facts_of(before), facts_of(after))
    ]


def _differences(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[str]:
    for key in {**before, **after}:
        if key not in after:
            yield f"- {key}: {before[key]}"
        elif key not in before:
            yield f"+ {key}: {after[key]}"
        elif before[key] != after[key]:
            yield f"~ {key}: {before[key]} -> {after[key]}"


def _options(plan: Plan) -> dict[str, str]:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    facts: dict[str, str] = {}
    for key, value in plan.options.model_dump(mode="json", exclude_defaults=True).items():
        parts = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {}
        facts |= {f"option {name}": text(one) for name, one in (parts or {key: value}).items()}
    return facts


def _volumes(plan: Plan) -> dict[str, str]:
    return {f"volume {volume.claim or volume.pv}": volume.route for volume in plan.volumes}


def _apps(plan: Plan) -> dict[str, str]:
    return {
        f"app {app.name}": (listed(app.workloads, 12) or "no workload")
        + (" (running)" if app.estimate.restart_seconds else "")
        + (f", wave {app.wave}" if app.wave else "")
        for app in plan.apps
    }


def _findings(plan: Plan) -> dict[str, str]:
    told = (finding for finding in plan.findings if finding.severity != "info")
    return {f"finding {f.code} on {f.object}": f.severity for f in told}
