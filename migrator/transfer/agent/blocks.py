"""Large files, block by block and on all cores."""

import ctypes
import errno
import fcntl
import hashlib
import os
import struct
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, List, Sequence, Tuple, TypeVar

from . import system

Result = TypeVar("Result")

BLOCK = 1 << 16
SPAN = 1 << 29
"""How much of a file is compared before what differs in it is repaired."""

_READ = 1 << 18
_TASK = 1 << 24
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
    def digest(offset: int, size: int) -> List[bytes]:
        data = memoryview(os.pread(opened, size, offset))
        return [hashlib.sha256(data[at : at + BLOCK]).digest() for at in range(0, size, BLOCK)]

    return _for_each_read(digest, start, end)


def differing_blocks(one: int, other: int, start: int, end: int) -> List[int]:
    """Their offsets, for two files on this server."""

    def compare(offset: int, size: int) -> List[int]:
        ours, theirs = os.pread(one, size, offset), os.pread(other, size, offset)
        blocks = range(0, size, BLOCK) if ours != theirs else range(0)
        return [offset + at for at in blocks if ours[at : at + BLOCK] != theirs[at : at + BLOCK]]

    return _for_each_read(compare, start, end)


def write_blocks(opened: int, blocks: Sequence[Tuple[int, bytes]], sparse: bool) -> None:
    for offset, data in blocks:
        if not (sparse and data == _ZEROS and _punch_hole(opened, offset)):
            while data:
                written = os.pwrite(opened, data, offset)
                offset, data = offset + written, data[written:]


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
        system.call("fallocate64", opened, _PUNCH_HOLE, *place)
    except (OSError, AttributeError):
        return False
    return True


def _for_each_read(work: Callable[[int, int], List[Result]], start: int, end: int) -> List[Result]:
    def task(first: int) -> List[Result]:
        offsets = range(first, min(first + _TASK, end), _READ)
        return [result for at in offsets for result in work(at, min(_READ, end - at))]

    if end - start <= _TASK:
        return task(start)
    with ThreadPoolExecutor(system.WORKERS) as threads:
        return [result for some in threads.map(task, range(start, end, _TASK)) for result in some]
