"""Recognises nfs-client-provisioner and its relatives. Goes by images and env, not by names."""

import posixpath
import re
from dataclasses import dataclass
from typing import Literal

from migrator.model import kinds
from migrator.model.folders import Folder, is_within, lineage
from migrator.model.objects import (
    Obj,
    Ref,
    annotations_of,
    controller_of,
    dig,
    name_of,
    namespace_of,
    owner_ref,
)
from migrator.model.plan import ClusterIdentity, Deletion
from migrator.model.snapshot import Snapshot
from migrator.model.storage import folder_of, provisioner_of
from migrator.model.well_known import EXPORT_ANNOTATION, RESCUED_ANNOTATION
from migrator.workloads.consumers import find_owner
from migrator.workloads.pods import is_finished, pod_spec_of, volumes_in

Lineage = Literal["legacy", "in-house", "successor"]

_HOST_KINDS = (
    kinds.DEPLOYMENT,
    kinds.STATEFUL_SET,
    kinds.DAEMON_SET,
    kinds.REPLICATION_CONTROLLER,
    kinds.REPLICA_SET,
    kinds.POD,
)
_MOUNT_PATH = "/persistentvolumes"
_ENV = ("PROVISIONER_NAME", "NFS_SERVER", "NFS_PATH")
_PARAMETERS = ("archiveondelete", "ondelete", "pathpattern")
_USUAL_NAMES = re.compile("fuseim|nfs-client|nfs-subdir")
_GO_FALSE = ("0", "f", "F", "false", "False", "FALSE")
_GO_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_ON_DELETE: dict[str, Deletion] = {"delete": "delete", "retain": "retain"}


@dataclass(frozen=True)
class Instance:
    """An object that runs a provisioner of this family."""

    obj: Obj
    container: str
    image: str
    name: str | None
    """None when it comes from a Secret or ConfigMap."""
    export: Folder | None
    root_claim: str | None
    """The claim through which it mounts the export, if it does so."""
    mounts_export: bool
    """At the path where the family's programs look for it."""

    @property
    def lineage(self) -> Lineage:
        program = self._program_and_tag[0]
        if "nfs-subdir-external-provisioner" in program:
            return "successor"
        if "nfs-client-provisioner" in program:
            # The successor was published under the old name for its first release.
            return "successor" if re.match(r"v?4\.", self._program_and_tag[1]) else "legacy"
        return "in-house"

    @property
    def always_archives(self) -> bool:
        return self.lineage == "legacy" and bool(re.match(r"v?[12]\.", self._program_and_tag[1]))

    @property
    def always_erases(self) -> bool:
        return "efs-provisioner" in self._program_and_tag[0]

    @property
    def has_provisioner_image(self) -> bool:
        return "provisioner" in self._program_and_tag[0]

    @property
    def doubt(self) -> str | None:
        """Why deleting the object might take down more than a provisioner."""
        first, *others = pod_spec_of(self.obj)["containers"]
        if others:
            names = ", ".join(str(container.get("name")) for container in (first, *others))
            return f"it has several containers ({names})"
        if self.lineage == "in-house" and not (self.has_provisioner_image and self.mounts_export):
            return f"its image {self.image} is not known as a provisioner"
        command = first.get("command")
        if command and "provisioner" not in posixpath.basename(str(command[0])):
            return f"it runs the command {command[0]}"
        return None

    def deletion(self, storage_class: Obj | None) -> Deletion | None:
        """What it does with the folder of a PV that it reclaims. None if that is not known."""
        parameters = dig(storage_class, "parameters", default={})
        if self.lineage == "in-house":
            if storage_class and self.always_erases:
                return "delete"
            return _deletion_by_unknown_program(parameters)
        if self.always_archives:
            return "archive"
        if storage_class is None:
            return "retain"
        if self.lineage == "successor" and parameters.get("onDelete") in _ON_DELETE:
            return _ON_DELETE[parameters["onDelete"]]
        return _by_archive_on_delete(parameters)

    @property
    def is_idle(self) -> bool:
        return bool(dig(self.obj, "spec", "replicas") == 0) or is_finished(self.obj)

    @property
    def _program_and_tag(self) -> tuple[str, str]:
        program, _, tag = self.image.partition("@")[0].rpartition("/")[2].partition(":")
        return program, tag


class Provisioners:
    """The family's instances in a cluster, joined to the names on PVs and classes."""

    def __init__(self, snapshot: Snapshot) -> None:
        candidates = [
            instance
            for kind in _HOST_KINDS
            for obj in snapshot.all(kind)
            if (instance := _instance_in(obj, snapshot))
        ]
        # An app whose manifest began as a copy of the provisioner's has its name and export.
        genuine = {
            (i.name, i.export) for i in candidates if i.lineage != "in-house" and not i.is_idle
        }
        self.everywhere = [
            i for i in candidates if i.has_provisioner_image or (i.name, i.export) not in genuine
        ]
        """Pods and ReplicaSets included."""
        self.instances = [found for found in self.everywhere if _is_outermost(found.obj, snapshot)]
        self.unnamed = [instance for instance in self.instances if instance.name is None]
        self._parents: dict[str, set[tuple[str, str]]] = {}
        self._exports: dict[str, set[tuple[str, str]]] = {}
        """The parents of folders with the default name, which lie directly under an export."""
        self._strangers = set(map(name_of, snapshot.all(kinds.CSI_DRIVER)))
        for pv in snapshot.all(kinds.PV):
            self._note(pv)
        self._traces = set(self._exports)
        for storage_class in snapshot.all(kinds.STORAGE_CLASS):
            name, parameters = storage_class["provisioner"], storage_class.get("parameters") or {}
            # Provisioners of other storage use both words too.
            if ("archiveOnDelete" in parameters and name not in self._strangers) or (
                "pathPattern" in parameters and name in self._parents
            ):
                self._traces.add(name)
        self._traces -= _of_other_families(snapshot)
        self.root_claims = {found.root_claim for found in self.everywhere if found.root_claim}
        self._named: dict[str, list[Instance]] = {}

    def _note(self, pv: Obj) -> None:
        name, folder = provisioner_of(pv), folder_of(pv["spec"])
        if name and folder and "nfs" in pv["spec"]:
            self._parents.setdefault(name, set()).add((folder.server, folder.export))
            if folder.path.endswith(f"-{name_of(pv)}"):
                self._exports.setdefault(name, set()).add((folder.server, folder.export))
        elif name:
            self._strangers.add(name)

    @property
    def refs(self) -> list[Ref]:
        return [Ref.of(instance.obj) for instance in self.everywhere]

    def serving(self, name: str) -> list[Instance]:
        """The instances that answer to `name`: those that run first, the least healthy first."""
        if name not in self._named:
            named = [instance for instance in self.instances if instance.name == name]
            found = named or [i for i in self.instances if self._serves_folders_of(i, name)]
            self._named[name] = sorted(found, key=lambda i: (i.is_idle, i.lineage == "successor"))
        return self._named[name]

    def possible_names(self, instance: Instance) -> list[str]:
        return [name for name in sorted(self._parents) if instance in self.serving(name)]

    def surely_serving(self, name: str) -> list[Instance]:
        """Without those that could as well be another provisioner on the same export."""
        return [i for i in self.serving(name) if i.name or self.possible_names(i) == [name]]

    @property
    def unclaimed_export(self) -> Folder | None:
        """That of the legacy provisioner which has neither a known name nor a volume."""
        unclaimed = [i for i in self.unnamed if not self.possible_names(i)]
        exports = {instance.export for instance in unclaimed if instance.lineage != "successor"}
        return exports.pop() if len(exports) == 1 else None

    def _serves_folders_of(self, instance: Instance, name: str) -> bool:
        export = instance.export
        return (
            instance.name is None
            and export is not None
            and any(
                server == export.server and is_within(parent, export.path)
                for server, parent in self._parents.get(name, ())
            )
        )

    def lineage_of(self, name: str) -> Lineage | None:
        """None for another family's. One that is gone is known by its folders and classes."""
        if serving := self.serving(name):
            return serving[0].lineage
        return "legacy" if name in self._traces else None

    def export_of(self, name: str) -> Folder | None:
        return next((instance.export for instance in self.serving(name) if instance.export), None)

    def exports_of(self, name: str) -> list[Folder]:
        """Several, where instances share a name."""
        return sorted({instance.export for instance in self._acting(name) if instance.export})

    def known_exports(self, name: str) -> set[str]:
        """The paths that an instance, or a folder with the default name, shows to be exports."""
        served = {instance.export.path for instance in self.serving(name) if instance.export}
        return served | {path for _, path in self._exports.get(name, ())}

    def _acting(self, name: str) -> list[Instance]:
        """Those that run or, if none does, those that could be started."""
        serving = self.serving(name)
        return [instance for instance in serving if not instance.is_idle] or serving

    def locate(self, pv: Obj) -> Folder | None:
        """A PV's folder, with the export that holds it."""
        folder = folder_of(pv["spec"], annotations_of(pv).get(EXPORT_ANNOTATION))
        if folder is None or "nfs" not in pv["spec"] or EXPORT_ANNOTATION in annotations_of(pv):
            return folder
        name = provisioner_of(pv) or ""
        exports = (i.export for i in (self.serving(name) if name else self.instances) if i.export)
        holding = [export for export in exports if is_within(folder.path, export.path)]
        on_its_server = [export for export in holding if export.server == folder.server]
        # A provisioner's own volumes may still name the server's former address.
        if found := on_its_server or (holding if name else []):
            return folder._replace(export=max((export.path for export in found), key=len))
        # With the provisioner gone, its other volumes show how deep the export's root lies.
        for path in lineage(folder.path):
            if (folder.server, path) in self._exports.get(name, ()):
                return folder._replace(export=path)
        parents = self._parents.get(name, set())
        roots = [
            p for p in lineage(posixpath.dirname(folder.path)) if (folder.server, p) in parents
        ]
        return folder._replace(export=roots[-1]) if roots else folder

    def on_its_export(self, folder: Folder) -> Folder:
        """An inline volume's folder, with the provisioner's export that holds it, if any does."""
        exports = [
            i.export for i in self.instances if i.export and i.export.server == folder.server
        ]
        holding = [export.path for export in exports if is_within(folder.path, export.path)]
        return folder._replace(export=max(holding, key=len, default=folder.export))

    def is_foreign(self, name: str) -> bool:
        """Whether the provisioner is seen to make volumes that are no plain `nfs` ones."""
        return name in self._strangers and name not in self._parents

    def deletion(self, name: str, storage_class: Obj | None) -> Deletion:
        """What the successor is to do with a reclaimed folder: as today, or if in doubt less."""
        if storage_class is None:
            return "retain"
        parameters = storage_class.get("parameters") or {}
        serving = self.serving(name)
        if serving and serving[0].always_archives:
            return "archive"
        if serving and all(instance.always_erases for instance in self._acting(name)):
            return "delete"
        program = next((instance.lineage for instance in self.surely_serving(name)), None)
        if program == "successor" and parameters.get("onDelete") == "delete":
            return "delete"
        # An unknown build may obey onDelete or not: take the reading that keeps the data.
        if program != "legacy" and parameters.get("onDelete") == "retain":
            return "retain"
        return _by_archive_on_delete(parameters)

    def deletion_today(self, name: str, storage_class: Obj | None) -> Deletion | None:
        """What `name` does with the folder of a PV that it reclaims. None if it may erase it."""
        if not self.lineage_of(name):
            return "delete"
        acting, sure = self._acting(name), self.surely_serving(name)
        if not acting and storage_class is None:
            return "retain"
        unknown = _deletion_by_unknown_program(dig(storage_class, "parameters", default={}))
        outcomes = {i.deletion(storage_class) if i in sure else unknown for i in acting}
        if outcomes == {"archive", "retain"}:
            return "archive"
        return unknown if not outcomes else outcomes.pop() if len(outcomes) == 1 else None


def _of_other_families(snapshot: Snapshot) -> set[str]:
    """Others name their folders alike, as Rook does. Their classes' parameters give them away."""
    keys: dict[str, set[str]] = {}
    for storage_class in snapshot.all(kinds.STORAGE_CLASS):
        given = storage_class.get("parameters") or {}
        keys.setdefault(storage_class["provisioner"], set()).update(map(str.lower, given))
    return {
        name
        for name, given in keys.items()
        if given and given.isdisjoint(_PARAMETERS) and not _USUAL_NAMES.search(name)
    }


def _by_archive_on_delete(parameters: Obj) -> Deletion:
    archive = str(parameters.get("archiveOnDelete", "true"))
    if archive in _GO_FALSE:
        return "delete"
    return "archive" if archive in _GO_TRUE else "retain"


def _deletion_by_unknown_program(parameters: Obj) -> Deletion | None:
    """It may ignore any parameter, so only a class that asks for erasure is believed."""
    erases = _by_archive_on_delete(parameters) == "delete"
    return "delete" if erases and parameters.get("onDelete") != "retain" else None


def origin_of(pv: Obj) -> str | None:
    """The provisioner that made the PV or, for a rescued one, should have."""
    return provisioner_of(pv) or annotations_of(pv).get(RESCUED_ANNOTATION)


def runs_provisioner(obj: Obj) -> bool:
    return _instance_in(obj, Snapshot(ClusterIdentity())) is not None


def doubt_about(obj: Obj, name: str) -> str | None:
    """Why the object is not surely the legacy provisioner `name`, and nothing else."""
    instance = _instance_in(obj, Snapshot(ClusterIdentity()))
    if instance is None:
        return "it does not run a provisioner"
    if instance.lineage == "successor":
        return f"it runs the maintained image {instance.image}"
    if instance.name not in (None, name):
        return f"its PROVISIONER_NAME is {instance.name}"
    return instance.doubt


def _is_outermost(obj: Obj, snapshot: Snapshot) -> bool:
    owner = controller_of(obj)
    return owner is None or not _runs_it_too(snapshot, owner_ref(obj, owner))


def _runs_it_too(snapshot: Snapshot, owner: Ref) -> bool:
    return owner.kind in _HOST_KINDS and find_owner(snapshot, owner) is not None


def _literal(value: str | None) -> str | None:
    """None for a value that Kubernetes puts together from other variables."""
    return None if value is None or "$(" in value else value


def _instance_in(obj: Obj, snapshot: Snapshot) -> Instance | None:
    for container in pod_spec_of(obj).get("containers") or []:
        env = {e.get("name"): _literal(e.get("value")) for e in container.get("env") or []}
        mounts = {
            posixpath.normpath(mount.get("mountPath", "")): mount.get("name")
            for mount in container.get("volumeMounts") or []
        }
        may_have_a_name = "PROVISIONER_NAME" in env or container.get("envFrom")
        if not all(key in env for key in _ENV) and not (_MOUNT_PATH in mounts and may_have_a_name):
            continue
        volume = next((v for v in volumes_in(obj) if v.get("name") == mounts.get(_MOUNT_PATH)), {})
        claim = dig(volume, "persistentVolumeClaim", "claimName")
        pv = None
        if claim:
            root = snapshot.get(kinds.PVC.ref(claim, namespace_of(obj)))
            pv = snapshot.get(kinds.PV.ref(dig(root, "spec", "volumeName", default="")))
            volume = dig(pv, "spec", default={})
        mounted = folder_of(volume)
        server = env.get("NFS_SERVER") or (mounted and mounted.server)
        path = env.get("NFS_PATH") or (mounted and mounted.path)
        instance = Instance(
            obj=obj,
            container=container.get("name", ""),
            image=container.get("image", ""),
            name=env.get("PROVISIONER_NAME"),
            export=Folder.at(server, path, path) if server and path else None,
            root_claim=f"{namespace_of(obj)}/{claim}" if claim else None,
            mounts_export=_MOUNT_PATH in mounts,
        )
        data = {v.get("name") for v in volumes_in(obj) if {"nfs", "persistentVolumeClaim"} & set(v)}
        mounts_like_an_app = (pv and provisioner_of(pv)) or any(
            name in data for at, name in mounts.items() if at != _MOUNT_PATH
        )
        if instance.has_provisioner_image or not mounts_like_an_app:
            return instance
    return None
