"""Chooses how a volume gets to its twin's claim, and what makes its new PV."""

from migrator.model import kinds
from migrator.model.findings import Finding
from migrator.model.folders import Folder, server_key
from migrator.model.objects import Obj, dig, name_of
from migrator.model.options import Options
from migrator.model.plan import Volume
from migrator.model.storage import class_of, folder_of, is_default_class
from migrator.planning import stays
from migrator.planning.layout import ROUTE_IMPOSSIBLE, Layout
from migrator.planning.manifest_edits import names_its_pv
from migrator.planning.other_storage import plan_reading
from migrator.planning.routing import Router, starts_empty
from migrator.planning.targets import Targets
from migrator.planning.twins import claim_asked_for
from migrator.planning.view import View
from migrator.provisioners.places import export_of_any_class
from migrator.routes import DEFAULT, ROUTES, Does

_NO_PROVISIONER = "kubernetes.io/no-provisioner"


class TwinRouter(Router):
    def __init__(
        self, view: View, dest: View, options: Options, targets: Targets, layout: Layout
    ) -> None:
        """`dest` is `view` itself where only the namespace changes."""
        super().__init__(view, options, targets, layout)
        self._dest = dest
        self._is_readdressed = bool(options.nfs_server or options.nfs_path)

    def route(self, volume: Volume) -> list[Finding]:
        options, own, is_one_cluster = self._options, volume.claim_ref, self._dest is self._view
        namespace = options.dest_namespace.get(own.namespace, own.namespace)
        if is_one_cluster and namespace == own.namespace:
            volume.route, volume.reason, volume.retain = "skip", stays.NO_OTHER_NAMESPACE, False
            return []
        volume.twin_claim, volume.excludes = (
            f"{namespace}/{own.name}",
            options.excludes_of(volume.claim),
        )
        twin = self._dest.snapshot.get(volume.claim_on("new"))
        asked = options.route_of(volume.claim) or options.route
        is_sent_to_a_class = options.class_for(volume.claim) or options.dest_class
        if (pv := self._pv_on_the_same_folder(volume, twin)) and not self._is_readdressed:
            return self._rebind(volume, pv, f"its twin's PV {pv} is on the same folder already")
        if twin and names_its_pv(twin):
            return _impossible(
                volume,
                f"The manifest of its twin {volume.twin_claim} names the PV "
                f"{dig(twin, 'spec', 'volumeName')}, and would not apply to another.",
                "Take `volumeName` out of that manifest and create the twin's PVC again. Or give "
                "that PV the old folder's address.",
            )
        may_keep_its_pv = is_one_cluster and not (self._is_readdressed or is_sent_to_a_class)
        if may_keep_its_pv and asked != "empty" and (asked != DEFAULT.name or not volume.export):
            return self._rebind(volume, volume.pv, "its PV goes to the twin's PVC, with no copy")
        if asked == "auto":
            is_in_place = volume.export and not (self._is_readdressed or is_sent_to_a_class)
            asked = "repoint" if is_in_place and not volume.excludes else DEFAULT.name
        if asked == "adopt" or (asked == "repoint" and not volume.export):
            return _impossible(
                volume,
                f"The route {asked} cannot take {volume.source} to another cluster.",
                f"Give {volume.claim} the route copy under claim-routes.",
            )
        name = is_sent_to_a_class or self._class_of_the_twin(volume)
        findings = self._route_by_class(volume, name, asked)
        volume.dest_class = name
        return findings

    def _pv_on_the_same_folder(self, volume: Volume, twin: Obj | None) -> str | None:
        pv = self._dest.snapshot.get(kinds.PV.ref(dig(twin, "spec", "volumeName", default="")))
        folder = pv and folder_of(pv["spec"])
        is_same = folder and volume.export and _is_one_folder(folder, volume.folder)
        return name_of(pv) if pv and is_same else None

    def _rebind(self, volume: Volume, pv: str, reason: str) -> list[Finding]:
        volume.route, volume.given_pv, volume.reason = ROUTES["rebind"].name, pv, reason
        volume.dest_class = volume.storage_class
        return []

    def _class_of_the_twin(self, volume: Volume) -> str:
        if not (asked := claim_asked_for(self._dest, volume)):
            return volume.storage_class
        if class_of(asked) or dig(asked, "spec", "storageClassName") == "":
            return class_of(asked)
        defaults = filter(is_default_class, self._dest.snapshot.all(kinds.STORAGE_CLASS))
        return next(map(name_of, defaults), volume.storage_class)

    def _route_by_class(self, volume: Volume, name: str, asked: str) -> list[Finding]:
        existing, family = self._dest.storage_class(name), self._dest.provisioners
        maker = dig(existing or self._view.storage_class(name), "provisioner")
        is_broken = existing and family.lineage_of(maker) in ("legacy", "in-house")
        is_lacking = not existing and (maker or volume.provisioner or self._options.dest_class)
        if existing and not is_broken and maker != _NO_PROVISIONER and asked != "repoint":
            return self._route_to_existing(volume, existing, asked)
        needs_a_provisioner = name and (is_broken or is_lacking) and maker != _NO_PROVISIONER
        if not volume.export:
            return self._route_off_other_storage(volume, asked, bool(needs_a_provisioner))
        if needs_a_provisioner and (volume.provisioner or asked != "repoint"):
            return self._route_to_provisioner(volume, asked)
        return self._route_by_path(volume, asked)

    def _route_to_existing(self, volume: Volume, existing: Obj, asked: str) -> list[Finding]:
        options, name = self._options, name_of(existing)
        export = export_of_any_class(existing, self._dest.provisioners)
        if self._is_readdressed and not (
            export and _is_one_folder(export, self._targets.new_export(export))
        ):
            return _impossible(
                volume,
                f"Its twin's class {name} exists, and makes its volumes "
                f"{f'on {export}' if export else 'elsewhere'}.",
                "Leave --nfs-server and --nfs-path out to use that class, or give --dest-class a "
                "new name.",
            )
        if not volume.export and (self._dest is self._view or not export):
            return self._has_no_way(volume)
        by_login = export if options.to != "class" or not volume.export else None
        volume.install = self._targets.install_of_class(name, by_login).name
        return self._copy_or_empty(volume, asked, f"goes to the class {name}")

    def _route_off_other_storage(
        self, volume: Volume, asked: str, has_a_class: bool
    ) -> list[Finding]:
        server, path = self._options.nfs_server, self._options.nfs_path
        if not (server and path and has_a_class) or self._dest is self._view:
            return self._has_no_way(volume)
        volume.install = self._targets.install_on(Folder.at(server, path, path), []).name
        return self._copy_or_empty(volume, asked, "copied by a pod in the old cluster")

    def _copy_or_empty(self, volume: Volume, asked: str, reason: str) -> list[Finding]:
        volume.route, volume.reason = asked, reason
        volume.mount_options = self._targets.installs[volume.install or ""].mount_options
        if volume.does(Does.START_EMPTY):
            return [starts_empty(volume)]
        return [] if volume.export else list(plan_reading(self._view, volume, {}))

    def _has_no_way(self, volume: Volume) -> list[Finding]:
        if self._dest is self._view:
            fix = "Change its class with one plan, and its namespace with another."
        else:
            fix = (
                "It can go to NFS that the old cluster can mount: give the twin such a class, or "
                "add --nfs-server, --nfs-path and a new --dest-class. A second plan, in the new "
                "cluster, can take it on to any class."
            )
        cause = f"No pod can mount both {volume.source} and its twin's new volume."
        return _impossible(volume, cause, fix)


def _is_one_folder(one: Folder, other: Folder) -> bool:
    return (server_key(one.server), one.path) == (server_key(other.server), other.path)


def _impossible(volume: Volume, cause: str, fix: str) -> list[Finding]:
    return [ROUTE_IMPOSSIBLE.at(volume.claim_ref, cause, fix)]
