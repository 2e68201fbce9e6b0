"""The ways that a volume can move: one module each, answering the same questions."""

from migrator.routes import adopt, copy, empty, inline, repoint
from migrator.routes.route import Does, Placement, Route

ROUTES: dict[str, Route] = {
    route.name: route
    for route in (adopt.ROUTE, repoint.ROUTE, copy.ROUTE, empty.ROUTE, inline.ROUTE)
}
"""The gentlest first: `--route auto` takes the first that may be chosen."""

DEFAULT = copy.ROUTE

__all__ = ["DEFAULT", "ROUTES", "Does", "Placement", "Route", "route_does"]


def route_does(name: str, what: Does) -> bool:
    """Any of it. A volume that is skipped or blocked does nothing."""
    return name in ROUTES and bool(ROUTES[name].does & what)
