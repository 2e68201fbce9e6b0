"""`repoint`: a new PV, or an edited template, leads to files that are there already."""

from migrator.routes.route import Does, Placement, Route


def _doubt(placement: Placement) -> str | None:
    if placement.destination_has_own_storage:
        return f"{placement.destination} keeps the data on storage of its own"
    if not placement.is_same_folder:
        return f"nothing shows that {placement.export} holds the same files"
    return None


ROUTE = Route(
    name="repoint",
    does=Does.REPOINT | Does.FIND_COPY | Does.WRITE_STATIC_PV,
    reason=lambda placement: f"same files, at {placement.folder_there}",
    obstacle=lambda placement: placement.why_no_static_pv,
    doubt=_doubt,
    benefit="no copy",
)
