"""What can speak against a folder's going."""

from typing import Literal, NamedTuple

from migrator.model.findings import Code


class Concern(NamedTuple):
    kind: Literal["mounted", "used", "data"]
    """Something mounts it or a part of it; something else needs it; it may hold unique data."""
    cause: str
    code: Code | None = None
    """The one that accepts it."""
    fix: str = ""
