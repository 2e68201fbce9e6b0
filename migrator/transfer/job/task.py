"""One piece of work for a Job: a function of the toolbox, and the exports that it mounts."""

import hashlib
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from migrator.model.folders import Folder
from migrator.model.locations import Location
from migrator.transfer.script import FOR_A_POD, TO_STAY, as_text, toolbox
from migrator.transfer.transport import Call

STAYS = "stays"
"""In place of a digest: no later command can take over a pod that stays."""


class Mount(NamedTuple):
    export: Location
    writable: bool
    options: tuple[str, ...]


@dataclass
class Task:
    options_for: Callable[[Folder], tuple[str, ...]] = lambda _export: ()
    words: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    walks: bool = False
    """Whether its time grows with the data, so that --timeout does not bound it."""
    stays: bool = False
    beside: str = ""
    """A claim in its namespace. A pod that mounts a disk goes to the node where that is in use."""
    mounts: list[Mount] = field(default_factory=list)
    folders: dict[str, Location] = field(default_factory=dict)
    """By their paths in the container."""

    def for_call(self, call: Call) -> "Task":
        """With the mounts that this one has."""
        return replace(
            self,
            words=[*call.words],
            environment=as_text(call.variables),
            walks=bool(call.cancel),
            mounts=[*self.mounts],
            folders={},
        )

    def place(self, folder: Location, *, writable: bool = False) -> tuple[str, str]:
        """Mounts the folder's export, and gives the paths of both in the container."""
        export = folder.root
        fitting = (m for m in self.mounts if m.export == export and (m.writable or not writable))
        if not (mount := next(fitting, None)):
            options = self.options_for(export) if isinstance(export, Folder) else ()
            self.mounts.append(mount := Mount(export, writable, options))
        root = mount_point(self.mounts.index(mount))
        path = posixpath.normpath(f"{root}/{folder.relative}")
        self.folders[path] = folder
        return root, path

    @property
    def label(self) -> str:
        """For its Job's name."""
        return self.words[0].replace("_", "-")

    @property
    def exports(self) -> str:
        return " and ".join(dict.fromkeys(str(mount.export) for mount in self.mounts))

    @property
    def command(self) -> list[str]:
        script = f'{toolbox(TO_STAY)}"$@"' if self.stays else f'{toolbox(FOR_A_POD)}start "$@"'
        return ["sh", "-c", script, self.label, *self.words]

    @property
    def digest(self) -> str:
        """Equal for tasks that do the same."""
        return (
            STAYS if self.stays else short_hash(repr((self.command, self.mounts, self.environment)))
        )


def mount_point(index: int) -> str:
    return f"/mnt/{index}"


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
