"""What a plan leaves on the servers that it moves volumes off."""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder, FolderIndex, server_key
from migrator.model.objects import key_of, name_of
from migrator.model.options import Options
from migrator.model.plan import ClassMove, Install, LeftBehind, Volume, on_nfs
from migrator.model.storage import export_in
from migrator.model.well_known import is_scratch
from migrator.planning.exports import export_of_class
from migrator.planning.inventory import replacements_made_by
from migrator.planning.view import View

SERVER_NOT_LEFT = Code(
    "server-not-left", "warning", "With --from-server, the data stays on that server."
)


def left_behind(
    view: View, options: Options, volumes: list[Volume], classes: list[ClassMove]
) -> list[LeftBehind]:
    """With nothing to move, every server counts."""
    moving = [volume for volume in volumes if volume.route != "skip"]
    servers = {
        server_key(name)
        for name in (*options.from_server, *(v.folder.server for v in on_nfs(moving)))
    }
    if moving and not servers:
        return []
    planned = {volume.pv for volume in moving}
    replacements = replacements_made_by(view, {volume.pv for volume in volumes})
    inline = FolderIndex((volume.folder, volume.pv) for volume in moving if volume.is_inline)
    recreated = {move.source for move in classes if move.source_uid is not None}
    found: list[tuple[Folder | None, str]] = [
        (
            Folder.at(server, "/"),
            f"PVC {key_of(claim)}" if (claim := view.claim_bound_to(pv)) else f"PV {name_of(pv)}",
        )
        for pv in view.pvs_of_users
        if name_of(pv) not in planned and name_of(pv) not in replacements
        for server in view.servers_of(pv)
    ]
    found += [
        (folder, f"inline volume of {workload.name}")
        for folder, workload in view.consumers.inline_mounts
        if not (workload.is_spent or any(inline.overlapping(folder)))
    ]
    found += [
        (export_of_class(view, one), f"class {name_of(one)}")
        for one in view.snapshot.all(kinds.STORAGE_CLASS)
        if name_of(one) not in recreated and not is_scratch(one)
    ]
    things: dict[str, dict[str, None]] = {server: {} for server in servers}
    for folder, thing in found:
        if folder and (not servers or server_key(folder.server) in servers):
            things.setdefault(server_key(folder.server), {})[thing] = None
    return [LeftBehind(server=server, things=list(things[server])) for server in sorted(things)]


def server_findings(
    options: Options, volumes: list[Volume], installs: list[Install]
) -> Iterator[Finding]:
    targets = [*(i.export for i in installs), *(v.new_folder for v in volumes)]
    for server in sorted(
        {server_key(t.server) for t in targets if t} & set(map(server_key, options.from_server))
    ):
        yield SERVER_NOT_LEFT.at(
            server,
            "The new volumes are on this server too, so it cannot be switched off afterwards.",
            "To leave it, pass --nfs-server and --nfs-path, or --to class.",
        )


def users_of_server(view: View, server: str) -> list[str]:
    """The claims and workloads that have a folder there."""
    found = [
        (name, f"PVC {key_of(claim)}")
        for pv in view.pvs_of_users
        if (claim := view.claim_bound_to(pv))
        for name in view.servers_of(pv)
    ]
    found += [(at.server, w.name) for at, w in view.consumers.inline_mounts if not w.is_spent]
    return list(dict.fromkeys(user for at, user in found if server_key(at) == server_key(server)))


def folders_in_use(view: View) -> list[Folder]:
    """Every folder that a PV, an inline volume, a class or a provisioner names."""
    found = [
        *map(view.provisioners.locate, view.snapshot.all(kinds.PV)),
        *(folder for folder, _ in view.consumers.inline_mounts),
        *(instance.export for instance in view.provisioners.instances),
        *map(export_in, view.snapshot.all(kinds.STORAGE_CLASS)),
    ]
    return list(dict.fromkeys(filter(None, found)))


def servers_in(view: View) -> list[str]:
    named = [folder.server for folder in folders_in_use(view)]
    named += [server for pv in view.pvs_of_users for server in view.servers_of(pv)]
    return sorted(set(map(server_key, named)))
