"""Folders that no PV and no workload names, and who does use a folder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from migrator.model import kinds
from migrator.model.folders import Folder, FolderIndex, is_within
from migrator.model.objects import annotations_of, name_of
from migrator.model.storage import export_in
from migrator.model.well_known import EXPORT_ANNOTATION
from migrator.planning.view import View
from migrator.provisioners.legacy import origin_of

ARCHIVE_PREFIX = "archived-"

Role = Literal["copy", "old", "replaced"]
"""A new folder that its app is not on, the one that it has left, or what a sync-back replaced."""


@dataclass(frozen=True)
class RunFolder:
    """A folder that the records of a run explain."""

    folder: Folder
    role: Role
    plan_id: str
    claim: str
    is_needed: bool
    """The run is not finalized, so a rollback or a resume may need it."""
    doubt: str | None = None
    """Why the records alone show that it may hold something unique."""
    fingerprint: str | None = None
    """What it must still match, if an app has run on it."""
    original: Folder | None = None
    """For a copy: the folder that its app is on."""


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


class FolderUsers:
    """By path alone: one server may go by several addresses."""

    def __init__(self, view: View, real_paths: Mapping[Folder, str]) -> None:
        self._index: FolderIndex[tuple[str, Folder]] = FolderIndex()
        for user, folder in self.named_in(view):
            for path in {folder.path, real_paths.get(folder, folder.path)}:
                self._index.add(Folder.at("", path), (user, folder._replace(path=path)))

    @staticmethod
    def named_in(view: View) -> list[tuple[str, Folder]]:
        pvs = ((f"the PV {name_of(pv)}", view.provisioners.locate(pv)) for pv in view.user_pvs)
        inline = (
            (workload.name, view.provisioners.on_its_export(folder))
            for folder, workload in view.consumers.inline_mounts
            if not workload.is_spent
        )
        return [(user, folder) for user, folder in (*pvs, *inline) if folder]

    def overlapping(self, path: str) -> Iterator[tuple[str, Folder]]:
        return self._index.overlapping(Folder.at("", path))

    def at_or_inside(self, path: str) -> Iterator[tuple[str, Folder]]:
        return self._index.at_or_inside(Folder.at("", path))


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


def plan_that_needs(run_folders: Iterable[RunFolder], path: str) -> str | None:
    needed = (entry for entry in run_folders if entry.is_needed)
    overlapping = (
        e for e in needed if is_within(path, e.folder.path) or is_within(e.folder.path, path)
    )
    return next((entry.plan_id for entry in overlapping), None)
