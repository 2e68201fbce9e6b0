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


def deletion_of_class(view: View, storage_class: Obj) -> Deletion:
    if storage_class["provisioner"] != NFS_CSI_DRIVER:
        return view.provisioners.deletion(storage_class["provisioner"], storage_class)
    outcomes: dict[str, Deletion] = {"archive": "archive", "retain": "retain"}
    return outcomes.get(parameters_of(storage_class).get("ondelete", "").lower(), "delete")
