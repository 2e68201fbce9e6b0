"""The listing of a volume, kept up to date by walking it or by what a watcher has heard."""

import hashlib
import os
from typing import Callable, Dict, Iterable, Iterator, List, Optional, Set, Union

from .entries import VANISHED, inode_in, is_folder, stamp_of, unpack, without_device

ROOT = b"."
Listing = Dict[bytes, Dict[bytes, bytes]]
"""By folder: the stamp of each path in it. Paths start with `./`, and the root is in b""."""


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


def with_parents(paths: Iterable[bytes]) -> Set[bytes]:
    found: Set[bytes] = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = parent_of(path)
    return found


def weight_of(path: bytes, state: bytes) -> int:
    """A tree's digest is the sum of these, so that it can follow single changes."""
    return int.from_bytes(hashlib.sha256(path + b"\0" + state).digest(), "big")


def digest_text(total: int) -> str:
    return "%032x" % (total % (1 << 128))


class Tree:
    def __init__(self, root: bytes, left_alone: str = "") -> None:
        self.root = root
        self.left_alone = {b"./" + os.fsencode(name) for name in left_alone.split()}
        """A filer's snapshot folders."""
        self.folders: Listing = {b"": {}}
        self.inodes: Dict[int, Union[bytes, Set[bytes]]] = {}
        self.unlisted: Set[bytes] = set()
        """Folders that were moved or replaced just as they were to be listed."""
        self._total: Optional[int] = None
        self._newest = 0

    def __iter__(self) -> Iterator[bytes]:
        return (path for entries in self.folders.values() for path in entries)

    def full(self, path: bytes) -> bytes:
        return self.root + path[1:]

    def stamp(self, path: bytes) -> Optional[bytes]:
        return self.folders.get(parent_of(path), {}).get(path)

    def paths_of(self, inode: int) -> Set[bytes]:
        paths = self.inodes.get(inode, set())
        return {paths} if isinstance(paths, bytes) else set(paths)

    def names_of(self, inode: int, device: int) -> List[bytes]:
        """Two btrfs subvolumes use the same numbers."""
        stamps = ((path, self.stamp(path)) for path in self.paths_of(inode))
        return sorted(path for path, stamp in stamps if stamp and unpack(stamp).device == device)

    def hard_links_of(self, path: bytes) -> List[bytes]:
        """All names of its file in the volume, if there are several."""
        stamp = self.stamp(path)
        if not stamp or isinstance(self.inodes[inode_in(stamp)], bytes) or is_folder(stamp):
            return []
        own = unpack(stamp)
        names = self.names_of(own.inode, own.device)
        return names if names[1:] else []

    def adopt(self, folders: Listing) -> None:
        """Starts from a saved listing."""
        self.folders = folders
        for entries in folders.values():
            for path, stamp in entries.items():
                self._index(path, stamp)

    def summary(self) -> str:
        """Of all stamps, with the newest ctime. It costs nothing from the second call on."""
        if self._total is None:
            self._total = 0
            for entries in self.folders.values():
                for path, stamp in entries.items():
                    self._count(path, stamp, 1)
        return f"{digest_text(self._total or 0)}:{self._newest}"

    def walk(self) -> Set[bytes]:
        """Lists everything again, and returns the paths whose stamps changed."""
        return self._relist({ROOT}, set(), lambda _path: True)

    def look_at(self, paths: Set[bytes], heard: Set[bytes]) -> Set[bytes]:
        """The same for some paths. Folders that changed or were `heard` of are listed too."""
        folders = {path for path in heard if path in self.folders} | self.unlisted
        return self._relist(folders, paths | heard, lambda _path: False)

    def _relist(
        self, folders: Set[bytes], singles: Set[bytes], always: Callable[[bytes], bool]
    ) -> Set[bytes]:
        changed: Set[bytes] = set()
        self.unlisted = set()
        by_parent: Dict[bytes, List[bytes]] = {}
        for path in singles - {ROOT}:
            by_parent.setdefault(parent_of(path), []).append(path)
        if self._put(ROOT, stamp_of(os.lstat(self.root)), changed):
            folders.add(ROOT)
        whole = set(folders)
        # From the end, so parents come first: listing one may show that its children are gone.
        waiting = sorted(folders | by_parent.keys(), reverse=True)
        while waiting:
            folder = waiting.pop()
            some = by_parent.pop(folder, [])
            if folder in whole or some:
                found = self._list(folder, None if folder in whole else some, changed)
                whole.discard(folder)
                below = [p for p in found if p in self.folders and (p in changed or always(p))]
                whole.update(below)
                waiting += below
        return changed

    def _list(self, folder: bytes, some: Optional[List[bytes]], changed: Set[bytes]) -> List[bytes]:
        """Notes the stamps of some of its entries or of all, and returns their paths."""
        opened = self._open_folder(folder)
        if opened is None:
            return []
        known, prefix = self.folders[folder], folder + b"/"
        try:
            if some is None:
                paths = [prefix + name for name in os.listdir(b"/proc/self/fd/%d" % opened)]
                gone = known.keys() - set(paths)
            else:
                paths, gone = some, set()
            if folder == ROOT:
                gone |= known.keys() & self.left_alone
                paths = [path for path in paths if path not in self.left_alone]
            start = len(prefix)
            for path in paths:
                try:
                    stamp = stamp_of(os.lstat(path[start:], dir_fd=opened))
                except FileNotFoundError:
                    gone.add(path)
                else:
                    if known.get(path) != stamp:
                        self._put(path, stamp, changed)
        except FileNotFoundError:
            self.unlisted.add(folder)
            return []
        finally:
            os.close(opened)
        for path in gone:
            self._put(path, None, changed)
        return paths

    def _open_folder(self, folder: bytes) -> Optional[int]:
        """Only the very folder that was listed: its path may lead to another for a moment."""
        stamp = self.stamp(folder)
        if not stamp or folder not in self.folders:
            return None
        try:
            opened = os.open(self.full(folder), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError as error:
            if error.errno not in VANISHED:
                raise
        else:
            if os.fstat(opened).st_ino == inode_in(stamp):
                return opened
            os.close(opened)
        self.unlisted.add(folder)
        return None

    def _put(self, path: bytes, stamp: Optional[bytes], changed: Set[bytes]) -> bool:
        entries = self.folders[parent_of(path)]
        old = entries.get(path)
        if old == stamp:
            return False
        changed.add(path)
        if path in self.folders and not (stamp and is_folder(stamp)):
            for child in list(self.folders[path]):
                self._put(child, None, changed)
            del self.folders[path]
        if old:
            del entries[path]
            self._count(path, old, -1)
        if stamp:
            entries[path] = stamp
            self._count(path, stamp, 1)
            # Before the old one goes, so that the watcher never finds a kept inode unknown.
            self._index(path, stamp)
            if is_folder(stamp):
                self.folders.setdefault(path, {})
        if old and not (stamp and inode_in(stamp) == inode_in(old)):
            self._unindex(path, inode_in(old))
        return True

    def _index(self, path: bytes, stamp: bytes) -> None:
        inode = inode_in(stamp)
        known = self.inodes.setdefault(inode, path)
        if isinstance(known, set):
            known.add(path)
        elif known != path:
            self.inodes[inode] = {known, path}

    def _unindex(self, path: bytes, inode: int) -> None:
        known = self.inodes[inode]
        if isinstance(known, bytes):
            del self.inodes[inode]
            return
        known.discard(path)
        if len(known) == 1:
            self.inodes[inode] = next(iter(known))

    def _count(self, path: bytes, stamp: bytes, sign: int) -> None:
        if self._total is not None:
            self._total += sign * weight_of(path, without_device(stamp))
            self._newest = max(self._newest, unpack(stamp).ctime)
