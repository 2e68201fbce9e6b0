"""`adopt`: the new provisioner takes the PV over as it is."""

from migrator.routes.route import Does, Placement, Route


def _obstacle(placement: Placement) -> str | None:
    if not placement.destination_adopts:
        return f"{placement.destination} cannot take over an existing PV"
    if not placement.is_directly_under_export:
        return f"its folder is not directly under {placement.export}"
    if not placement.keeps_class:
        return "a bound claim cannot change its class"
    if not placement.keeps_mount_options:
        return "new mount options need a restart"
    return None


ROUTE = Route(
    name="adopt",
    does=Does.CHANGE_OWNER,
    reason=lambda _placement: "the new provisioner serves the same export: no restart, no copy",
    obstacle=_obstacle,
    benefit="no restart and no copy",
)
