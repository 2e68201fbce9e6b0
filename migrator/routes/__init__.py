"""The ways that a volume can move. `table.py` declares them, and `route.py` what they answer."""

from migrator.routes.route import Does, Placement, Route
from migrator.routes.table import TABLE

ROUTES = {route.name: route for route in TABLE}
DEFAULT = ROUTES["copy"]

NAMES = tuple(dict.fromkeys([DEFAULT.name, *ROUTES]))
FLAG_CHOICES = (*(name for name in NAMES if ROUTES[name].asked_by == "--route"), "auto")
CLAIM_CHOICES = (
    *FLAG_CHOICES,
    "skip",
    *(name for name in NAMES if ROUTES[name].asked_by == "claim-routes"),
)

__all__ = ["DEFAULT", "ROUTES", "Does", "Placement", "Route", "route_does"]


def route_does(name: str, what: Does) -> bool:
    """Any of it. A volume that is skipped or blocked does nothing."""
    return name in ROUTES and bool(ROUTES[name].does & what)
