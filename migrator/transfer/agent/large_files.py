"""Compares a large file with its copy, and repairs or clones that."""

import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, List, Optional, Tuple, TypeVar

from . import blocks, entries, system
from .digest_cache import DigestCache
from .entries import VANISHED, stamp_of
from .reporting import say
from .settings import Settings
from .side import Side

One = TypeVar("One")
Other = TypeVar("Other")

_BLOCKS_A_MESSAGE = 64
_CACHED_UP_TO = 1 << 35
NOT_HASHED = b""


def content_digest(side: Side, path: bytes) -> Optional[bytes]:
    stamp, digest = side.tree.stamp(path) or b"", hashlib.sha256()
    try:
        with side.opened(path) as opened:
            for start, end in blocks.spans_of(entries.unpack(stamp).size):
                digest.update(b"".join(blocks.digests_of(opened, start, end)))
            return digest.digest() if stamp_of(os.fstat(opened)) == stamp else None
    except OSError as error:
        if error.errno not in VANISHED:
            raise
        return None


class LargeFiles:
    def __init__(self, source: Side, destination: Side, settings: Settings) -> None:
        self._source = source
        self._destination = destination
        self._settings = settings
        is_one_disk = bool(settings.target) and source.device == destination.device
        self._can_clone = is_one_disk and not settings.is_in_a_pod
        self._cache = DigestCache()
        self._may_cache = bool(settings.target) and not settings.may_freeze["destination"]
        self.written = 0
        self.clones = 0
        self.writing_seconds = 0.0

    def on_both(
        self, here: Callable[[], One], there: Callable[[], Other], at_once: bool = True
    ) -> Tuple[One, Other]:
        """At once, where the destination has a server of its own."""
        if self._settings.target or not at_once:
            return here(), there()
        with ThreadPoolExecutor(1) as thread:
            answer = thread.submit(there)
            return here(), answer.result()

    def compare(self, path: bytes, hashing: bool) -> Optional[bytes]:
        """The source's digest, or NOT_HASHED, if the content is equal and stood still."""

        def compare_with(opened: int) -> Optional[bytes]:
            digest, of_the_copy = self._scan(path, opened, hashing, False)
            self._remember(path, of_the_copy)
            return digest

        return self._with_source(path, compare_with)

    def repair(self, path: bytes, hashing: bool) -> Optional[bytes]:
        """The same, once it has been made equal in place."""

        def repair_from(opened: int) -> Optional[bytes]:
            is_done = self._clone(path, opened) and not hashing
            digest, of_the_copy = (
                (NOT_HASHED, b"") if is_done else self._scan(path, opened, hashing, True)
            )
            status = os.fstat(opened)
            attributes = self._source.attributes_of(opened, status)
            self._destination.finish_file(path, status.st_size, attributes)
            self._remember(path, of_the_copy)
            return digest

        return self._with_source(path, repair_from)

    def start_clone(self, path: bytes) -> bool:
        """Makes an empty file for `repair` to clone into, if the file system can."""
        if not self._can_clone:
            return False
        with self._destination.opened(path, os.O_RDWR | os.O_CREAT | os.O_EXCL) as target:
            with open(
                os.open(self._settings.target, system.O_TMPFILE | os.O_RDWR, 0o600), "rb"
            ) as none:
                self._can_clone = blocks.clone(none.fileno(), target)
        if not self._can_clone:
            os.unlink(self._destination.tree.full(path))
        return self._can_clone

    def _with_source(self, path: bytes, work: Callable[[int], Optional[bytes]]) -> Optional[bytes]:
        stamp = self._source.tree.stamp(path) or b""
        try:
            opened = self._source.tree.open(path)
        except OSError as error:
            if error.errno not in VANISHED:
                raise
            return None
        try:
            now = stamp_of(os.fstat(opened))
            if entries.inode_in(now) != entries.inode_in(stamp) or not entries.is_large(now):
                return None
            digest = work(opened)
            return digest if now == stamp == stamp_of(os.fstat(opened)) else None
        finally:
            os.close(opened)

    def _clone(self, path: bytes, opened: int) -> bool:
        if not self._can_clone:
            return False
        with self._destination.opened_to_change(path) as target:
            cloned = blocks.clone(opened, target)
        self.clones += cloned
        return cloned

    def _scan(
        self, path: bytes, opened: int, hashing: bool, repair: bool
    ) -> Tuple[Optional[bytes], bytes]:
        """The source's digest, and those of the blocks that the copy had right."""
        status, digest, of_the_copy = os.fstat(opened), hashlib.sha256(), []
        hashing = hashing or not self._settings.target
        known = self._cache.take(path, self._stamp_of_copy(path)) if hashing else None
        for start, end in blocks.spans_of(status.st_size):
            if self._settings.target:
                with self._destination.opened(path) as target:
                    ours, differing = blocks.compare(opened, target, start, end, known)
            else:
                ours, differing = self._compare_digests(path, opened, start, end)
            digest.update(b"".join(ours))
            if differing and not repair:
                return None, b""
            if ours and self._may_cache and start < _CACHED_UP_TO:
                for offset in differing:  # They are read again to be sent, and may have moved on.
                    ours[(offset - start) // blocks.BLOCK] = blocks.UNKNOWN
                of_the_copy.append(b"".join(ours))
            began = time.monotonic()
            self._send(path, opened, differing, entries.is_sparse(status))
            self.writing_seconds += time.monotonic() - began
        whole_blocks = status.st_size // blocks.BLOCK * blocks.DIGEST
        return digest.digest() if hashing else NOT_HASHED, b"".join(of_the_copy)[:whole_blocks]

    def _stamp_of_copy(self, path: bytes) -> bytes:
        status = entries.status_of(self._destination.tree.full(path)) if self._may_cache else None
        return stamp_of(status) if status else b""

    def _remember(self, path: bytes, digests: bytes) -> None:
        stamp = digests and self._stamp_of_copy(path)
        if stamp:
            self._cache.put(path, stamp, digests, entries.size_in(stamp))

    def _compare_digests(
        self, path: bytes, opened: int, start: int, end: int
    ) -> Tuple[List[bytes], List[int]]:
        ours, theirs = self.on_both(
            lambda: blocks.digests_of(opened, start, end),
            lambda: self._destination.block_digests(path, start, end),
        )
        offsets = range(start, end, blocks.BLOCK)
        return ours, [at for at, one, other in zip(offsets, ours, theirs) if one != other]

    def _send(self, path: bytes, opened: int, offsets: List[int], sparse: bool) -> None:
        rate = self._settings.bytes_per_second
        step = 1 if rate else _BLOCKS_A_MESSAGE
        for first in range(0, len(offsets), step):
            while rate and os.path.exists(f"{self._settings.run}/paused"):
                time.sleep(0.05)
            some = [
                (at, os.pread(opened, blocks.BLOCK, at)) for at in offsets[first : first + step]
            ]
            self._destination.write_blocks(path, some, sparse)
            size = sum(len(data) for _, data in some)
            self.written += size
            say("repaired", self.written)
            time.sleep(size / rate if rate else 0)
