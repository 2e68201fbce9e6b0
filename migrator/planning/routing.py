"""Chooses each volume's route, and says why."""

import posixpath
from collections.abc import Iterator

from migrator.model.findings import Code, Finding
from migrator.model.options import Options
from migrator.model.plan import Install, Route, Volume
from migrator.model.units import count
from migrator.planning.targets import Targets
from migrator.planning.view import View

ROUTE_IMPOSSIBLE = Code(
    "route-impossible", "error", "The route asked for cannot work for a volume."
)
AUTO_WOULD_SPARE = Code("auto-would-spare", "info", "Some volumes could move with no copy.")
DATA_LEFT_BEHIND = Code("data-left-behind", "warning", "The route `empty` copies nothing.")


class Router:
    def __init__(self, view: View, options: Options, targets: Targets) -> None:
        self._view = view
        self._options = options
        self._targets = targets
        self._spared: dict[Route, int] = {}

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
        storage_class = self._view.storage_class(volume.storage_class)
        inherited = (storage_class or {}).get("mountOptions") or volume.mount_options
        install = self._targets.install_for(volume.folder.root, inherited)
        volume.install = install.name
        volume.dest_class = self._options.dest_class or volume.storage_class
        if storage_class and volume.provisioner:
            volume.deletion = self._view.provisioners.deletion(volume.provisioner, storage_class)
        findings = list(self._choose(volume, install))
        volume.mount_options = self._targets.mount_options(volume.mount_options)
        return findings

    def _has_export(self, volume: Volume) -> bool:
        exports = {i.export.path for i in self._view.provisioners.instances if i.export}
        named = self._options.nfs_path or self._targets.destination.is_server
        return bool(named) or volume.export in exports

    def _choose(self, volume: Volume, install: Install) -> Iterator[Finding]:
        asked = self._options.claim_routes.get(volume.claim or "", self._options.route)
        gentlest, why = self._gentlest(volume, install)
        if asked == "auto":
            volume.route, volume.reason = gentlest, why
        elif asked == "copy":
            volume.reason = "copied to a new folder; the old one stays to go back to"
            if gentlest != "copy":
                self._spared[gentlest] = self._spared.get(gentlest, 0) + 1
        elif asked == "empty":
            volume.route, volume.reason = "empty", "disposable: starts empty, as the config says"
            yield DATA_LEFT_BEHIND.at(
                volume.claim_ref,
                f"Its new volume starts empty. The data stays in {volume.source}.",
                "Remove the claim from claim-routes to copy it.",
            )
        elif obstacle := self._obstacle(asked, volume, install):
            yield ROUTE_IMPOSSIBLE.at(
                volume.claim_ref,
                f"The route {asked} cannot work: {obstacle}.",
                f"Use --route auto, or {gentlest} for this claim in claim-routes.",
            )
        elif asked == "adopt":
            volume.route, volume.reason = "adopt", why
        else:
            volume.route, volume.reason = (
                "repoint",
                f"same files, at {volume.folder_under(install)}",
            )

    def _gentlest(self, volume: Volume, install: Install) -> tuple[Route, str]:
        no_adopt = self._obstacle("adopt", volume, install)
        if not no_adopt:
            return "adopt", "the new provisioner serves the same export: no restart, no copy"
        if self._targets.destination.is_server:
            return "copy", f"{self._options.to} keeps the data on storage of its own"
        if volume.folder_under(install) != volume.folder:
            return "copy", f"nothing shows that {install.root} holds the same files"
        if no_repoint := self._obstacle("repoint", volume, install):
            return "copy", no_repoint
        return "repoint", f"same files under a new PV, since {no_adopt}"

    def _obstacle(self, route: str, volume: Volume, install: Install) -> str | None:
        destination, folder = self._targets.destination, volume.folder
        if route == "repoint":
            return destination.why_no_repoint(install, volume.folder_under(install))
        if not destination.adopts:
            return f"{destination.name} cannot take over an existing PV"
        if (folder.server, posixpath.dirname(folder.path)) != (install.server, install.path):
            return f"its folder is not directly under {install.root}"
        if volume.dest_class != volume.storage_class:
            return "a bound claim cannot change its class"
        if self._targets.mount_options(volume.mount_options) != volume.mount_options:
            return "new mount options need a restart"
        return None

    def findings(self) -> Iterator[Finding]:
        gains = {"adopt": "no restart and no copy", "repoint": "no copy"}
        for route, number in self._spared.items():
            yield AUTO_WOULD_SPARE.at(
                "--route copy",
                f"{count(number, 'volume')} could take the route {route}: {gains[route]}.",
                "Plan with --route auto, unless you want an untouched old copy to go back to.",
            )
