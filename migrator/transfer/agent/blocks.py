"""Large files, block by block and on all cores."""

import ctypes
import errno
import fcntl
import hashlib
import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, List, Optional, Sequence, Tuple, TypeVar

from . import system

Result = TypeVar("Result")

BLOCK = 1 << 16
DIGEST = 32
UNKNOWN = bytes(DIGEST)
SPAN = 1 << 29
"""How much of a file is compared before what differs in it is repaired."""

TASK = 1 << 24
"""How much of it one thread reads in one go."""

_READ = 1 << 18
_PAGE = 1 << 12
_ZEROS = bytes(BLOCK)
_FICLONERANGE = 0x4020940D
_PUNCH_HOLE = 0x3
_CANNOT_CLONE = (
    errno.EXDEV,
    errno.EOPNOTSUPP,
    errno.EINVAL,
    errno.ENOTTY,
    errno.EPERM,
    errno.EAGAIN,
)


def spans_of(size: int) -> List[Tuple[int, int]]:
    return [(start, min(start + SPAN, size)) for start in range(0, size, SPAN)]


def digests_of(opened: int, start: int, end: int) -> List[bytes]:
    return _for_each_read(lambda at, size: _digests(os.pread(opened, size, at), size), start, end)


def compare(
    one: int, other: int, start: int, end: int, others_digests: Optional[bytes]
) -> Tuple[List[bytes], List[int]]:
    """For two files on this machine: the first's digests, and the offsets at which they differ.

    Both come from one reading, so the digests never hold a write that the offsets lack. With None
    for what is known of the other's, none are made.
    """

    def read(offset: int, size: int) -> List[Tuple[List[bytes], List[int]]]:
        ours, theirs = os.pread(one, size, offset), os.pread(other, size, offset)
        blocks = range(0, size, BLOCK) if ours != theirs else range(0)
        unlike = [offset + at for at in blocks if ours[at : at + BLOCK] != theirs[at : at + BLOCK]]
        digests = []
        for at in range(0, size, BLOCK) if others_digests is not None else ():
            place = (offset + at) // BLOCK * DIGEST
            known = (others_digests or b"")[place : place + DIGEST]
            if known in (b"", UNKNOWN) or offset + at in unlike or at + BLOCK > len(ours):
                known = hashlib.sha256(memoryview(ours)[at : at + BLOCK]).digest()
            digests.append(known)
        return [(digests, unlike)]

    found = _for_each_read(read, start, end)
    return [d for digests, _ in found for d in digests], [at for _, some in found for at in some]


def _digests(data: bytes, size: int) -> List[bytes]:
    view = memoryview(data)
    return [hashlib.sha256(view[at : at + BLOCK]).digest() for at in range(0, size, BLOCK)]


def write_blocks(opened: int, blocks: Sequence[Tuple[int, bytes]], sparse: bool) -> None:
    for offset, data in blocks:
        if not (sparse and data == _ZEROS and _punch_hole(opened, offset)):
            start, end = differing_pages(data, os.pread(opened, len(data), offset))
            while start < end:
                start += os.pwrite(opened, data[start:end], offset + start)


def differing_pages(new: bytes, old: bytes) -> Tuple[int, int]:
    """From the first to the last. A database changes single pages, and whole blocks would leave
    many times as much to flush while it is down."""
    starts = range(0, len(new), _PAGE)
    unlike = (at for at in starts if not old.startswith(new[at : at + _PAGE], at))
    first = next(unlike, None)
    if first is None:
        return 0, 0
    last = next(at for at in reversed(starts) if not old.startswith(new[at : at + _PAGE], at))
    return first, min(last + _PAGE, len(new))


def clone(source: int, target: int) -> bool:
    """Makes the target share the source's blocks, where the file system can."""
    try:
        size = os.fstat(source).st_size
        if os.fstat(target).st_size > size:
            os.ftruncate(target, size)
        # Given no length, the kernel would not report a clone that ZFS has cut short.
        fcntl.ioctl(target, _FICLONERANGE, struct.pack("=qQQQ", source, 0, size, 0))
    except OSError as error:
        if error.errno not in _CANNOT_CLONE:
            raise
        return False
    return True


def _punch_hole(opened: int, offset: int) -> bool:
    try:
        place = ctypes.c_int64(offset), ctypes.c_int64(BLOCK)
        system.call(
            "fallocate" if sys.maxsize >> 32 else "fallocate64", opened, _PUNCH_HOLE, *place
        )
    except (OSError, AttributeError):
        return False
    return True


def _for_each_read(work: Callable[[int, int], List[Result]], start: int, end: int) -> List[Result]:
    def task(first: int) -> List[Result]:
        offsets = range(first, min(first + TASK, end), _READ)
        return [result for at in offsets for result in work(at, min(_READ, end - at))]

    if end - start <= TASK:
        return task(start)
    with ThreadPoolExecutor(system.WORKERS) as threads:
        return [result for some in threads.map(task, range(start, end, TASK)) for result in some]
