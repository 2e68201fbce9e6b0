"""What planning and the steps ask of a destination provisioner."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.objects import Obj
from migrator.model.options import Options
from migrator.model.plan import Deletion, Install, Volume
from migrator.model.snapshot import Snapshot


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

    name: str
    adopts = False
    """Whether it can take over a legacy PV as it stands."""
    is_server = False
    """Whether it is an NFS server itself, whose address is known only once it runs."""
    folder_parameters: tuple[str, ...] = ()
    """The class parameters, in lower case, that choose a volume's folder."""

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
        self, install: Install, deletion: Deletion, kept: dict[str, str]
    ) -> dict[str, str]:
        """`kept` holds the other parameters that had an effect before, such as a pathPattern."""

    def namespace_labels(self) -> dict[str, str]:
        """Labels that its namespace needs, where migrate makes it."""
        return {}

    def why_no_repoint(self, install: Install, folder: Folder) -> str | None:
        """Why it could not safely own a PV on the existing `folder`; None when it can."""
        return f"{self.name} cannot serve an existing folder"

    def static_source(self, folder: Folder, pv_name: str, deletion: Deletion) -> Obj:
        """The source part of a PV's spec for an existing folder."""
        return {"nfs": {"server": folder.server, "path": folder.path}}

    def check_plan(
        self, snapshot: Snapshot, options: Options, volumes: Sequence[Volume]
    ) -> list[Finding]:
        """Findings about the whole plan. Raises UsageError for options that cannot work."""
        return []

    def check_app(
        self,
        snapshot: Snapshot,
        options: Options,
        volumes: Sequence[Volume],
        pod_specs: dict[str, Obj],
    ) -> list[Finding]:
        """Findings about one app. `pod_specs` maps its workloads' names to their pod specs."""
        return []
