"""One side of a copy. Its public methods take and give plain values, so it can be on a peer."""

import hashlib
import os
import pickle
import shutil
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Dict, Iterable, Iterator, List, Optional, Sequence, Set, Tuple

from . import blocks, entries, system
from .entries import VANISHED, Attributes, stamp_of
from .open_files import OpenFiles
from .reporting import AgentError
from .tree import ROOT, Tree, parent_of
from .watcher import Watcher, can_watch

Reading = Tuple[int, bytes]
"""An entry's mtime, and a digest of all else that a copy keeps, but for a large file's content."""

FEW_TO_FLUSH = 200


class Side:
    def __init__(self, root: bytes, saved_listing: str = "", left_alone: str = "") -> None:
        self.tree = Tree(root, left_alone)
        self.open_files = OpenFiles(self.tree)
        self._saved_listing = saved_listing
        self._root = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        status = os.fstat(self._root)
        self.device = status.st_dev
        self.superblock = system.superblock_of(self._root)
        boot = system.read_text("/proc/sys/kernel/random/boot_id")
        self._identity = (status.st_dev, status.st_ino, boot)
        self._watcher: Optional[Watcher] = None
        self._has_walked = False
        self.only_closed: Set[bytes] = set()
        """Of the last refresh's paths, those with no sign of a write but that they were closed."""

    def is_in_place(self) -> bool:
        """Whether its path still leads to the same folder, with nothing mounted inside."""
        try:
            same = os.path.samestat(os.lstat(self.tree.root), os.fstat(self._root))
        except OSError:
            return False
        snapshots = tuple(self.tree.full(path) + b"/" for path in self.tree.left_alone)
        inside = system.mounts_inside(self.tree.root)
        return same and all((point + b"/").startswith(snapshots) for point in inside)

    def load(self, token: Optional[bytes]) -> Tuple[str, bytes, List[bytes]]:
        """Starts from the saved listing, if it is of this folder, this boot and that token."""
        try:
            with open(self._saved_listing, "rb") as file:
                identity, saved_token, pending, doubtful, folders = system.load(file)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            return "unknown", b"", []
        if identity != self._identity:
            return "device", b"", []
        if token not in (None, saved_token):
            return "unknown", b"", []
        self.tree.adopt(folders)
        self.open_files.doubtful = doubtful
        return "changes", saved_token, pending

    def save(self, token: bytes, pending: List[bytes]) -> None:
        with open(self._saved_listing + ".new", "wb") as file:
            doubtful = self.open_files.doubtful
            system.dump((self._identity, token, pending, doubtful, self.tree.folders), file)
        os.rename(self._saved_listing + ".new", self._saved_listing)

    def watch(self) -> bool:
        """Starts a watcher, unless one is listening. What came before it takes a walk."""
        if not self.lapse():
            return False
        self._watcher = Watcher(self._root, self.tree.inodes)
        self._has_walked = False
        return True

    def could_watch(self) -> bool:
        return can_watch(self._root)

    def lapse(self) -> Optional[str]:
        """Why no watcher vouches for it; None while one does."""
        return self._watcher.lapse() if self._watcher else "it was not watched"

    def refresh(self, also: Set[bytes], walk: bool = True) -> Tuple[Set[bytes], Set[bytes]]:
        """The paths that may have changed, and those of them that the watcher heard of.

        `also` are looked at in any case. With no watcher, all else is only if it may `walk`.
        """
        files = self._watcher.take() if self._watcher else None
        heard = {path for file in files or () for path in self.tree.names_of(*file)}
        if not self._has_walked or (files is None and walk):
            self._has_walked = True
            changed = self.tree.walk()
        else:
            changed = self.tree.look_at(also, heard)
        closed = (file for file, is_written in (files or {}).items() if not is_written)
        self.only_closed = {p for file in closed for p in self.tree.names_of(*file)} - changed
        return changed | heard | self.tree.unlisted, heard

    def is_empty(self) -> bool:
        return not self.tree.folders[ROOT]

    def summary(self) -> str:
        return self.tree.summary()

    def stamps(self, paths: Iterable[bytes]) -> Dict[bytes, bytes]:
        found = ((path, self.tree.stamp(path)) for path in paths)
        return {path: stamp for path, stamp in found if stamp}

    def hard_links(self, paths: Iterable[bytes]) -> Dict[bytes, List[bytes]]:
        found: Dict[bytes, List[bytes]] = {}
        for path in paths:
            if path not in found:
                names = self.tree.hard_links_of(path)
                found.update((name, names) for name in names)
        return found

    def read(self, paths: Sequence[bytes]) -> List[Optional[Reading]]:
        """None for an entry that is not as it was listed, or did not stand still."""
        return system.in_processes(self._read, paths)

    def _read(self, path: bytes) -> Optional[Reading]:
        stamp, full = self.tree.stamp(path), self.tree.full(path)
        if not stamp:
            return None
        try:
            if entries.kind_of(stamp) != stat.S_IFREG:
                status = os.lstat(full)
                content = os.readlink(full) if stat.S_ISLNK(status.st_mode) else b""
                reading = _reading(entries.attributes_of(full, status), status.st_rdev, content)
                return reading if stamp_of(status) == stamp == stamp_of(os.lstat(full)) else None
            with self.opened(path) as opened:
                status = os.fstat(opened)
                if stamp_of(status) != stamp:
                    return None
                content = b"" if entries.is_large(stamp) else _read_whole(opened, status.st_size)
                reading = _reading(entries.attributes_of(opened, status), status.st_size, content)
                return reading if stamp_of(os.fstat(opened)) == stamp else None
        except OSError as error:
            if error.errno not in VANISHED:
                raise
            return None

    @contextmanager
    def opened(self, path: bytes, flags: int = os.O_RDONLY) -> Iterator[int]:
        opened = entries.open_file(self.tree.full(path), flags)
        try:
            yield opened
        finally:
            os.close(opened)

    @contextmanager
    def opened_to_change(self, path: bytes, flags: int = os.O_RDWR) -> Iterator[int]:
        """Only the listed inode, so that no link that was put on the way leads a write astray."""
        with self.opened(path, flags) as opened:
            status, listed = os.fstat(opened), entries.unpack(self.tree.stamp(path) or b"")
            if (status.st_dev, status.st_ino) != (listed.device, listed.inode):
                raise AgentError(
                    f"{os.fsdecode(self.tree.full(path))} was replaced during the copy",
                    "Stop whatever writes to the destination, then run the command again.",
                )
            yield opened

    def block_digests(self, path: bytes, start: int, end: int) -> List[bytes]:
        with self.opened(path) as opened:
            return blocks.digests_of(opened, start, end)

    def write_blocks(self, path: bytes, changed: List[Tuple[int, bytes]], sparse: bool) -> None:
        with self.opened_to_change(path) as opened:
            blocks.write_blocks(opened, changed, sparse)

    def finish_file(self, path: bytes, size: int, attributes: Attributes) -> None:
        with self.opened_to_change(path, os.O_RDONLY) as opened:
            if os.fstat(opened).st_size != size:
                os.truncate(f"/proc/self/fd/{opened}", size)
            entries.set_attributes(opened, attributes)

    def finish_folders(self, attributes: Dict[bytes, Attributes]) -> None:
        for path in sorted(attributes.keys() & self.tree.folders.keys(), reverse=True):
            with self.opened_to_change(path, os.O_RDONLY | os.O_DIRECTORY) as opened:
                entries.set_attributes(opened, attributes[path])

    def writable_among(self, paths: Iterable[bytes]) -> List[bytes]:
        return [path for path in paths if os.access(self.tree.full(path), os.W_OK)]

    def open_up(self, folders: Iterable[bytes]) -> None:
        """For a login that is not root. `finish_folders` gives them their modes back."""
        for path in self.tree.folders.keys() & folders if os.geteuid() else ():
            with self.opened_to_change(path, os.O_RDONLY | os.O_DIRECTORY) as opened:
                os.fchmod(opened, os.fstat(opened).st_mode | stat.S_IRWXU)

    def make_folders(self, paths: Iterable[bytes]) -> None:
        for path in sorted(paths):
            os.mkdir(self.tree.full(path), 0o700)

    def remove(self, paths: Set[bytes], keep_in: str = "") -> None:
        """With `keep_in`, a path from the root, they are moved there instead."""
        for path in sorted(path for path in paths if parent_of(path) not in paths):
            full = os.fsdecode(self.tree.full(path))
            with suppress(FileNotFoundError):
                if keep_in:
                    _move(
                        full, os.path.join(os.fsdecode(self.tree.root), keep_in, os.fsdecode(path))
                    )
                elif path in self.tree.folders:
                    shutil.rmtree(full)
                else:
                    os.unlink(full)

    def dense_among(self, paths: Iterable[bytes]) -> List[bytes]:
        return [p for p in self.stamps(paths) if not entries.is_sparse(os.lstat(self.tree.full(p)))]

    def begin_flush(self) -> None:
        """Puts the disk to work. With a descriptor of its own, it takes no error from `flush`."""

        def write_out() -> None:
            with suppress(OSError), self.opened(ROOT, os.O_RDONLY | os.O_DIRECTORY) as opened:
                system.call("syncfs", opened)

        threading.Thread(target=write_out, daemon=True).start()

    def flush(self, paths: Optional[Set[bytes]]) -> None:
        """Flushing a whole file system also waits for whatever else is being written to it."""

        def flush_one(path: bytes) -> None:
            with self.opened(path) as opened:
                os.fsync(opened)

        try:
            if paths is None or len(paths) > FEW_TO_FLUSH:
                system.call("syncfs", self._root)
                return
            stamps = self.stamps(paths | {parent_of(path) for path in paths})
            kinds = (stat.S_IFREG, stat.S_IFDIR)
            with ThreadPoolExecutor(8) as threads:
                list(
                    threads.map(
                        flush_one, [p for p in stamps if entries.kind_of(stamps[p]) in kinds]
                    )
                )
        except OSError as error:
            raise AgentError(
                f"the copy could not be flushed to disk ({error.strerror})",
                "Check the destination's disk and the kernel's log, then run the command again.",
            ) from None


def _reading(attributes: Attributes, size_or_device: int, content: bytes) -> Reading:
    mode, owner, group, mtime, xattrs = attributes
    facts = repr((mode, owner, group, size_or_device, xattrs)).encode()
    return mtime, hashlib.sha256(facts + content).digest()


def _read_whole(opened: int, size: int) -> bytes:
    content = b""
    while len(content) < size:
        more = os.read(opened, size - len(content))
        if not more:
            break
        content += more
    return content


def _move(path: str, kept: str) -> None:
    os.makedirs(os.path.dirname(kept), 0o700, exist_ok=True)
    try:
        os.rename(path, kept)
    except OSError:
        # To another file system, where mv keeps owners and attributes.
        subprocess.run(["mv", "--", path, kept], check=True)
