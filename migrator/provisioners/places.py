"""Where PVs of any kind say that their files are, and which of them would share files."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from migrator.model.folders import Folder, FolderIndex, is_within, server_key
from migrator.model.objects import Obj, dig, name_of
from migrator.model.storage import export_in, folder_of, provisioner_of
from migrator.provisioners.legacy import Provisioners

_SUBFOLDER_KEYS = ("subdir", "sub-dir", "subpath")


class Place(NamedTuple):
    pv: str
    folder: Folder
    """Its server is a made-up name where the storage is not NFS."""
    is_provisioned: bool


def place_of(pv: Obj) -> Place | None:
    folder = folder_of(pv["spec"]) or _on_other_storage(pv["spec"])
    return Place(name_of(pv), folder, bool(provisioner_of(pv))) if folder else None


def _on_other_storage(spec: Obj) -> Folder | None:
    if path := dig(spec, "local", "path") or dig(spec, "hostPath", "path"):
        return Folder.at(json.dumps(spec.get("nodeAffinity"), sort_keys=True), path)
    if not (csi := spec.get("csi")):
        return None
    given = {key.lower(): value for key, value in (csi.get("volumeAttributes") or {}).items()}
    subfolder = next(filter(None, map(given.get, _SUBFOLDER_KEYS)), "")
    # A driver may leave its pattern here as it was given.
    if not re.search(r"\$\{|\{\{", subfolder):
        if given.get("server") and given.get("share"):
            return Folder.at(given["server"], f"{given['share']}/{subfolder}")
        if given.get("source") and subfolder:
            return Folder.at(given["source"], subfolder)
    return Folder.at(f"{csi['driver']} {csi['volumeHandle'].encode().hex()}", "/volume")


def export_of_any_class(storage_class: Obj, provisioners: Provisioners) -> Folder | None:
    """None if it is not NFS, or nothing shows the export."""
    return export_in(storage_class) or provisioners.export_of(storage_class["provisioner"])


class Places:
    def __init__(self, pvs: Iterable[Obj] = ()) -> None:
        self._index: FolderIndex[Place] = FolderIndex()
        for place in filter(None, map(place_of, pvs)):
            self.add(place)

    def add(self, place: Place) -> None:
        self._index.add(_spelled_alike(place.folder), place)

    def sharing(self, new: Place, export: str | None) -> Iterator[str]:
        """The PVs at, in or around a new volume, but for those that mount its whole export."""
        folder = _spelled_alike(new.folder)
        yield from (other.pv for other in self._index.at_or_inside(folder) if other.pv != new.pv)
        for other in self._index.around(folder):
            # No provisioner makes a PV on its export, which may be all there is to go by.
            if not (is_within(export, other.folder.path) if export else not other.is_provisioned):
                yield other.pv


def _spelled_alike(folder: Folder) -> Folder:
    return folder._replace(server=server_key(folder.server))
