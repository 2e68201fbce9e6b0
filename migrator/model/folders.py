"""Folders on NFS servers, and how they relate."""

import posixpath
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")


def server_key(server: str) -> str:
    """Equal for spellings of one name."""
    return server.strip("[]").rstrip(".").lower()


def clean_path(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


def is_within(path: str, root: str) -> bool:
    """Whether clean `path` is clean `root` or lies under it."""
    return path == root or path.startswith(root.rstrip("/") + "/")


def lineage(path: str) -> Iterator[str]:
    """A clean path, then each of its parents up to `/`."""
    yield path
    while path != "/":
        path = posixpath.dirname(path)
        yield path


def tails(path: str) -> Iterator[str]:
    """What a server may call a clean path, if it exports from below its root (fsid=0, a NAS)."""
    parts = path.split("/")
    return ("/" + "/".join(parts[start:]) for start in range(2, len(parts)))


class Folder(NamedTuple):
    """A folder as a PV names it. Its real path must never leave `export`."""

    server: str
    path: str
    export: str

    @classmethod
    def at(cls, server: str, path: str, export: str | None = None) -> "Folder":
        """With no export, or one that does not hold the folder, its parent is taken."""
        path = clean_path(path)
        if export is None or not is_within(path, clean_path(export)):
            export = posixpath.dirname(path)
        return cls(server, path, clean_path(export))

    @classmethod
    def parse(cls, text: str, export: str | None = None) -> "Folder":
        """From `SERVER:/PATH`."""
        server, _, path = text.partition(":/")
        return cls.at(server, path, export)

    @property
    def root(self) -> "Folder":
        return Folder(self.server, self.export, self.export)

    @property
    def relative(self) -> str:
        return posixpath.relpath(self.path, self.export)

    def __str__(self) -> str:
        return f"{self.server}:{self.path}"


class FolderIndex(Generic[Item]):
    """Finds the items whose folder equals, contains or lies inside a given one."""

    def __init__(self, entries: Iterable[tuple[Folder, Item]] = ()) -> None:
        self._at: dict[tuple[str, str], list[Item]] = {}
        self._under: dict[tuple[str, str], list[Item]] = {}
        for folder, item in entries:
            self.add(folder, item)

    def add(self, folder: Folder, item: Item) -> None:
        own, *parents = _places(folder)
        self._at.setdefault(own, []).append(item)
        for parent in parents:
            self._under.setdefault(parent, []).append(item)

    def at_or_inside(self, folder: Folder) -> Iterator[Item]:
        own = _places(folder)[0]
        return chain(self._at.get(own, ()), self._under.get(own, ()))

    def around(self, folder: Folder) -> Iterator[Item]:
        return chain.from_iterable(self._at.get(parent, ()) for parent in _places(folder)[1:])

    def at_or_around(self, folder: Folder) -> Iterator[Item]:
        return chain(self._at.get(_places(folder)[0], ()), self.around(folder))

    def overlapping(self, folder: Folder) -> Iterator[Item]:
        return chain(self.at_or_inside(folder), self.around(folder))


def _places(folder: Folder) -> list[tuple[str, str]]:
    return [(folder.server.lower(), path) for path in lineage(folder.path)]
