"""Recognises nfs-client-provisioner and its relatives. Names prove nothing; images and env do."""

import posixpath
import re
from dataclasses import dataclass
from typing import Literal

from migrator.model import kinds
from migrator.model.folders import Folder, is_within, lineage
from migrator.model.marks import EXPORT_ANNOTATION, RESCUED_ANNOTATION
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
_GO_FALSE = ("0", "f", "F", "false", "False", "FALSE")
_GO_TRUE = ("1", "t", "T", "true", "True", "TRUE")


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
    def is_idle(self) -> bool:
        return bool(dig(self.obj, "spec", "replicas") == 0) or is_finished(self.obj)

    @property
    def _program_and_tag(self) -> tuple[str, str]:
        program, _, tag = self.image.partition("@")[0].rpartition("/")[2].partition(":")
        return program, tag


class Provisioners:
    """The family's instances in a cluster, joined to the names on PVs and classes."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.everywhere = [
            instance
            for kind in _HOST_KINDS
            for obj in snapshot.all(kind)
            if (instance := _instance_in(obj, snapshot))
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

    def locate(self, pv: Obj) -> Folder | None:
        """A PV's folder, with the export that holds it."""
        folder = folder_of(pv["spec"], annotations_of(pv).get(EXPORT_ANNOTATION))
        if folder is None or "nfs" not in pv["spec"] or EXPORT_ANNOTATION in annotations_of(pv):
            return folder
        name = provisioner_of(pv) or ""
        for instance in self.serving(name) if name else self.instances:
            export = instance.export
            # A provisioner's own volumes may still name the server's former address.
            on_its_server = export and (name or export.server == folder.server)
            if export and on_its_server and is_within(folder.path, export.path):
                return folder._replace(export=export.path)
        # With the provisioner gone, its other volumes show how deep the export's root lies.
        for path in lineage(folder.path):
            if (folder.server, path) in self._exports.get(name, ()):
                return folder._replace(export=path)
        parents = self._parents.get(name, set())
        roots = [
            p for p in lineage(posixpath.dirname(folder.path)) if (folder.server, p) in parents
        ]
        return folder._replace(export=roots[-1]) if roots else folder

    def deletion(self, name: str, storage_class: Obj | None) -> Deletion:
        """What the provisioner does today with the folder of a PV that it reclaims."""
        if storage_class is None:
            return "retain"
        parameters = storage_class.get("parameters") or {}
        serving = self.serving(name)
        if serving and serving[0].always_archives:
            return "archive"
        program = next((instance.lineage for instance in self.surely_serving(name)), None)
        if program == "successor" and parameters.get("onDelete") == "delete":
            return "delete"
        # An unknown build may obey onDelete or not: take the reading that keeps the data.
        if program != "legacy" and parameters.get("onDelete") == "retain":
            return "retain"
        archive = str(parameters.get("archiveOnDelete", "true"))
        if archive in _GO_FALSE:
            return "delete"
        return "archive" if archive in _GO_TRUE else "retain"


def origin_of(pv: Obj) -> str | None:
    """The provisioner that made the PV or, for a rescued one, should have."""
    return provisioner_of(pv) or annotations_of(pv).get(RESCUED_ANNOTATION)


def runs_provisioner(obj: Obj) -> bool:
    return _instance_in(obj, Snapshot(ClusterIdentity())) is not None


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
        if not all(key in env for key in _ENV) and not (
            _MOUNT_PATH in mounts and container.get("envFrom")
        ):
            continue
        volume = next((v for v in volumes_in(obj) if v.get("name") == mounts.get(_MOUNT_PATH)), {})
        claim = dig(volume, "persistentVolumeClaim", "claimName")
        if claim:
            root = snapshot.get(kinds.PVC.ref(claim, namespace_of(obj)))
            pv = snapshot.get(kinds.PV.ref(dig(root, "spec", "volumeName", default="")))
            volume = dig(pv, "spec", default={})
        mounted = folder_of(volume)
        server = env.get("NFS_SERVER") or (mounted and mounted.server)
        path = env.get("NFS_PATH") or (mounted and mounted.path)
        return Instance(
            obj=obj,
            container=container.get("name", ""),
            image=container.get("image", ""),
            name=env.get("PROVISIONER_NAME"),
            export=Folder.at(server, path, path) if server and path else None,
            root_claim=f"{namespace_of(obj)}/{claim}" if claim else None,
        )
    return None
