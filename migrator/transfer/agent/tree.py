"""The listing of a volume, kept up to date by walking it or by what a watcher has heard."""

import hashlib
import os
import stat
from contextlib import suppress
from typing import Callable, Collection, Dict, Iterable, Iterator, List, Optional, Set, Tuple

from . import entries, system
from .entries import GONE, VANISHED, inode_in, is_folder, stamp_of, unpack, without_device
from .inodes import Inodes
from .shelf import SLICE, Packed, Paths, Shelf, parent_of

ROOT = b"."
"""Other paths start with `./`."""

STAYS_UNPACKED = 12 * SLICE
"""A listing of up to this many entries is not worth packing."""

Saved = Tuple[Packed, Optional[int], int]

_FOLDERS_AT_ONCE = 1000


def with_parents(paths: Iterable[bytes]) -> Set[bytes]:
    found: Set[bytes] = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = parent_of(path)
    return found


def weight_of(path: bytes, state: bytes) -> bytes:
    """A tree's digest is the sum of these, so that it can follow single changes."""
    return hashlib.sha256(path + b"\0" + state).digest()[16:]


def digest_text(total: int) -> str:
    return "%032x" % (total % (1 << 128))


class Tree:
    def __init__(
        self, root: bytes, left_alone: Iterable[str] = (), shared: Optional[Inodes] = None
    ) -> None:
        """`shared` is for one of many that a process holds."""
        self.root = root
        self.left_alone = {b"./" + os.fsencode(name) for name in left_alone}
        """A filer's snapshot folders, and the paths that the operator leaves out."""
        self._holding_left_alone = set(map(parent_of, self.left_alone))
        self.stamps = Shelf(unpacked_up_to=SLICE // 10 if shared else STAYS_UNPACKED)
        self.inodes = shared or Inodes()
        self.folders: Dict[bytes, int] = {b"": self.inodes.number((self, b""))}
        """With their numbers in `inodes`. The root is in b""."""
        self.unlisted: Set[bytes] = set()
        """Folders that were moved or replaced just as they were to be listed."""
        self.is_nfs = False
        self.before_listing: Callable[[bytes, int], None] = lambda _folder, _opened: None
        self._total: Optional[int] = None
        self._newest = 0

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.stamps)

    def full(self, path: bytes) -> bytes:
        return self.root + path[1:]

    def stamp(self, path: bytes) -> Optional[bytes]:
        return self.stamps.get(path)

    def open(self, path: bytes, flags: int = os.O_RDONLY) -> int:
        opened = entries.open_file(self.root + path[1:], flags)
        if self.is_nfs and not flags & (os.O_DIRECTORY | os.O_RDWR):
            # The client goes by the file's ctime to keep what it has cached.
            with suppress(OSError):
                os.posix_fadvise(opened, 0, 0, os.POSIX_FADV_DONTNEED)
        return opened

    def find(self, inodes: Iterable[int]) -> Dict[bytes, bytes]:
        """The stamps of all their names, on any device."""
        sought: Dict[bytes, Set[bytes]] = {}
        for inode in inodes:
            for tree, folder in self.inodes.places_of(inode):
                if tree is self:
                    sought.setdefault(folder, set()).add(entries.start_of_stamp(inode))
        return {
            path: stamp
            for folder, starts in sorted(sought.items())
            for path, stamp in self.stamps.inside(folder).items()
            if stamp[:8] in starts
        }

    def names_of(self, files: Collection[Tuple[int, int]]) -> Dict[Tuple[int, int], List[bytes]]:
        """By inode and device, since two btrfs subvolumes use the same numbers."""
        names: Dict[Tuple[int, int], List[bytes]] = {}
        for path, stamp in sorted(self.find({inode for inode, _ in files}).items()):
            listed = unpack(stamp)
            if (listed.inode, listed.device) in files:
                names.setdefault((listed.inode, listed.device), []).append(path)
        return names

    def hard_links(self, paths: Iterable[bytes]) -> Dict[bytes, List[bytes]]:
        """For each name of those files that have several in the volume: all of them."""
        linked = (unpack(s) for s in map(self.stamps.get, paths) if s and entries.is_linked(s))
        groups = self.names_of({(listed.inode, listed.device) for listed in linked}).values()
        return {name: names for names in groups if names[1:] for name in names}

    def saved(self) -> Saved:
        return self.stamps.packed(), self._total, self._newest

    def adopt(self, saved: Saved) -> None:
        packed, self._total, self._newest = saved
        self.stamps = Shelf(packed, STAYS_UNPACKED)
        for path, stamp in self.stamps.items():
            self._index(path, stamp)

    def clear(self) -> None:
        """Takes it out of the index that it shares."""
        self._put(ROOT, None, Paths())
        self.inodes.forget_number(self.folders.pop(b""))

    def summary(self) -> str:
        """Of all stamps, with the newest ctime. It costs nothing from the second call on."""
        if self._total is None:
            self._total = 0
            for path, stamp in self.stamps.items():
                self._count(path, stamp, 1)
        return f"{digest_text(self._total or 0)}:{self._newest}"

    def walk(self) -> Paths:
        """Lists everything again, and returns the paths whose stamps changed."""
        if len(self.stamps) < SLICE:
            return self._relist({ROOT}, Paths(), lambda _path: True)
        differing, whole, known = Paths(), set(self.unlisted), sorted(self.folders)[1:]
        for start in range(0, len(known), _FOLDERS_AT_ONCE):
            some = known[start : start + _FOLDERS_AT_ONCE]
            for folder, paths in zip(some, system.in_processes(self._differing_in, some, 2)):
                differing.update(paths or ())
                whole.update([folder] if paths is None else [])
        return self._relist(whole, differing, lambda _path: False)

    def look_at(self, paths: Iterable[bytes], heard: Iterable[bytes]) -> Paths:
        """The same for some paths. Folders that changed or were `heard` of are listed too."""
        folders = {path for path in heard if path in self.folders} | self.unlisted
        return self._relist(folders, Paths.of(paths, heard), lambda _path: False)

    def ask_the_server(self, path: bytes) -> None:
        """Until then an NFS client answers from its cache, for up to a minute."""
        if self.is_nfs:
            with suppress(OSError, AttributeError):
                if stat.S_IFMT(os.lstat(self.full(path)).st_mode) in (stat.S_IFREG, stat.S_IFDIR):
                    os.close(self.open(path))
                else:
                    system.stat_afresh(self.full(path))

    def _differing_in(self, folder: bytes) -> Optional[List[bytes]]:
        """It notes nothing, so that it can run in another process. None if it cannot tell."""
        opened = self._open_folder(folder)
        if opened is None:
            return None
        try:
            known, found = self.stamps.inside(folder), self._stamps_in(folder, opened, None)
        except FileNotFoundError:
            return None
        finally:
            os.close(opened)
        if found == known:
            return []
        return [path for path in found.keys() | known.keys() if found.get(path) != known.get(path)]

    def _relist(self, whole: Set[bytes], singles: Paths, always: Callable[[bytes], bool]) -> Paths:
        changed = Paths()
        self.unlisted = set()
        if self._put(ROOT, stamp_of(os.lstat(self.root)), changed):
            whole.add(ROOT)
        partly = set(singles.folders()) - {b""}
        # From the end, so parents come first: listing one may show that its children are gone.
        waiting = sorted(whole | partly, reverse=True)
        while waiting:
            folder = waiting.pop()
            if folder in whole or folder in partly:
                some = None if folder in whole else list(singles.inside(folder))
                whole.discard(folder)
                partly.discard(folder)
                found = (path for path in self._list(folder, some, changed) if path in self.folders)
                below = sorted((p for p in found if always(p) or p in changed), reverse=True)
                whole.update(below)
                waiting += below
        return changed

    def _list(self, folder: bytes, some: Optional[List[bytes]], changed: Paths) -> Iterable[bytes]:
        """Notes the stamps of some of its entries or of all, and returns their paths."""
        opened = self._open_folder(folder)
        if opened is None:
            self.unlisted.update([folder] if folder in self.folders else [])
            return []
        try:
            self.before_listing(folder, opened)
            found = self._stamps_in(folder, opened, some)
        except FileNotFoundError:
            self.unlisted.add(folder)
            return []
        finally:
            os.close(opened)
        known = self.stamps.inside(folder)
        gone = [path for path in (known if some is None else some) if path not in found]
        for path in [path for path, stamp in found.items() if known.get(path) != stamp] + gone:
            self._put(path, found.get(path), changed)
        return found

    def _stamps_in(
        self, folder: bytes, opened: int, some: Optional[List[bytes]]
    ) -> Dict[bytes, bytes]:
        prefix, found = folder + b"/", {}
        if some is None:
            some = [prefix + name for name in os.listdir(b"/proc/self/fd/%d" % opened)]
        if folder in self._holding_left_alone:
            some = [path for path in some if path not in self.left_alone]
        start = len(prefix)
        for path in some:
            try:
                found[path] = stamp_of(os.lstat(path[start:], dir_fd=opened))
            except OSError as error:
                if error.errno not in GONE:
                    raise
        return found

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
            return None
        if os.fstat(opened).st_ino == inode_in(stamp):
            return opened
        os.close(opened)
        return None

    def _put(self, path: bytes, stamp: Optional[bytes], changed: Paths) -> bool:
        old = self.stamps.get(path)
        if old == stamp:
            return False
        changed.add(path)
        if path in self.folders and not (stamp and is_folder(stamp)):
            for child in list(self.stamps.inside(path)):
                self._put(child, None, changed)
            self.inodes.forget_number(self.folders.pop(path))
        if stamp:
            self.stamps.put(path, stamp)
            self._count(path, stamp, 1)
            # Before the old one goes, so that the watcher never finds a kept inode unknown.
            self._index(path, stamp)
        else:
            self.stamps.discard(path)
        if old:
            self._count(path, old, -1)
            self.inodes.discard(inode_in(old), self.folders[parent_of(path)])
        return True

    def _index(self, path: bytes, stamp: bytes) -> None:
        self.inodes.add(inode_in(stamp), self.folders[parent_of(path)])
        if is_folder(stamp) and path not in self.folders:
            self.folders[path] = self.inodes.number((self, path))

    def _count(self, path: bytes, stamp: bytes, sign: int) -> None:
        if self._total is not None:
            self._total += sign * int.from_bytes(weight_of(path, without_device(stamp)), "big")
            self._newest = max(self._newest, unpack(stamp).ctime)
