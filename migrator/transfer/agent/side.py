"""One side of a copy. Its public methods take and give plain values, so it can be on a peer."""

import hashlib
import os
import pickle
import shutil
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Dict, Iterable, Iterator, List, Optional, Sequence, Set, Tuple

from . import blocks, entries, system
from .disk_watcher import DiskWatcher
from .entries import VANISHED, Attributes, stamp_of
from .inodes import Inodes
from .open_files import OpenFiles
from .reporting import AgentError
from .shelf import Paths, parent_of
from .tree import ROOT, Tree, with_parents
from .watcher import Watcher, can_watch

Reading = Tuple[int, bytes, bytes]
"""An entry's mtime; a digest of all else that every copy keeps, but for a large file's content; and
its NFSv4 ACL, if this copy keeps that."""

FEW_TO_FLUSH = 200

_LISTING_FORMAT = 2
_READERS_OVER_NFS = 8
_SCRATCH = b"./.nfs-migrator-probe"


class Side:
    def __init__(
        self,
        root: bytes,
        saved_listing: str = "",
        left_alone: Iterable[str] = (),
        shared: Optional[Inodes] = None,
    ) -> None:
        self.tree = Tree(root, left_alone, shared)
        self.open_files = OpenFiles(self.tree)
        self.keeps_nfs4_acls = False
        self.disk_role: Optional[str] = None
        """Which side it is, for a disk that a pod has mounted."""
        self._saved_listing = saved_listing
        self.root = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        status = os.fstat(self.root)
        self.device = status.st_dev
        self.superblock, kind = system.file_system_of(self.root)
        self.tree.is_nfs = kind.startswith("nfs")
        if self.tree.is_nfs:
            system.readers = max(system.readers, _READERS_OVER_NFS)
        boot = system.read_text("/proc/sys/kernel/random/boot_id")
        self._identity = (status.st_dev, status.st_ino, boot)
        self._watcher: Any = None
        self._has_walked = False
        self._flushing = threading.Thread()
        self.only_closed: Set[bytes] = set()
        """Of the last refresh's paths, those with no sign of a write but that they were closed."""

    def close(self) -> None:
        os.close(self.root)
        self.tree.clear()

    def root_stamp(self) -> Tuple[int, int]:
        """Its inode and ctime, which a server and its clients see alike."""
        with self.opened(ROOT, os.O_RDONLY | os.O_DIRECTORY) as opened:
            status = os.fstat(opened)
        return status.st_ino, status.st_ctime_ns

    def is_in_place(self) -> bool:
        """Whether its path still leads to the same folder, with nothing mounted inside."""
        try:
            same = os.path.samestat(os.lstat(self.tree.root), os.fstat(self.root))
        except OSError:
            return False
        snapshots = tuple(self.tree.full(path) + b"/" for path in self.tree.left_alone)
        inside = system.mounts_inside(self.tree.root)
        return same and all((point + b"/").startswith(snapshots) for point in inside)

    def load(self, token: Optional[bytes]) -> Tuple[str, bytes, Dict[str, Any]]:
        """Starts from the saved listing, if it is of this folder, this boot and that token."""
        try:
            with open(self._saved_listing, "rb") as file:
                form, identity, saved_token, notes, listing = system.load(file)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            return "unknown", b"", {}
        if form == _LISTING_FORMAT and identity != self._identity:
            return "device", b"", {}
        if form != _LISTING_FORMAT or token not in (None, saved_token):
            return "unknown", b"", {}
        self.tree.adopt(listing)
        return "changes", saved_token, notes

    def save(self, token: bytes, notes: Dict[str, Any]) -> None:
        with open(self._saved_listing + ".new", "wb") as file:
            system.dump((_LISTING_FORMAT, self._identity, token, notes, self.tree.saved()), file)
        os.rename(self._saved_listing + ".new", self._saved_listing)

    def watch(self) -> bool:
        """Starts a watcher, unless one is listening."""
        if not self.lapse():
            return False
        tree = self.tree
        self.listen_to(DiskWatcher(tree) if self.disk_role else Watcher(self.root, tree.inodes))
        return True

    def listen_to(self, watcher: object) -> None:
        """What came before it takes a walk."""
        self._watcher, self._has_walked = watcher, False

    def could_watch(self) -> bool:
        return bool(self.disk_role) or can_watch(self.root)

    def lapse(self) -> Optional[str]:
        """Why no watcher vouches for it; None while one does."""
        lapse: Optional[str] = self._watcher.lapse() if self._watcher else "it was not watched"
        return lapse

    def refresh(self, also: Iterable[bytes], walk: bool = True) -> Tuple[Paths, Paths]:
        """The paths that may have changed, and those of them that the watcher heard of.

        `also` are looked at in any case. With no watcher, all else is only if it may `walk`.
        """
        news = self._watcher.take() if self._watcher else None
        everything = not self._has_walked or (news is None and walk)
        self._has_walked = True
        if self.disk_role:
            written = dict(news or {})
            for path, names in self.tree.hard_links(written).items():
                written[path] = any(written.get(name) for name in names)
            # A name that has come and gone may have been a link to any file.
            everything |= self.disk_role == "source" and not all(map(self.tree.stamp, written))
        else:
            found = self.tree.names_of(news or {}).items()
            written = {path: news[file] for file, names in found for path in names}  # type: ignore[index]
        heard = Paths.of(written)
        changed = self._relist(also, heard, everything)
        self.only_closed = {path for path in written if not written[path] and path not in changed}
        changed.update(heard, self.tree.unlisted)
        return changed, heard

    def look_at(self, also: Iterable[bytes], heard: Paths, everything: bool) -> Paths:
        """The same, for what was heard elsewhere."""
        changed = self._relist(also, heard, everything)
        changed.update(heard, self.tree.unlisted)
        return changed

    def _relist(self, also: Iterable[bytes], heard: Paths, everything: bool) -> Paths:
        for some in Paths.of([ROOT], also, heard).slices() if self.tree.is_nfs else ():
            system.in_processes(self.tree.ask_the_server, some)
        return self.tree.walk() if everything else self.tree.look_at(also, heard)

    def send_cached_writes(self) -> None:
        """A mount that stays keeps the node from sending them when the app's own goes."""
        if self.tree.is_nfs:
            with suppress(OSError):  # They may be another volume's.
                system.call("syncfs", self.root)

    def is_empty(self) -> bool:
        return not self.tree.stamps.inside(ROOT)

    def summary(self) -> str:
        return self.tree.summary()

    def stamps(self, paths: Iterable[bytes]) -> Dict[bytes, bytes]:
        ordered = sorted(paths)
        found = zip(ordered, map(self.tree.stamps.get, ordered))
        return {path: stamp for path, stamp in found if stamp}

    def hard_links(self, paths: Iterable[bytes]) -> Dict[bytes, List[bytes]]:
        return self.tree.hard_links(sorted(paths))

    def read(self, paths: Sequence[bytes]) -> List[Optional[Reading]]:
        return system.in_processes(lambda path: self.read_one(path, self.tree.stamp(path)), paths)

    def read_one(self, path: bytes, stamp: Optional[bytes]) -> Optional[Reading]:
        """None for an entry that is not as it was listed, or did not stand still."""
        try:
            if not stamp or entries.kind_of(stamp) != stat.S_IFREG:
                return self._read_other(path, stamp) if stamp else None
            opened = self.tree.open(path)
            try:
                status = os.fstat(opened)
                if stamp_of(status) != stamp:
                    return None
                size = status.st_size
                content = b"" if size >= entries.LARGE else _read_whole(opened, size)
                reading = self._reading(opened, status, size, content)
                return reading if stamp_of(os.fstat(opened)) == stamp else None
            finally:
                os.close(opened)
        except OSError as error:
            if error.errno not in VANISHED:
                raise
            return None

    def _read_other(self, path: bytes, stamp: bytes) -> Optional[Reading]:
        full = self.tree.full(path)
        self.tree.ask_the_server(path)
        status = os.lstat(full)
        content = os.readlink(full) if stat.S_ISLNK(status.st_mode) else b""
        reading = self._reading(full, status, status.st_rdev, content)
        return reading if stamp_of(status) == stamp == stamp_of(os.lstat(full)) else None

    def _reading(
        self, target: entries.Target, status: os.stat_result, size_or_device: int, content: bytes
    ) -> Reading:
        mode, owner, group, mtime, xattrs = entries.attributes_of(target, status)
        facts = b"(%d, %d, %d, %d, %a)" % (mode, owner, group, size_or_device, xattrs)
        has_acl = self.keeps_nfs4_acls and not stat.S_ISLNK(mode)
        acl = entries.nfs4_acl_of(target) if has_acl else b""
        return mtime, hashlib.sha256(facts + content).digest(), acl

    def attributes_of(self, opened: int, status: os.stat_result) -> Attributes:
        attributes = entries.attributes_of(opened, status)
        if self.keeps_nfs4_acls:
            attributes[4].append((entries.NFS4_ACL, entries.nfs4_acl_of(opened)))
        return attributes

    @contextmanager
    def opened(self, path: bytes, flags: int = os.O_RDONLY) -> Iterator[int]:
        opened = self.tree.open(path, flags)
        try:
            yield opened
        finally:
            os.close(opened)

    @contextmanager
    def opened_to_change(self, path: bytes, flags: int = os.O_RDWR) -> Iterator[int]:
        """Only the listed inode, so that no link that was put on the way leads a write astray."""
        with ExitStack() as stack:
            if self.disk_role and self._watcher and path not in self.tree.folders:
                stack.enter_context(self._watcher.ignoring(path))
            opened = stack.enter_context(self.opened(path, flags))
            if not entries.is_same_file(os.fstat(opened), self.tree.stamp(path) or b""):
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
                # A new ctime would have the whole folder listed again.
                if self.attributes_of(opened, os.fstat(opened)) != attributes[path]:
                    entries.set_attributes(opened, attributes[path])

    def set_times_again(self, times: Dict[bytes, int]) -> None:
        """A rename onto one of a file's names makes an NFS client return its delegation."""
        scratch = self.tree.full(_SCRATCH)
        name, blank = scratch + b"/name", scratch + b"/blank"
        os.makedirs(scratch, 0o700, exist_ok=True)
        for path, mtime in times.items():
            with suppress(FileNotFoundError):  # An app may have removed its source.
                os.link(self.tree.full(path), name, follow_symlinks=False)
                os.close(os.open(blank, os.O_CREAT | os.O_WRONLY, 0o600))
                os.rename(blank, name)
                os.unlink(name)
                os.utime(self.tree.full(path), ns=(mtime, mtime), follow_symlinks=False)
        shutil.rmtree(os.fsdecode(scratch))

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
        for kept in self.tree.left_alone:
            if with_parents([kept]) & paths and os.path.lexists(self.tree.full(kept)):
                name = os.fsdecode(kept[2:])
                raise AgentError(
                    f"{name} is to be left alone, and the source no longer has the folder it is in",
                    "Make that folder in the source again, then run the command again.",
                )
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
        found = ((path, entries.status_of(self.tree.full(path))) for path in paths)
        return [path for path, status in found if status and not entries.is_sparse(status)]

    def begin_flush(self) -> None:
        """Puts the disk to work. With a descriptor of its own, it takes no error from `flush`."""

        def write_out() -> None:
            with suppress(OSError), self.opened(ROOT, os.O_RDONLY | os.O_DIRECTORY) as opened:
                system.call("syncfs", opened)

        if not self._flushing.is_alive():
            self._flushing = threading.Thread(target=write_out, daemon=True)
            self._flushing.start()

    def flush(self, paths: Optional[Set[bytes]]) -> None:
        """Flushing a whole file system also waits for whatever else is being written to it."""

        def flush_one(path: bytes) -> None:
            with self.opened(path) as opened:
                os.fsync(opened)

        try:
            if paths is None or len(paths) > FEW_TO_FLUSH:
                system.call("syncfs", self.root)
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
