"""Folders that no PV and no workload names, and who does use a folder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple

from migrator.model import kinds
from migrator.model.drivers import may_be_nfs, nfs_folder_of, node_path_of
from migrator.model.folders import Folder, FolderIndex, is_within
from migrator.model.locations import AnyLocation_co, Location
from migrator.model.objects import Kind, Obj, Ref, annotations_of, name_of
from migrator.model.storage import export_in, folder_of
from migrator.model.well_known import EXPORT_ANNOTATION, is_scratch
from migrator.planning.view import View
from migrator.provisioners.legacy import origin_of
from migrator.state.records import Evidence, Receipt
from migrator.workloads.consumers import is_old_revision
from migrator.workloads.pods import is_finished, volumes_in
from migrator.workloads.recipes import is_finished_job

ARCHIVE_PREFIX = "archived-"

Role = Literal["copy", "old", "replaced"]
"""A new folder that its app is not on, the one that it has left, or what a sync-back replaced."""


@dataclass(frozen=True)
class RunFolder(Generic[AnyLocation_co]):
    """A folder that the records of a run explain."""

    folder: AnyLocation_co
    role: Role
    plan_id: str
    claim: str
    is_needed: bool
    """The run is not finalized, so a rollback or a resume may need it."""
    pv: str
    """The name of its volume's old PV."""
    counterpart: Location | None = None
    """Where its data is meant to be too, after all later runs."""
    evidence: Evidence | None = None
    """Of the cutover that left it."""
    seal: str | None = None
    receipt: Receipt | None = None
    is_half_deleted: bool = False
    lacks: tuple[str, ...] = ()
    """What it or its counterpart cannot hold."""
    excludes: tuple[str, ...] = ()
    """The paths that its copy was made without."""
    other_cluster: str | None = None
    """The one that its app was moved from, whose PV may still name it."""


@dataclass
class RunFolders:
    """What the records of all runs say about folders."""

    entries: list[RunFolder[Folder]] = field(default_factory=list)
    """Where several know a folder, the last counts."""
    exports: list[Folder] = field(default_factory=list)
    """Those that runs have moved volumes off or to."""
    logins: dict[str, str] = field(default_factory=dict)
    """By the name of a server that a run has moved volumes to: the SSH login that it used."""
    servers: set[str] = field(default_factory=set)
    """Those of volumes with no provisioner, to which no known export may lead."""
    new_pvs: set[str] = field(default_factory=set)

    def plan_that_needs(self, path: str, *, but: str = "") -> str | None:
        needed = (entry for entry in self.entries if entry.is_needed and entry.pv != but)
        overlapping = (
            e for e in needed if is_within(path, e.folder.path) or is_within(e.folder.path, path)
        )
        return next((entry.plan_id for entry in overlapping), None)


@dataclass
class Leftover:
    folder: Folder
    kind: Role | Literal["archive", "orphan", "files"]
    is_unique: bool | None
    """Whether it holds something that exists nowhere else. None if that cannot be told."""
    why: str
    bytes: int | None = None
    needed_by: str | None = None
    """The id of a plan."""
    to_accept: tuple[str, ...] = ()
    """The codes without which it is not removed even by name."""
    is_accepted: bool = False
    """All that speaks for its data has been."""


class User(NamedTuple):
    name: str
    folder: Folder
    """With no server, it is a path on a node, and that node may be the server."""
    pv: str = ""


def users_in(view: View) -> list[User]:
    """Of any driver. Not the provisioners and movers, which mount whole exports."""
    found = [
        (f"the PV {name_of(pv)}", view.provisioners.locate(pv) or _place(pv["spec"]), name_of(pv))
        for pv in view.pvs_of_users
    ]
    found += [
        (workload.name, view.provisioners.on_its_export(folder), "")
        for folder, workload in view.consumers.inline_mounts
        if not workload.is_spent
    ]
    found += [
        (str(Ref.of(obj)), _place(volume), "")
        for obj in view.snapshot
        if Kind.of(obj) != kinds.PV and not is_over(obj)
        for volume in volumes_in(obj)
        if not folder_of(volume)
    ]
    return [User(name, folder, pv) for name, folder, pv in found if folder]


def unplaced_pvs(view: View) -> list[Obj]:
    """Those that may be NFS, and hold no address."""
    return [
        pv for pv in view.pvs_of_users if may_be_nfs(pv["spec"]) and not nfs_folder_of(pv["spec"])
    ]


def is_over(obj: Obj) -> bool:
    return is_finished(obj) or is_finished_job(obj) or is_scratch(obj) or is_old_revision(obj)


def _place(source: Obj) -> Folder | None:
    path = node_path_of(source)
    return Folder.at("", path) if path else nfs_folder_of(source)


class FolderUsers:
    """By path alone: one server may go by several addresses."""

    def __init__(self, users: Iterable[User] = ()) -> None:
        self._index: FolderIndex[User] = FolderIndex()
        for user in users:
            self.add(user, user.folder.path)

    def add(self, user: User, path: str) -> None:
        self._index.add(Folder.at("", path), user)

    def at_or_inside(self, path: str) -> Iterator[User]:
        return self._index.at_or_inside(Folder.at("", path))

    def around(self, path: str) -> Iterator[User]:
        """Many a pod mounts its node's root, so only NFS mounts count."""
        return (user for user in self._index.around(Folder.at("", path)) if user.folder.server)


def exports_in(view: View, known: Sequence[Folder]) -> list[Folder]:
    """Not the parent of a hand-written path, which may be any folder of the server."""
    family = view.provisioners
    made = (
        family.locate(pv)
        for pv in view.user_pvs
        if origin_of(pv) or EXPORT_ANNOTATION in annotations_of(pv)
    )
    found = [
        *known,
        *(folder.root for folder in made if folder),
        *(instance.export for instance in family.instances),
        *map(export_in, view.snapshot.all(kinds.STORAGE_CLASS)),
    ]
    return sorted({export for export in found if export})
