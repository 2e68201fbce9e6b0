"""With --from-server: the folders that pod templates mount by themselves, with no PV."""

import hashlib

from migrator.model.folders import Folder, FolderIndex
from migrator.model.names import InlineName
from migrator.model.objects import Obj, labels_of, name_of, namespace_of
from migrator.model.options import Options
from migrator.model.plan import Volume
from migrator.model.storage import folder_of
from migrator.planning import stays
from migrator.planning.selection import Selection
from migrator.planning.view import View
from migrator.provisioners.catalog import DESTINATIONS
from migrator.workloads.inline import mounts_of


def take_inline_volumes(
    view: View, options: Options, left_out: set[str], with_pvs: list[Volume]
) -> list[Volume]:
    """One volume for each outermost folder, whatever number of workloads mount it."""
    selection = Selection(options)
    is_narrowed = options.source_class or options.source_provisioner
    if not options.from_server or is_narrowed:
        return []
    mounted = {
        view.provisioners.on_its_export(folder)
        for folder, workload in view.consumers.inline_mounts
        if selection.takes_server(folder.server) and not workload.is_spent
    }
    by_hand = {v.pv for v in with_pvs if v.route != "skip" and v.provisioner is None}
    obstacles = {folder: _why_it_stays(view, folder, options, by_hand) for folder in mounted}
    free = FolderIndex((folder, folder) for folder, why in obstacles.items() if not why)
    volumes: dict[str, Volume] = {}
    for folder in sorted(mounted):
        name = _name_for(folder)
        users = _users(view, folder)
        if name in left_out or not users or (not obstacles[folder] and any(free.around(folder))):
            continue
        if not any(selection.takes_claim(key, labels_of(obj)) for key, obj in users.items()):
            continue
        is_skipped = any(options.route_of(key) == "skip" for key in users)
        reason = stays.SKIPPED if is_skipped else obstacles[folder]
        taken = {volume.claim for volume in volumes.values()}
        volumes[name] = Volume(
            pv=name,
            pv_uid="",
            claim=next((key for key in users if key not in taken), min(users)),
            source=str(folder),
            export=folder.export,
            route="skip" if reason else "inline",
            reason=reason or "",
        )
    return list(volumes.values())


def keys_of(view: View, volume: Volume) -> list[str]:
    """Each name by which the config may mean an inline volume."""
    return list(_users(view, volume.folder))


def _name_for(folder: Folder) -> str:
    place = f"{folder.server.lower()}:{folder.path}"
    return f"inline-{hashlib.sha256(place.encode()).hexdigest()[:12]}"


def _users(view: View, folder: Folder) -> dict[str, Obj]:
    """By `NS/WORKLOAD:VOLUME`, those that mount the folder itself first."""
    found = [
        (mounted.path, _key_of(workload.obj, volume), workload.obj)
        for workload in dict.fromkeys(view.consumers.inline.at_or_inside(folder))
        if not workload.is_spent
        for member in workload.members
        for volume in mounts_of(member, folder)
        if (mounted := folder_of(volume))
    ]
    return {key: obj for _, key, obj in sorted(found, key=lambda entry: entry[:2])}


def _key_of(workload: Obj, volume: Obj) -> str:
    return str(InlineName(namespace_of(workload), name_of(workload), str(volume.get("name"))))


def _why_it_stays(view: View, folder: Folder, options: Options, by_hand: set[str]) -> str | None:
    """`by_hand` are the hand-written PVs that move, and so can keep sharing a folder with it."""
    if options.has_twins:
        return "an inline mount, which a twin's manifest names as it is: move it by a second plan"
    if folder.path == folder.export:
        return "an inline mount of a whole export: point it at the new one yourself"
    if pv := next(
        (name for name, _ in view.folders.overlapping(folder) if name not in by_hand), None
    ):
        return (
            f"an inline mount that shares files with the PV {pv}: point it at the new folder "
            "yourself"
        )
    if DESTINATIONS[options.to].has_own_storage:
        return (
            f"an inline volume, and --to {options.to} takes only PVCs: give it a PV and a PVC first"
        )
    return None
