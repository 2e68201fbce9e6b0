"""Where a class makes its folders, and what becomes of them."""

from typing import NamedTuple

from migrator.model.folders import Folder
from migrator.model.objects import Obj, name_of
from migrator.model.plan import Deletion
from migrator.model.storage import NFS_CSI_DRIVER, export_in
from migrator.planning.view import View
from migrator.provisioners.legacy import origin_of


class ExportEvidence(NamedTuple):
    """The exports that hold a class's volumes, and those that its provisioner serves."""

    of_volumes: list[Folder]
    of_provisioner: list[Folder]

    @property
    def candidates(self) -> list[Folder]:
        """A class follows its volumes. The provisioner only decides between theirs."""
        if len(self.of_provisioner) == 1 and self.of_provisioner[0] in self.of_volumes:
            return self.of_provisioner
        return self.of_volumes or self.of_provisioner


def export_evidence(view: View, storage_class: Obj) -> ExportEvidence:
    name = storage_class["provisioner"]
    pvs = [pv for pv in view.pvs_by_class.get(name_of(storage_class), []) if origin_of(pv) == name]
    folders = map(view.provisioners.locate, list(filter(view.claim_bound_to, pvs)) or pvs)
    roots = sorted({folder.root for folder in folders if folder})
    return ExportEvidence(roots, view.provisioners.exports_of(name))


def parameters_of(storage_class: Obj) -> dict[str, str]:
    """With keys in lower case, as the CSI driver reads them."""
    return {key.lower(): value for key, value in (storage_class.get("parameters") or {}).items()}


def export_of_class(view: View, storage_class: Obj) -> Folder | None:
    """None where no provisioner is known to make folders on an existing export."""
    if storage_class["provisioner"] != NFS_CSI_DRIVER:
        exports = view.provisioners.exports_of(storage_class["provisioner"])
        if exports[1:]:
            exports = export_evidence(view, storage_class).candidates
        return exports[0] if len(exports) == 1 else None
    return export_in(storage_class)


def deletion_of_class(view: View, storage_class: Obj) -> Deletion | None:
    """None where the class does not say, and the provisioner's own habit is unknown."""
    name = storage_class["provisioner"]
    if name != NFS_CSI_DRIVER:
        is_known = view.provisioners.lineage_of(name) in ("legacy", "successor")
        says = is_known or "archiveondelete" in parameters_of(storage_class)
        return view.provisioners.deletion(name, storage_class) if says else None
    outcomes: dict[str, Deletion] = {"archive": "archive", "retain": "retain"}
    return outcomes.get(parameters_of(storage_class).get("ondelete", "").lower(), "delete")


def deletion_to_keep(view: View, provisioner: str, storage_class: Obj) -> Deletion:
    """What the successor is to do with the folder of a deleted claim."""
    if provisioner == storage_class["provisioner"] == NFS_CSI_DRIVER:
        return deletion_of_class(view, storage_class) or "retain"
    return view.provisioners.deletion(provisioner, storage_class)
