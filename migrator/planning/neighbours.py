"""PVs whose reclaim would take the files of a plan's volume, selected or not."""

import posixpath
from collections.abc import Container, Iterable, Iterator
from itertools import chain

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder, FolderIndex
from migrator.model.objects import Obj, Ref, name_of
from migrator.model.options import Options
from migrator.model.plan import Volume, on_nfs
from migrator.model.storage import claim_key_of, folder_of, provisioner_of, reclaim_policy_of
from migrator.model.well_known import is_scratch
from migrator.planning.inventory import volume_of
from migrator.planning.view import View

PV_SHARES_FOLDER = Code(
    "pv-shares-folder", "warning", "A PV is on, inside or around a folder of the plan."
)


class PlannedFolders:
    """Finds the volumes whose files a PV shares."""

    def __init__(self, volumes: Iterable[Volume]) -> None:
        self._index: FolderIndex[Volume] = FolderIndex()
        self._namesakes: dict[tuple[str | None, str], list[Volume]] = {}
        for volume in on_nfs(volumes):
            folder = volume.folder
            self._index.add(folder, volume)
            if volume.provisioner:
                self._namesakes.setdefault((volume.provisioner, folder.relative), []).append(volume)

    def shared_with(self, pv: Obj, folder: Folder) -> Iterator[Volume]:
        # The legacy provisioner reclaims by the path's last part, whatever server the PV names.
        namesakes = self._namesakes.get((provisioner_of(pv), posixpath.basename(folder.path)), [])
        found = chain(self._index.overlapping(folder), namesakes)
        return (volume for volume in found if volume.pv != name_of(pv))


def neighbours_of(
    view: View, options: Options, volumes: Iterable[Volume]
) -> Iterator[tuple[Obj, Volume]]:
    """Each such PV, with one volume whose files it shares."""
    planned = PlannedFolders(
        volume
        for volume in volumes
        if (volume.retain or options.route_of(volume.claim) == "skip")
        and view.snapshot.get(kinds.PV.ref(volume.pv))
    )
    for pv in view.snapshot.all(kinds.PV):
        folder = folder_of(pv["spec"])
        is_mount = claim_key_of(pv) in view.provisioners.root_claims
        if not folder or is_scratch(pv) or (is_mount and reclaim_policy_of(pv) == "Retain"):
            continue
        if volume := next(planned.shared_with(pv, folder), None):
            yield pv, volume


def retain_neighbours(
    view: View, options: Options, volumes: list[Volume], left_out: Container[str]
) -> list[Finding]:
    """Has them set to Retain. Those that the selection left out are added to `volumes`."""
    listed = {volume.pv: volume for volume in volumes}
    findings = []
    for pv, shared in list(neighbours_of(view, options, volumes)):
        name, folder = name_of(pv), view.provisioners.locate(pv)
        if name in left_out or folder is None:
            continue
        if name in listed:
            listed[name].retain = True
        else:
            reason = f"not selected, but shares files with {shared.claim or shared.pv}: retained"
            volumes.append(volume_of(view, pv, folder, reason, retain=True))
        is_settled = name in listed and listed[name].new_folder and shared.new_folder
        if not is_settled or reclaim_policy_of(pv) != "Retain":
            findings.append(_finding(pv, folder, shared))
    return findings


def _finding(pv: Obj, folder: Folder, shared: Volume) -> Finding:
    claim = f" (claim {key})" if (key := claim_key_of(pv)) else ""
    fix = "Keep it on Retain, and keep its folder."
    if reclaim_policy_of(pv) != "Retain":
        fix = (
            "Delete neither claim until it is on Retain. `migrate apply` sets that, as does "
            f"`kubectl patch pv {name_of(pv)} -p "
            """'{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`."""
        )
    return PV_SHARES_FOLDER.at(
        Ref.of(pv),
        f"Reclaiming {folder}{claim} would take files of {shared.claim or shared.pv}. A PV that "
        "shares files stays on Retain, also after `migrate finalize`.",
        fix,
    )
