"""One piece of work for a Job: a script, the exports it mounts, and what it answered."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from typing import NamedTuple, TypeVar

from migrator.model.folders import Folder
from migrator.transfer.script import SHARED_PARTS, Record

Item = TypeVar("Item")
_FOLDERS_A_JOB = 1000


class Mount(NamedTuple):
    export: Folder
    writable: bool


@dataclass
class Task:
    script: str
    subject: str
    """Reads like `Copying a:/x to b:/y`."""
    arguments: list[str] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    walks: bool = False
    """Whether its time grows with the data, so that --timeout does not bound it."""

    def mount(self, folder: Folder, *, writable: bool = False) -> str:
        """Where the export that holds `folder` appears in the container."""
        mount = Mount(folder.root, writable)
        if mount not in self.mounts:
            self.mounts.append(mount)
        return mount_point(self.mounts.index(mount))

    def add_folder(self, folder: Folder, *, writable: bool = False) -> None:
        self.arguments += [self.mount(folder, writable=writable), folder.relative]

    @property
    def command(self) -> list[str]:
        scripts = files(__package__) / "scripts"
        shared = files("migrator.transfer") / "scripts"
        common = [*(shared / f"{part}.sh" for part in SHARED_PARTS), scripts / "common.sh"]
        parts = [file.read_text() for file in (*common, scripts / f"{self.script}.sh")]
        return ["sh", "-c", "\n".join([*parts, 'start "$@"']), self.script, *self.arguments]

    @property
    def digest(self) -> str:
        """Equal for tasks that do the same."""
        return short_hash(repr((self.command, self.mounts, self.environment)))


def batches(items: Iterable[Item], export_of: Callable[[Item], Folder]) -> Iterator[list[Item]]:
    """One export a Job, so that one that cannot be mounted spoils no other's answer."""
    grouped: dict[Folder, list[Item]] = {}
    for item in items:
        grouped.setdefault(export_of(item), []).append(item)
    for group in grouped.values():
        for start in range(0, len(group), _FOLDERS_A_JOB):
            yield group[start : start + _FOLDERS_A_JOB]


def mount_point(index: int) -> str:
    return f"/mnt/{index}"


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Answer:
    """A task's log. Lines such as `@word value` are its results; the rest is what tools said."""

    log: str

    def all(self, word: str) -> list[str]:
        prefix = f"@{word} "
        return [line[len(prefix) :] for line in self.log.split("\n") if line.startswith(prefix)]

    def last(self, word: str) -> str | None:
        return next(reversed(self.all(word)), None)

    @property
    def records(self) -> list[Record]:
        lines = (line[1:].partition(" ") for line in self.log.split("\n") if line.startswith("@"))
        return [Record(name, value) for name, _, value in lines]

    @property
    def is_complete(self) -> bool:
        return "@done" in self.log.split("\n")

    @property
    def remarks(self) -> list[str]:
        return [line for line in self.log.split("\n") if line.strip() and line[0] != "@"]
