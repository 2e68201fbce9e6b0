"""Chooses each volume's route, and says why."""

import posixpath
from collections import Counter
from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.destinations import ANY_CLASS
from migrator.model.errors import UsageError
from migrator.model.findings import Code, Finding
from migrator.model.objects import dig
from migrator.model.options import Options
from migrator.model.plan import Install, Volume
from migrator.model.storage import provisioner_of
from migrator.model.units import count
from migrator.planning import stays
from migrator.planning.claim_settings import take_claim_settings
from migrator.planning.exports import deletion_to_keep
from migrator.planning.inline_volumes import keys_of
from migrator.planning.layout import ROUTE_IMPOSSIBLE, Layout
from migrator.planning.other_storage import plan_reading
from migrator.planning.targets import Targets
from migrator.planning.view import View
from migrator.provisioners.catalog import DESTINATIONS
from migrator.routes import DEFAULT, ROUTES, Does, Placement, Route

AUTO_AVOIDS_COPY = Code("auto-would-spare", "info", "Some volumes could move with no copy.")
DATA_LEFT_BEHIND = Code("data-left-behind", "warning", "The route `empty` copies nothing.")


class Router:
    def __init__(self, view: View, options: Options, targets: Targets, layout: Layout) -> None:
        self._view = view
        self._options = options
        self._targets = targets
        self._layout = layout
        self._avoidable: Counter[Route] = Counter()
        self.keeping_paths: list[Volume] = []
        """Those that the layout has yet to place."""

    def route(self, volume: Volume) -> list[Finding]:
        """Fills in where the volume goes, and how. One with nowhere else to go is skipped."""
        keys = keys_of(self._view, volume) if volume.is_inline else [volume.claim]
        asked = next(filter(None, map(self._options.route_of, keys)), self._options.route)
        findings = take_claim_settings(self._view, self._options, volume, keys)
        if not volume.is_inline and (name := self._options.class_for(volume.claim)):
            return findings + self._route_to_class(volume, name)
        pv = self._view.snapshot.get(kinds.PV.ref(volume.pv))
        is_others = pv and self._targets.leaves_alone(provisioner_of(pv))
        is_by_hand = volume.provisioner is None and not self._targets.destination.has_own_storage
        if volume.is_inline or is_others or (is_by_hand and asked != "adopt"):
            return findings + self._route_by_path(volume, asked)
        if is_by_hand and not self._has_export(volume):
            return [_nowhere_to_go(volume)]
        return findings + self._route_to_provisioner(volume, asked)

    def _route_to_provisioner(self, volume: Volume, asked: str) -> list[Finding]:
        storage_class = self._view.storage_class(volume.storage_class)
        inherited = (storage_class or {}).get("mountOptions") or volume.mount_options
        install = self._targets.install_for(volume.folder.root, inherited)
        volume.install = install.name
        volume.dest_class = self._options.dest_class or volume.storage_class
        if storage_class and volume.provisioner:
            volume.deletion = deletion_to_keep(self._view, volume.provisioner, storage_class)
        findings = list(self._choose(volume, asked, install))
        volume.mount_options = self._targets.mount_options(volume.mount_options)
        return findings

    def _route_to_class(self, volume: Volume, name: str) -> list[Finding]:
        view, options = self._view, self._options
        if name == volume.storage_class and not (volume.sizes or volume.excludes):
            if options.claim_classes or not volume.export:
                volume.route, volume.reason, volume.retain = "skip", stays.IN_PLACE, False
                return []
            raise UsageError(
                f"{volume.claim} is of the class {name} already.",
                "Give --dest-class the class to move to, or give the claim a size under "
                "claim-sizes.",
            )
        volume.install, volume.dest_class = self._targets.install_of_class(name).name, name
        storage_class = view.storage_class(volume.storage_class)
        if not volume.export:
            volume.deletion = "delete"
        elif storage_class and volume.provisioner:
            volume.deletion = deletion_to_keep(view, volume.provisioner, storage_class)
        volume.mount_options = []
        volume.access_modes = DESTINATIONS[ANY_CLASS].access_modes(view.snapshot, options, volume)
        # --route speaks of the volumes that could stay on their server.
        route = ROUTES.get(options.route_of(volume.claim) or "", DEFAULT)
        if route.does & Does.KEEP_FILES:
            return [_has_no_such_route(volume, route.name)]
        volume.route, volume.reason = route.name, f"goes to the class {name}"
        if volume.does(Does.START_EMPTY):
            return [starts_empty(volume)]
        return (
            []
            if volume.export
            else list(plan_reading(view, volume, view.storage_class(name) or {}))
        )

    def _route_by_path(self, volume: Volume, asked: str) -> list[Finding]:
        """For one that needs no provisioner to give it a folder."""
        options, there = self._options, self._layout.same_place(volume)
        is_in_place = (there.server, there.path) == (volume.folder.server, volume.folder.path)
        mount_options = self._targets.mount_options(volume.mount_options)
        needs_install = not volume.is_inline and (options.to == "csi" or options.dest_class)
        changes_its_pv = (
            needs_install
            or volume.twin_claim
            or (not volume.is_inline and (mount_options != volume.mount_options or volume.sizes))
        )
        if asked == "auto":
            asked = "repoint" if is_in_place and not volume.excludes else DEFAULT.name
        if asked == "adopt" or (volume.is_inline and asked == "empty"):
            return [_has_no_such_route(volume, asked)]
        if is_in_place and not changes_its_pv and (volume.provisioner or asked == "repoint"):
            volume.route, volume.retain = "skip", False
            volume.reason = stays.nothing_asked(volume) if volume.provisioner else stays.IN_PLACE
            return []
        needs_a_place = is_in_place and asked != "repoint" and not volume.is_inline
        if needs_a_place and not self._has_export(volume):
            return [_nowhere_to_go(volume)]
        volume.route = ROUTES["inline" if volume.is_inline and asked == "copy" else asked].name
        self.keeping_paths.append(volume)
        if volume.is_inline:
            return []
        if needs_install:
            volume.install = self._targets.install_on(there.root, volume.mount_options).name
        volume.dest_class = options.dest_class or volume.storage_class
        volume.mount_options, volume.deletion = mount_options, "retain"
        if volume.provisioner and (storage_class := self._view.storage_class(volume.storage_class)):
            volume.deletion = deletion_to_keep(self._view, volume.provisioner, storage_class)
        return [starts_empty(volume)] if volume.does(Does.START_EMPTY) else []

    def _has_export(self, volume: Volume) -> bool:
        return bool(self._options.nfs_path) or self._layout.is_on_a_known_export(volume)

    def _choose(self, volume: Volume, asked: str, install: Install) -> Iterator[Finding]:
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
        if route is DEFAULT and gentlest is not DEFAULT and not volume.twin_claim:
            self._avoidable[gentlest] += 1
            volume.gentler_route = gentlest.name
        if volume.does(Does.START_EMPTY):
            yield starts_empty(volume)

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
            keeps_size=not volume.sizes,
            keeps_all_files=not volume.excludes,
        )

    def findings(self) -> Iterator[Finding]:
        for route, number in self._avoidable.items():
            yield AUTO_AVOIDS_COPY.at(
                "--route copy",
                f"{count(number, 'volume')} could take the route {route.name}: {route.benefit}.",
                "Plan with --route auto, unless you want an untouched old copy to go back to.",
            )


def _nowhere_to_go(volume: Volume) -> Finding:
    return ROUTE_IMPOSSIBLE.at(
        volume.claim_ref,
        f"{volume.source} lies on no provisioner's export, so there is no default place to go.",
        "Name the destination with --nfs-server or --nfs-path.",
    )


def _has_no_such_route(volume: Volume, asked: str) -> Finding:
    if volume.is_inline:
        cause, fix = "an inline volume has no PV", f"Give {volume.claim} copy, repoint or skip"
    elif volume.install:
        cause, fix = f"it goes to the class {volume.dest_class}", f"Give {volume.claim} copy"
    else:
        cause = f"its class stays with {volume.provisioner}"
        fix = f"Add --to subdir, or give {volume.claim} another route"
    return ROUTE_IMPOSSIBLE.at(
        volume.claim_ref, f"The route {asked} cannot work: {cause}.", f"{fix} under claim-routes."
    )


def starts_empty(volume: Volume) -> Finding:
    return DATA_LEFT_BEHIND.at(
        volume.claim_ref,
        f"Its new volume starts empty. The data stays in {volume.source}.",
        "Remove the claim from claim-routes to copy it.",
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
