"""How Rancher Fleet names the Bundle that an object comes from."""

import hashlib
import re

SET_ID = "objectset.rio.cattle.io/id"
# The bundles in other namespaces are for other clusters.
LOCAL_NAMESPACE = "fleet-local"

_PREFIX = "default-"
# An agent outside Fleet's usual namespace adds its own, as Rancher's local one does.
_SCOPE = "-cattle-fleet-local-system"
_LONGEST_ID = 63
_KEPT = 57


def is_of_a_bundle(set_id: str) -> bool:
    return set_id.startswith(_PREFIX)


def set_ids_of(bundle: str) -> list[str]:
    return [_fitted(f"{_PREFIX}{bundle}{scope}") for scope in ("", _SCOPE)]


def _fitted(whole: str) -> str:
    """Fleet's `SafeConcatName`, in internal/names/safeconcat.go."""
    if len(whole) <= _LONGEST_ID:
        return whole
    kept = whole[: _KEPT if re.fullmatch("[a-z0-9]", whole[_KEPT - 1]) else _KEPT - 1]
    return f"{kept}-{hashlib.sha256(whole.encode()).hexdigest()}"[:_LONGEST_ID]


def bundle_name_in(set_id: str) -> str:
    """For a Bundle that is not at hand. Of a very long name, the id holds only the start."""
    rest = set_id.removeprefix(_PREFIX)
    starts = (rest[:length] for length in range(len(rest) + 1))
    return next((start for start in starts if set_id in set_ids_of(start)), rest)
