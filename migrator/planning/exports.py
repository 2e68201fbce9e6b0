"""Where a class makes its folders, and what becomes of them."""

from migrator.model.folders import Folder
from migrator.model.objects import Obj
from migrator.model.plan import Deletion
from migrator.model.storage import NFS_CSI_DRIVER
from migrator.planning.view import View


def parameters_of(storage_class: Obj) -> dict[str, str]:
    """With keys in lower case, as the CSI driver reads them."""
    return {key.lower(): value for key, value in (storage_class.get("parameters") or {}).items()}


def export_of_class(view: View, storage_class: Obj) -> Folder | None:
    """None where no provisioner is known to make folders on an existing export."""
    if storage_class["provisioner"] != NFS_CSI_DRIVER:
        return view.provisioners.export_of(storage_class["provisioner"])
    given = parameters_of(storage_class)
    server, share = given.get("server"), given.get("share")
    return Folder.at(server, share, share) if server and share else None


def deletion_of_class(view: View, storage_class: Obj) -> Deletion | None:
    """None where the class does not say, and the provisioner's own habit is unknown."""
    name = storage_class["provisioner"]
    if name != NFS_CSI_DRIVER:
        is_known = view.provisioners.lineage_of(name) in ("legacy", "successor")
        says = is_known or "archiveondelete" in parameters_of(storage_class)
        return view.provisioners.deletion(name, storage_class) if says else None
    outcomes: dict[str, Deletion] = {"archive": "archive", "retain": "retain"}
    return outcomes.get(parameters_of(storage_class).get("ondelete", "").lower(), "delete")
