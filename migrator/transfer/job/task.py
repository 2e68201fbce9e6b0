"""One piece of work for a Job: a function of the toolbox, and the exports that it mounts."""

import hashlib
import posixpath
from dataclasses import dataclass, field
from typing import NamedTuple

from migrator.model.folders import Folder
from migrator.transfer.script import FOR_A_POD, toolbox


class Mount(NamedTuple):
    export: Folder
    writable: bool


@dataclass
class Task:
    words: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    walks: bool = False
    """Whether its time grows with the data, so that --timeout does not bound it."""
    mounts: list[Mount] = field(default_factory=list)
    folders: dict[str, Folder] = field(default_factory=dict)
    """By their paths in the container."""

    def place(self, folder: Folder, *, writable: bool = False) -> tuple[str, str]:
        """Mounts the folder's export, and gives the paths of both in the container."""
        mount = Mount(folder.root, writable)
        if mount not in self.mounts:
            self.mounts.append(mount)
        root = mount_point(self.mounts.index(mount))
        path = posixpath.normpath(f"{root}/{folder.relative}")
        self.folders[path] = folder
        return root, path

    @property
    def label(self) -> str:
        """For its Job's name."""
        return self.words[0].replace("_", "-")

    @property
    def command(self) -> list[str]:
        return ["sh", "-c", f'{toolbox(FOR_A_POD)}start "$@"', self.label, *self.words]

    @property
    def digest(self) -> str:
        """Equal for tasks that do the same."""
        return short_hash(repr((self.command, self.mounts, self.environment)))


def mount_point(index: int) -> str:
    return f"/mnt/{index}"


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
