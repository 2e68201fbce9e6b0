"""Plans what becomes of each StorageClass."""

from collections.abc import Iterator
from typing import Literal

from migrator.model import kinds
from migrator.model.errors import UsageError
from migrator.model.folders import Folder
from migrator.model.objects import Obj, dig, key_of, labels_of, manifest_of, name_of, uid_of
from migrator.model.options import Options
from migrator.model.plan import ClassMove, Deletion, Install, Volume
from migrator.model.storage import (
    DEFAULT_CLASS_FLAGS,
    NFS_CSI_DRIVER,
    class_of,
    is_default_class,
    serves_alike,
)
from migrator.model.well_known import is_scratch
from migrator.planning.exports import (
    ExportEvidence,
    deletion_to_keep,
    export_evidence,
    export_of_class,
)
from migrator.planning.selection import Selection
from migrator.planning.targets import Targets
from migrator.planning.view import View
from migrator.provisioners.any_class import existing_class

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_KEPT_FIELDS = ("reclaimPolicy", "allowVolumeExpansion", "volumeBindingMode", "allowedTopologies")


class ClassPlanner:
    def __init__(self, view: View, options: Options, targets: Targets) -> None:
        self._view = view
        self._options = options
        self._targets = targets
        self.evidence: dict[str, ExportEvidence] = {}
        """By class: what its export was chosen from."""
        self.undecided: dict[str, ExportEvidence] = {}
        """The classes whose export cannot be told."""

    def moves(self, moving: list[Volume]) -> list[ClassMove]:
        by_class: dict[str, list[Volume]] = {name: [] for name in self._broken_classes()}
        for volume in moving:
            if (
                volume.install
                and not self._options.class_for(volume.claim)
                and (volume.provisioner or not volume.new_folder or self._options.dest_class)
            ):
                by_class.setdefault(volume.storage_class, []).append(volume)
        found = (self._move(name, volumes) for name, volumes in sorted(by_class.items()))
        moves = [move for move in found if move]
        renamed = [move for move in moves if move.name == self._options.dest_class]
        if any(move.manifest != renamed[0].manifest for move in renamed):
            raise UsageError(
                f"The classes {', '.join(move.source for move in renamed)} differ in export or "
                f"settings, so they cannot all become {self._options.dest_class}.",
                "Drop --dest-class, or plan one --source-class at a time.",
            )
        return moves

    def taken_as_they_are(self, moving: list[Volume]) -> list[ClassMove]:
        """One for each class that volumes leave, and each existing one that they go to."""
        pairs = {
            (volume.storage_class, volume.dest_class): volume
            for volume in moving
            if volume.install and self._options.class_for(volume.claim)
        }
        return [self._to_existing(volume) for _, volume in sorted(pairs.items())]

    def for_twins(self, moving: list[Volume], old: View) -> list[ClassMove]:
        """The classes that this cluster lacks or has broken, made like those of the old one."""
        moves = []
        by_class = {volume.dest_class: volume for volume in reversed(moving) if volume.install}
        for name, volume in sorted(by_class.items()):
            install, live = (
                self._targets.installs[volume.install or ""],
                self._view.storage_class(name),
            )
            if (
                not name
                or install.is_taken_as_it_is
                or (live and not self._is_broken(live["provisioner"]))
            ):
                continue
            like = live or self._as_if_new(old.storage_class(volume.storage_class), name)
            moves.append(
                ClassMove(
                    source=name,
                    source_uid=uid_of(live) if live else None,
                    source_provisioner=live["provisioner"] if live else None,
                    name=name,
                    install=install.name,
                    deletion=volume.deletion,
                    manifest=self.successor(like, name, install, volume.deletion),
                    managed_by=self._managers_of(live),
                )
            )
        return moves

    def _as_if_new(self, old: Obj | None, name: str) -> Obj | None:
        """Without its managers' marks, and as the default only where there is none."""
        has_default = any(map(is_default_class, self._view.snapshot.all(kinds.STORAGE_CLASS)))
        is_default = old and is_default_class(old) and not has_default
        notes = {DEFAULT_CLASS_FLAGS[0]: "true"} if is_default else {}
        return old and old | {
            "metadata": {"name": name, "annotations": notes},
            "allowedTopologies": None,
        }

    def _to_existing(self, volume: Volume) -> ClassMove:
        live = self._view.storage_class(volume.storage_class)
        deletion, today = self._deletions(live, volume.provisioner)
        return ClassMove(
            source=volume.storage_class,
            source_uid=None,
            source_provisioner=live["provisioner"] if live else None,
            name=volume.dest_class,
            install=volume.install or "",
            deletion=deletion if volume.export else "delete",
            deletion_today=today if volume.export else None,
            manifest=_without_history(existing_class(self._view.snapshot, volume.dest_class)),
            managed_by=self._managers_of(live),
        )

    def _deletions(
        self, live: Obj | None, origin: str | None
    ) -> tuple[Deletion, Deletion | Literal["unknown"] | None]:
        """What a reclaim is to do and, if that may differ, what it does today."""
        deletion = deletion_to_keep(self._view, live["provisioner"], live) if live else "archive"
        owner = live["provisioner"] if live else origin
        today = self._view.provisioners.deletion_today(owner, live) if owner else "retain"
        is_same = today == deletion or (owner == NFS_CSI_DRIVER and live)
        return deletion, None if is_same else today or "unknown"

    def _managers_of(self, live: Obj | None) -> list[str]:
        return self._view.holds.managers.describe(live, and_theirs=True) if live else []

    def unserved(self, moves: list[ClassMove]) -> list[str]:
        """The broken classes that stay so, since nothing shows their export."""
        moved = {move.source for move in moves} | set(self.undecided)
        return [
            name
            for name in self._broken_classes()
            if name not in moved
            and self._is_broken(dig(self._view.storage_class(name), "provisioner"))
        ]

    def _broken_classes(self) -> Iterator[str]:
        """Broken classes in the selection, even those that have no volume yet."""
        if self._options.class_for(None):  # It changes no class, so only volumes have a move.
            return
        selection = Selection(self._options)
        wanted = {
            class_of(claim)
            for claim in pending_claims(self._view)
            if selection.takes_claim(key_of(claim), labels_of(claim))
        }
        for storage_class in self._view.snapshot.all(kinds.STORAGE_CLASS):
            name, provisioner = name_of(storage_class), storage_class["provisioner"]
            broken = self._is_broken(provisioner) or selection.names_source(name, provisioner)
            if self._options.from_server:
                broken = self._is_on_the_server(storage_class)
            if self._stays_its_own(name, provisioner):
                continue
            in_scope = name in wanted or not selection.narrows_claims
            if broken and in_scope and selection.takes_class(name, provisioner):
                yield name

    def _stays_its_own(self, name: str, provisioner: str) -> bool:
        if self._targets.is_other_storage(provisioner):
            return True
        # A legacy provisioner with a hidden name and no volume cannot be told from another.
        may_be_legacy = self._view.provisioners.unclaimed_export and not (
            provisioner == NFS_CSI_DRIVER or name in self._view.pvs_by_class
        )
        return self._targets.leaves_alone(provisioner) and not may_be_legacy

    def _is_on_the_server(self, storage_class: Obj) -> bool:
        export = export_of_class(self._view, storage_class)
        is_there = export and Selection(self._options).takes_server(export.server)
        return bool(is_there) and not is_scratch(storage_class)

    def _is_broken(self, provisioner: str) -> bool:
        return self._view.provisioners.lineage_of(provisioner) in ("legacy", "in-house")

    def _move(self, source: str, volumes: list[Volume]) -> ClassMove | None:
        live = self._view.storage_class(source)
        name = self._options.dest_class or source
        origins = {volume.provisioner for volume in volumes if volume.provisioner}
        if name == source:
            provisioner = live["provisioner"] if live else None
            ours = not volumes or provisioner in origins or self._is_broken(provisioner or "")
            if live and self._options.from_server and export_of_class(self._view, live):
                ours = self._is_on_the_server(live)
            if not name or not (ours if live else origins):
                return None
        install = self._install(source, live, volumes)
        if install is None:
            return None
        deletion, today = self._deletions(live, min(origins, default=None))
        existing = self._view.storage_class(name)
        successor = self.successor(live, name, install, deletion)
        replaces = bool(live and name == source and not serves_alike(live, successor))
        if existing and not replaces and existing["provisioner"] != install.provisioner:
            is_nfs = self._view.provisioners.lineage_of(existing["provisioner"])
            adopting = (
                f", or pass --install none --dest-provisioner {existing['provisioner']}"
                * bool(is_nfs)
            )
            raise UsageError(
                f"The class {name} exists already, and belongs to {existing['provisioner']}.",
                "To move to that class as it is, add --to class. Or choose another "
                f"--dest-class{adopting}.",
            )
        return ClassMove(
            source=source,
            source_uid=uid_of(live) if live and replaces else None,
            source_provisioner=live["provisioner"] if live else None,
            name=name,
            install=install.name,
            deletion=deletion,
            deletion_today=today,
            manifest=_without_history(existing) if existing and not replaces else successor,
            managed_by=self._managers_of(live),
        )

    def _install(self, source: str, live: Obj | None, volumes: list[Volume]) -> Install | None:
        seen = export_evidence(self._view, live) if live else ExportEvidence([], [])
        if not seen.candidates:
            if volumes and all(volume.new_folder for volume in volumes):
                return self._targets.installs[volumes[0].install or ""]
            seen = ExportEvidence(sorted({volume.folder.root for volume in volumes}), [])
        if not self._targets.agree_on(seen.candidates) or self._root_is_a_guess(live, seen):
            self.undecided[source] = seen
            return None
        if seen.candidates:
            self.evidence[source] = seen
            root = seen.candidates[0]
            there = next((volume for volume in volumes if volume.folder.root == root), None)
            if there and root not in seen.of_provisioner:
                return self._targets.installs[there.install or ""]
            return self._targets.install_for(root, dig(live, "mountOptions", default=[]))
        export = None
        server, path = self._options.nfs_server, self._options.nfs_path
        if live and server and path and self._is_broken(live["provisioner"]):
            export = Folder.at(server, path, path)
        export = export or self._view.provisioners.unclaimed_export
        if live and export:
            return self._targets.install_for(export, live.get("mountOptions") or [])
        return None

    def _root_is_a_guess(self, live: Obj | None, seen: ExportEvidence) -> bool:
        """Under a nested pathPattern, a folder's parent is not the export."""
        if not live or self._options.nfs_path or self._targets.destination.has_own_storage:
            return False
        is_nested = "/" in dig(live, "parameters", "pathPattern", default="").strip("/")
        shown = self._view.provisioners.known_exports(live["provisioner"])
        return is_nested and any(root.path not in shown for root in seen.candidates)

    def successor(self, live: Obj | None, name: str, install: Install, deletion: Deletion) -> Obj:
        """The class as it will be: what had an effect is kept, what had none is dropped."""
        live = live or {"metadata": {"name": ""}, "reclaimPolicy": "Delete"}
        pattern = dig(live, "parameters", "pathPattern")
        obeyed = self._view.provisioners.lineage_of(live.get("provisioner", "")) == "successor"
        kept = {"pathPattern": pattern} if pattern and obeyed else {}
        if live.get("provisioner") == install.provisioner == NFS_CSI_DRIVER:
            kept = live.get("parameters") or {}
        parameters = self._targets.destination.class_parameters(
            install,
            deletion,
            kept | self._options.class_parameter,
            self._view.snapshot.identity.version,
        )
        manifest = {
            "apiVersion": "storage.k8s.io/v1",
            "kind": kinds.STORAGE_CLASS.name,
            "metadata": _without_history(live)["metadata"]
            if name == name_of(live)
            else {"name": name},
            "provisioner": install.provisioner,
            "parameters": parameters | self._options.class_parameter,
            "mountOptions": self._targets.mount_options(
                live.get("mountOptions") or install.mount_options
            ),
        } | {field: live.get(field) for field in _KEPT_FIELDS}
        return {key: value for key, value in manifest.items() if value}


def pending_claims(view: View) -> list[Obj]:
    return [claim for claim in view.snapshot.all(kinds.PVC) if not dig(claim, "spec", "volumeName")]


def _without_history(storage_class: Obj) -> Obj:
    manifest = manifest_of(storage_class)
    notes = manifest["metadata"].pop("annotations", {})
    if kept := {key: value for key, value in notes.items() if key != LAST_APPLIED}:
        manifest["metadata"]["annotations"] = kept
    return manifest
