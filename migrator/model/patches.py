"""JSON merge patches, as data."""

from typing import Any

from migrator.model.objects import Obj


def inverse(patch: Obj, obj: Obj) -> Obj:
    """The patch that takes `obj`, once patched, back to what it is now."""
    return {
        key: inverse(value, obj.get(key) or {}) if isinstance(value, dict) else obj.get(key)
        for key, value in patch.items()
    }


def combine(first: Obj, second: Obj) -> Obj:
    combined = dict(first)
    for key, value in second.items():
        both_nest = isinstance(value, dict) and isinstance(first.get(key), dict)
        combined[key] = combine(first[key], value) if both_nest else value
    return combined


def is_applied(patch: Any, obj: Any) -> bool:
    if isinstance(patch, dict):
        return all(is_applied(value, (obj or {}).get(key)) for key, value in patch.items())
    return bool(patch == obj)
