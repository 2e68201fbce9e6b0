"""Edits the `nfs` volumes that a pod template names by itself."""

import posixpath
from collections.abc import Iterable

from migrator.model.folders import Folder, clean_path, is_within
from migrator.model.objects import Obj
from migrator.model.storage import folder_of
from migrator.workloads.pods import path_to_pod_spec, pod_spec_of, volumes_in, volumes_of


def mounts_of(obj: Obj, folder: Folder) -> list[Obj]:
    """The object's volumes that are the folder, or lie inside it."""
    return [
        volume
        for volume in volumes_in(obj)
        if (found := folder_of(volume))
        and found.server.lower() == folder.server.lower()
        and is_within(found.path, folder.path)
    ]


def moved(volume: Obj, old: Folder, new: Folder) -> Obj:
    path = clean_path(
        f"{new.path}/{posixpath.relpath(clean_path(volume['nfs']['path']), old.path)}"
    )
    return volume | {"nfs": volume["nfs"] | {"server": new.server, "path": path}}


def patch_for(obj: Obj, moves: Iterable[tuple[Folder, Folder]]) -> Obj | None:
    """The merge patch that has the object mount the second folder of each pair for the first."""
    volumes = volumes_of(pod_spec_of(obj))
    edited = {
        volume["name"]: moved(volume, old, new)
        for old, new in moves
        for volume in mounts_of(obj, old)
        if "nfs" in volume and volume in volumes and "name" in volume
    }
    if not edited:
        return None
    patch: Obj = {"volumes": [edited.get(volume.get("name"), volume) for volume in volumes]}
    for key in reversed(path_to_pod_spec(obj)):
        patch = {key: patch}
    return patch
