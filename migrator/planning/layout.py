"""Where the volumes go whose folders no provisioner names: to the same paths on the new export."""

import posixpath
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder, FolderIndex, is_within, server_key
from migrator.model.objects import dig
from migrator.model.plan import Volume
from migrator.model.well_known import EXPORT_ANNOTATION, temporary_claim_name
from migrator.planning.targets import Targets
from migrator.planning.view import View
from migrator.routes import Does
from migrator.workloads.consumers import Workload

ROUTE_IMPOSSIBLE = Code(
    "route-impossible", "error", "The route asked for cannot work for a volume."
)
PATH_TAKEN = Code("path-taken", "warning", "A volume cannot keep its path on the new export.")


class Layout:
    def __init__(
        self,
        view: View,
        targets: Targets,
        selected: list[Volume],
        staged: Mapping[str, Volume],
        occupied: Collection[Folder],
    ) -> None:
        """`staged` are the earlier plan's volumes that have their new folders, by PV. `occupied`
        are new folders that the server has shown to hold files."""
        self._view = view
        self._targets = targets
        self._selected = selected
        self._staged = staged
        self._occupied = {*occupied, *(volume.new_folder for volume in staged.values())}
        self._given: FolderIndex[Volume] = FolderIndex(
            (volume.new_folder, volume) for volume in selected if volume.new_folder
        )

    def is_on_a_known_export(self, volume: Volume) -> bool:
        """Otherwise its `export` is only its parent."""
        pv = self._view.snapshot.get(kinds.PV.ref(volume.pv))
        return bool(
            volume.provisioner
            or volume.export in self._exports_of_provisioners
            or dig(pv, "metadata", "annotations", EXPORT_ANNOTATION)
            or volume.export != posixpath.dirname(volume.folder.path)
        )

    @cached_property
    def _exports_of_provisioners(self) -> set[str]:
        return {one.export.path for one in self._view.provisioners.instances if one.export}

    @cached_property
    def _common_parents(self) -> dict[str, str]:
        """By server: what stands in for the export of the folders that lie on no known one."""
        parents: dict[str, list[str]] = {}
        for volume in self._selected:
            if not self.is_on_a_known_export(volume):
                parents.setdefault(server_key(volume.folder.server), []).append(volume.export)
        return {server: posixpath.commonpath(paths) for server, paths in parents.items()}

    def same_place(self, volume: Volume) -> Folder:
        folder, is_known = volume.folder, self.is_on_a_known_export(volume)
        top = folder.export if is_known else self._common_parents[server_key(folder.server)]
        export = self._targets.new_export(Folder.at(folder.server, top, top))
        if is_known or not is_within(folder.path, export.path):
            path = f"{export.path}/{posixpath.relpath(folder.path, top)}"
            return Folder.at(export.server, path, export.path)
        is_below = export.path not in (folder.path, "/")
        return Folder.at(export.server, folder.path, export.path if is_below else None)

    def place(self, volumes: list[Volume]) -> Iterator[tuple[Volume, Finding]]:
        """Sets each one's `new_folder`. Volumes that share files go on sharing them."""
        leaders: FolderIndex[Volume] = FolderIndex()
        for volume in sorted(volumes, key=self._outermost_first):
            is_by_hand = volume.provisioner is None and volume.folder.path != volume.export
            leader = next(leaders.at_or_around(volume.folder), None) if is_by_hand else None
            finding = self._follow(volume, leader) if leader else self._lead(volume)
            if is_by_hand and not leader:
                leaders.add(volume.folder, volume)
            if finding:
                yield volume, finding

    def _outermost_first(self, volume: Volume) -> tuple[int, bool, bool, str]:
        """Among equals, the one that has led before stays the leader."""
        is_new = volume.pv not in self._staged or bool(self._staged[volume.pv].follows)
        return volume.folder.path.count("/"), is_new, volume.is_inline, volume.pv

    def _follow(self, volume: Volume, leader: Volume) -> Finding | None:
        assert leader.new_folder, "a leader is placed before its followers"
        part = posixpath.relpath(volume.folder.path, leader.folder.path)
        server, path, export = leader.new_folder
        volume.new_folder = Folder.at(server, f"{path}/{part}", export)
        is_alike = all(
            volume.does(way) == leader.does(way) for way in (Does.REPOINT, Does.START_EMPTY)
        )
        volume.follows = leader.pv
        volume.reason = f"follows {leader.claim} to {volume.new_folder}"
        if is_alike:
            return None
        return ROUTE_IMPOSSIBLE.at(
            volume.claim_ref,
            f"It shares files with {leader.claim}, so it cannot take another route than that.",
            "Give both the same route under claim-routes.",
        )

    def _lead(self, volume: Volume) -> Finding | None:
        earlier, finding = self._staged.get(volume.pv), None
        if earlier and earlier.new_folder and not earlier.follows and earlier.route == volume.route:
            volume.new_folder = earlier.new_folder
        elif volume.does(Does.REPOINT):
            volume.new_folder = self.same_place(volume)
            finding = self._why_no_repoint(volume, volume.new_folder)
        else:
            volume.new_folder, finding = self._free_place(volume)
        self._given.add(volume.new_folder, volume)
        verb = "same files, at" if volume.does(Does.REPOINT) else "copied to"
        verb = "disposable: starts empty, at" if volume.does(Does.START_EMPTY) else verb
        volume.reason = f"{verb} {volume.new_folder}"
        return finding

    def _why_no_repoint(self, volume: Volume, there: Folder) -> Finding | None:
        causes = [f"{other.claim} goes there too" for other in self._given.overlapping(there)]
        if (there.server, there.path) != (volume.folder.server, volume.folder.path):
            causes += [f"it overlaps {other.source}" for other in self._sources.overlapping(there)]
        if volume.is_inline:
            causes += [
                f"{workload.name} mounts it already, and a rollback would take that along"
                for workload in self._view.consumers.inline.at_or_inside(there)
                if not workload.is_spent
            ]
        if not causes:
            return None
        return ROUTE_IMPOSSIBLE.at(
            volume.claim_ref,
            f"It cannot be pointed at {there}: {causes[0]}.",
            f"Check --nfs-server and --nfs-path, or set `{volume.claim}: skip` under claim-routes.",
        )

    @cached_property
    def _sources(self) -> FolderIndex[Volume]:
        return FolderIndex((v.folder, v) for v in self._selected if v.route != "skip")

    def _free_place(self, volume: Volume) -> tuple[Folder, Finding | None]:
        same = self.same_place(volume)
        if around := next(self._sources.at_or_around(same.root), None):
            return same, ROUTE_IMPOSSIBLE.at(
                volume.claim_ref,
                f"The new export {same.root} is a part of {around.source}, which is to move.",
                "Give --nfs-path a folder outside it.",
            )
        if not (cause := self._why_taken(same, volume)):
            return same, None
        name = f"{posixpath.basename(same.path)[:100]}-m{self._view.plan_id}"
        other = Folder.at(same.server, f"{same.export}/{name}", same.export)
        if self._why_taken(other, volume):
            other = other._replace(path=f"{other.path}-{volume.pv[:100]}")
        if (same.server, same.path) == (volume.folder.server, volume.folder.path):
            return other, None
        return other, PATH_TAKEN.at(
            volume.claim_ref,
            f"It goes to {other}, since {same} {cause}.",
            "If that is your own copy of it, plan with --route repoint. To keep the path, free it "
            "or give another --nfs-path.",
        )

    def _why_taken(self, folder: Folder, volume: Volume) -> str | None:
        """What mounts the whole export, as a backup does, expects folders to come and go."""
        view = self._view
        users = [(f"the PV {name}", at) for name, at in view.folders.overlapping(folder)]
        users += [
            (workload.name, at)
            for at, workload in self._inline.overlapping(folder)
            if not workload.is_spent
        ]
        users += [
            (str(v.claim), v.new_folder) for v in self._given.overlapping(folder) if v.new_folder
        ]
        # After a crash, the volume's own new PV may be there with no record of it.
        own = f"the PV {temporary_claim_name(volume.pv, view.plan_id)}"
        for user, at in users:
            if user != own and not is_within(folder.export, at.path):
                return f"overlaps the folder of {user}"
        return "is not free on the server" if folder in self._occupied else None

    @cached_property
    def _inline(self) -> FolderIndex[tuple[Folder, Workload]]:
        return FolderIndex((mount[0], mount) for mount in self._view.consumers.inline_mounts)
