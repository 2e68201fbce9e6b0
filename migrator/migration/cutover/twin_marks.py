"""Shows the old cluster which folders the twins use, since the records are in the new one.

A mark is a PV on that folder which nothing can bind. So all that looks for a folder's users finds
it, even once the old app and its PV are gone.
"""

from migrator.migration.context import AppMove
from migrator.migration.stage.replacements import reservation
from migrator.model.folders import Folder
from migrator.model.kinds import PV, PVC
from migrator.model.objects import Obj, uid_of
from migrator.model.plan import Volume
from migrator.model.well_known import EXPORT_ANNOTATION, STATE_NAMESPACE, USED_BY_ANNOTATION


def follow_the_app(move: AppMove) -> None:
    if not (move.plan.dest_cluster and move.run.reaches_old):
        return
    old = move.run.old.cluster
    for volume in move.rebound:
        name = f"used-by-another-cluster-{volume.pv_uid}"
        if move.landing == "old":
            if mark := old.get(PV.ref(name)):
                old.delete(PV.ref(name), uid_of(mark))
        elif isinstance(folder := move.replacement(volume).folder, Folder):
            old.create(_mark(name, folder, volume, move.plan.dest_cluster.context or "new"))


def _mark(name: str, folder: Folder, volume: Volume, context: str) -> Obj:
    notes = {
        USED_BY_ANNOTATION: f"the PVC {volume.twin_claim} in the cluster {context}",
        EXPORT_ANNOTATION: folder.export,
    }
    return {
        "apiVersion": "v1",
        "kind": PV.name,
        "metadata": {"name": name, "annotations": notes},
        "spec": {
            "accessModes": ["ReadOnlyMany"],
            "capacity": {"storage": "1"},
            "claimRef": reservation(PVC.ref(name, STATE_NAMESPACE)),
            "nfs": {"server": folder.server, "path": folder.path},
            "persistentVolumeReclaimPolicy": "Retain",
        },
    }
