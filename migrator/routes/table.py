"""Every route. Flags, the config and the plan take their choices from here."""

from migrator.routes.route import Does, Placement, Route


def _why_not_adopt(placement: Placement) -> str | None:
    if not placement.destination_adopts:
        return f"{placement.destination} cannot take over an existing PV"
    if not placement.is_directly_under_export:
        return f"its folder is not directly under {placement.export}"
    if not placement.keeps_class:
        return "a bound claim cannot change its class"
    if not placement.keeps_mount_options:
        return "new mount options need a restart"
    if not placement.keeps_size:
        return "a new size needs a new PV"
    return _why_not_in_place(placement)


def _why_not_in_place(placement: Placement) -> str | None:
    return None if placement.keeps_all_files else "only a copy can leave paths out"


def _doubt_about_repoint(placement: Placement) -> str | None:
    if placement.destination_has_own_storage:
        return f"{placement.destination} keeps the data on storage of its own"
    if not placement.is_same_folder:
        return f"nothing shows that {placement.export} holds the same files"
    return None


TABLE = (
    # The new provisioner takes the PV over as it is.
    Route(
        name="adopt",
        does=Does.CHANGE_OWNER,
        reason=lambda _placement: "the new provisioner serves the same export: no restart, no copy",
        obstacle=_why_not_adopt,
        benefit="no restart and no copy",
    ),
    # A new PV, or an edited template, leads to files that are there already.
    Route(
        name="repoint",
        does=Does.REPOINT | Does.FIND_COPY | Does.WRITE_STATIC_PV,
        reason=lambda placement: f"same files, at {placement.folder_there}",
        obstacle=lambda placement: placement.why_no_static_pv or _why_not_in_place(placement),
        doubt=_doubt_about_repoint,
        benefit="no copy",
    ),
    # A new folder gets the data, and the old one stays as it is.
    Route(
        name="copy",
        does=Does.COPY_DATA | Does.PROVISION,
        reason=lambda _placement: "copied to a new folder; the old one stays to go back to",
    ),
    # Disposable data gets a new, empty folder.
    Route(
        name="empty",
        does=Does.START_EMPTY | Does.PROVISION,
        reason=lambda _placement: "disposable: starts empty, as the config says",
        doubt=lambda _placement: "it would leave the data behind",
        asked_by="claim-routes",
    ),
    # The folder of an `nfs` volume in a pod template is copied, and the template edited.
    Route(
        name="inline",
        does=Does.COPY_DATA | Does.EDIT_TEMPLATES,
        reason=lambda _placement: "copied, and its workloads edited",
        obstacle=lambda _placement: "it is for volumes that have no PVC",
        asked_by=None,
    ),
    # A PV that exists goes under the claim: for a twin, or for `restore`.
    Route(
        name="rebind",
        does=Does.TAKE_PV,
        reason=lambda _placement: "bound to a PV that exists",
        obstacle=lambda _placement: "it needs a PV that exists",
        asked_by=None,
    ),
)
"""The gentlest first: `--route auto` takes the first that may be chosen."""
