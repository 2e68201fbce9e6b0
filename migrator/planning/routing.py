"""Chooses each volume's route, and says why."""

import posixpath
from collections import Counter
from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.model.objects import dig
from migrator.model.options import Options
from migrator.model.plan import Install, Volume
from migrator.model.units import count
from migrator.planning.exports import deletion_to_keep
from migrator.planning.targets import Targets
from migrator.planning.view import View
from migrator.routes import DEFAULT, ROUTES, Does, Placement, Route

ROUTE_IMPOSSIBLE = Code(
    "route-impossible", "error", "The route asked for cannot work for a volume."
)
AUTO_AVOIDS_COPY = Code("auto-would-spare", "info", "Some volumes could move with no copy.")
DATA_LEFT_BEHIND = Code("data-left-behind", "warning", "The route `empty` copies nothing.")


class Router:
    def __init__(self, view: View, options: Options, targets: Targets) -> None:
        self._view = view
        self._options = options
        self._targets = targets
        self._avoidable: Counter[Route] = Counter()

    def route(self, volume: Volume) -> list[Finding]:
        """Fills in where the volume goes, and how."""
        if volume.provisioner is None and not self._has_export(volume):
            return [
                ROUTE_IMPOSSIBLE.at(
                    volume.claim_ref,
                    f"{volume.source} lies on no provisioner's export, so there is no default "
                    "place to go.",
                    "Name the destination export with --nfs-path.",
                )
            ]
        if volume.is_inline:
            return self._route_inline(volume)
        storage_class = self._view.storage_class(volume.storage_class)
        inherited = (storage_class or {}).get("mountOptions") or volume.mount_options
        install = self._targets.install_for(volume.folder.root, inherited)
        volume.install = install.name
        volume.dest_class = self._options.dest_class or volume.storage_class
        if storage_class and volume.provisioner:
            volume.deletion = deletion_to_keep(self._view, volume.provisioner, storage_class)
        findings = list(self._choose(volume, install))
        volume.mount_options = self._targets.mount_options(volume.mount_options)
        volume.access_modes = self._targets.destination.access_modes(
            self._view.snapshot, self._options, volume
        )
        return findings

    def _route_inline(self, volume: Volume) -> list[Finding]:
        """Its folder's name does not depend on the workloads, so that a refresh keeps it."""
        export = self._targets.new_export(volume.folder.root)
        name = f"{posixpath.basename(volume.folder.path)[:100]}-{volume.pv}-m{self._view.plan_id}"
        volume.new_folder = Folder.at(export.server, f"{export.path}/{name}", export.path)
        volume.reason = f"copied to {volume.new_folder}, which its workloads are edited to mount"
        return []

    def _has_export(self, volume: Volume) -> bool:
        exports = {i.export.path for i in self._view.provisioners.instances if i.export}
        named = self._options.nfs_path or self._targets.destination.has_own_storage
        return bool(named) or volume.export in exports

    def _choose(self, volume: Volume, install: Install) -> Iterator[Finding]:
        asked = self._options.route_of(volume.claim) or self._options.route
        placement = self._placement(volume, install)
        gentlest, why = _gentlest(placement)
        if asked == "auto":
            volume.route, volume.reason = gentlest.name, why
            return
        route = ROUTES[asked]
        if obstacle := route.obstacle(placement):
            yield ROUTE_IMPOSSIBLE.at(
                volume.claim_ref,
                f"The route {asked} cannot work: {obstacle}.",
                f"Use --route auto, or {gentlest.name} for this claim in claim-routes.",
            )
            return
        volume.route, volume.reason = route.name, route.reason(placement)
        if route is DEFAULT and gentlest is not DEFAULT:
            self._avoidable[gentlest] += 1
        if volume.does(Does.START_EMPTY):
            yield DATA_LEFT_BEHIND.at(
                volume.claim_ref,
                f"Its new volume starts empty. The data stays in {volume.source}.",
                "Remove the claim from claim-routes to copy it.",
            )

    def _placement(self, volume: Volume, install: Install) -> Placement:
        destination, folder = self._targets.destination, volume.folder
        there, options = volume.folder_under(install), volume.mount_options
        pv = self._view.snapshot.get(kinds.PV.ref(volume.pv))
        return Placement(
            destination=destination.name,
            export=str(install.root),
            folder_there=str(there),
            is_same_folder=there == folder,
            is_directly_under_export=(folder.server, posixpath.dirname(folder.path))
            == (install.server, install.path),
            destination_adopts=destination.adopts and not dig(pv, "spec", "csi"),
            destination_has_own_storage=destination.has_own_storage,
            why_no_static_pv=destination.why_no_repoint(install, there),
            keeps_class=volume.dest_class == volume.storage_class,
            keeps_mount_options=self._targets.mount_options(options) == options,
        )

    def findings(self) -> Iterator[Finding]:
        for route, number in self._avoidable.items():
            yield AUTO_AVOIDS_COPY.at(
                "--route copy",
                f"{count(number, 'volume')} could take the route {route.name}: {route.benefit}.",
                "Plan with --route auto, unless you want an untouched old copy to go back to.",
            )


def _gentlest(placement: Placement) -> tuple[Route, str]:
    """With why: for any but the first, that is what stands against the one before it."""
    passed_over = ""
    for route in ROUTES.values():
        if objection := route.doubt(placement) or route.obstacle(placement):
            passed_over = objection
        elif route is not DEFAULT:
            since = f"same files under a new PV, since {passed_over}"
            return route, since if passed_over else route.reason(placement)
        else:
            break
    return DEFAULT, passed_over
