"""Writes that leave a file's ctime as it is. Each is ended by calling what it yields."""

import ctypes
import fcntl
import mmap
import os
import select
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from tests.lab.servers_like import frozen

_USERFAULTFD, _MISSING_PAGES = 323, 1
_FLAGS = os.O_CLOEXEC | os.O_NONBLOCK
_API, _REGISTER, _SUPPLY = 0xC018AA3F, 0xC020AA00, 0xC028AA03


@contextmanager
def held_write(path):
    """One `write` over the whole file, which stands still halfway: its buffer's pages are late.

    Not for XFS, where a reader waits for it.
    """
    size = path.stat().st_size
    buffer = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    buffer.madvise(mmap.MADV_NOHUGEPAGE)
    half = ctypes.create_string_buffer(b"w" * (size // 2), size // 2)
    buffer[: len(half)] = half.raw
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
    with (
        path.open("r+b") as file,
        ThreadPoolExecutor(1) as thread,
        os.fdopen(ctypes.CDLL(None).syscall(_USERFAULTFD, _FLAGS), "rb") as faults,
    ):
        fcntl.ioctl(faults, _API, struct.pack("3Q", 0xAA, 0, 0))
        fcntl.ioctl(faults, _REGISTER, struct.pack("4Q", address, size, _MISSING_PAGES, 0))
        writing = thread.submit(os.pwrite, file.fileno(), buffer, 0)
        select.select([faults], [], [])

        def finish():
            late = address + len(half), ctypes.addressof(half), len(half)
            fcntl.ioctl(faults, _SUPPLY, struct.pack("5Q", *late, 0, 0))
            assert writing.result() == size

        yield finish


@contextmanager
def dirty_mapping(path):
    with frozen(path) as content:

        def write_again():
            content[:5] = b"again"

        yield write_again


@contextmanager
def under_way(write, *paths):
    with ExitStack() as writes:
        endings = [writes.enter_context(write(path)) for path in paths]

        def finish():
            before = [path.stat().st_ctime_ns for path in paths]
            for end in endings:
                end()
            assert [path.stat().st_ctime_ns for path in paths] == before

        yield finish
