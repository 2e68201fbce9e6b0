"""What planning and the steps ask of a destination provisioner."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.locations import Location
from migrator.model.objects import Obj
from migrator.model.options import Options
from migrator.model.placement import NFS_SCC
from migrator.model.plan import Deletion, Install, Volume
from migrator.model.snapshot import Snapshot
from migrator.model.storage import folder_of
from migrator.routes import Does
from migrator.workloads.consumers import Workload

POD_SECURITY_LABEL = "pod-security.kubernetes.io/enforce"


@dataclass(frozen=True)
class HelmRelease:
    name: str
    namespace: str
    chart: str
    repository: str
    version: str
    values: Obj


class Destination(ABC):
    """`version` is the cluster's, such as `v1.20.3`, or None when it is not known."""

    adopts = False
    """Whether it can take over a legacy PV as it stands."""
    has_own_storage = False
    """Whether its volumes lie on no existing export: it is a server itself, or is not NFS."""
    folder_parameters: tuple[str, ...] = ()
    """The class parameters, in lower case, that choose a volume's folder."""
    images: tuple[str, ...] = ("provisioner",)
    """The names by which --image replaces its images."""
    known_parameters: tuple[str, ...] | None = None
    """What --class-parameter may set, where any other key would make provisioning fail."""
    default_provisioner: str | None = None
    """The name that every installation of it has, if there is one."""
    is_privileged = False
    """Whether its pods need more than the Pod Security level `baseline` allows."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def install(self, export: Folder, mount_options: list[str], options: Options) -> Install:
        """The instance that serves `export`. Equal arguments give an equal name."""

    @abstractmethod
    def manifests(self, install: Install, options: Options, version: str | None) -> list[Obj]:
        """In the order in which they are applied, without the Namespace and the classes."""

    @abstractmethod
    def helm_release(self, install: Install, options: Options, version: str | None) -> HelmRelease:
        """The same through the upstream chart, which must make no class."""

    @abstractmethod
    def class_parameters(
        self, install: Install, deletion: Deletion, kept: dict[str, str], version: str | None = None
    ) -> dict[str, str]:
        """`kept` holds the other parameters that had an effect before, such as a pathPattern."""

    def required_parameters(self, version: str | None) -> dict[str, str]:
        """Those that a class needs on this Kubernetes version, which its plan may not know."""
        return {}

    def namespace_labels(self) -> dict[str, str]:
        """Labels that its namespace needs, where migrate makes it."""
        return {POD_SECURITY_LABEL: "privileged" if self.is_privileged else "baseline"}

    @property
    def scc(self) -> str:
        """The SecurityContextConstraints that its pods need on OpenShift."""
        return "privileged" if self.is_privileged else NFS_SCC

    def volume_folder(self, install: Install, pv: Obj) -> Location | None:
        """The folder of a PV that it provisioned."""
        return folder_of(pv["spec"], install.path)

    def check_options(self, options: Options) -> None:
        """Raises UsageError for options that cannot work with it in any cluster."""
        return

    def why_no_repoint(self, install: Install, folder: Folder) -> str | None:
        """Why it could not safely own a PV on the existing `folder`; None when it can."""
        return f"{self.name} cannot serve an existing folder"

    def static_source(self, folder: Folder, pv_name: str, deletion: Deletion) -> Obj:
        """The source part of a PV's spec for an existing folder."""
        return {"nfs": {"server": folder.server, "path": folder.path}}

    def access_modes(
        self, snapshot: Snapshot, options: Options, volume: Volume
    ) -> dict[str, list[str]]:
        """The claim's, by side. Empty where they stay."""
        return {}

    def check_plan(
        self, snapshot: Snapshot, options: Options, volumes: Sequence[Volume]
    ) -> list[Finding]:
        """Findings about the whole plan. Raises UsageError for options that cannot work."""
        return []

    def check_room(self, options: Options, data_bytes: int, due: Sequence[Volume]) -> list[Finding]:
        """For a server of its own, which no mover can ask before it runs. `data_bytes` is all that
        it must hold, as far as that is measured; the volumes `due` are yet to be provisioned."""
        return []

    def check_app(
        self,
        snapshot: Snapshot,
        options: Options,
        volumes: Sequence[Volume],
        workloads: list[Workload],
    ) -> list[Finding]:
        """Findings about one app."""
        return []


def instance_name(prefix: str, export: Folder, mount_options: list[str], options: Options) -> str:
    identity = f"{export} {options.install_namespace} {','.join(mount_options)}"
    return f"{prefix}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def pull_secrets(options: Options) -> list[Obj]:
    return [{"name": name} for name in options.image_pull_secret]


def image_values(reference: str) -> Obj:
    """For a chart that writes `repository:tag`. A digest survives being cut at its colon."""
    repository, _, tag = reference.rpartition(":")
    if not repository or "/" in tag:
        repository, tag = reference, "latest"
    return {"repository": repository, "tag": tag}


def kept_on_delete(volumes: Sequence[Volume]) -> list[Volume]:
    """The moved volumes whose files the provisioner archives or keeps when their claim goes."""
    return [
        volume
        for volume in volumes
        if volume.does(Does.REBIND)
        and volume.reclaim_policy == "Delete"
        and volume.deletion != "delete"
    ]
