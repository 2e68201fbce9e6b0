"""Tells whether a plan was edited by hand. Layout, quoting and comments do not count."""

import hashlib
import json
from typing import Any, Literal, NamedTuple

from migrator.model.plan import Plan


class Edit(NamedTuple):
    part: Literal["options", "result"]
    """A refresh plans again with edited options. An edit of the rest cannot be honoured."""
    evidence: str


def checksums_of(plan: Plan) -> dict[str, str]:
    """Defaults are left out, so that a new optional field changes no earlier plan's checksum."""
    result = plan.model_dump(mode="json", exclude_defaults=True) | {"format": plan.format}
    return {"options": _checksum(result.pop("options")), "result": _checksum(result)}


def _checksum(value: Any) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def find_edit(plan: Plan, checksums: Any) -> Edit | None:
    """`checksums` are the file's. If both parts were edited, the result is the one reported."""
    if not isinstance(checksums, dict):
        return Edit("result", "its `checksums:` are missing")
    found = checksums_of(plan)
    if any(len(str(checksums.get(part))) != len(found[part]) for part in found):
        return Edit("result", "its `checksums:` are cut short")
    if checksums.get("result") != found["result"]:
        return Edit("result", "something outside `options:` no longer matches its checksum")
    if checksums.get("options") != found["options"]:
        return Edit("options", "`options:` changed, and the rest was planned with the earlier ones")
    return None
