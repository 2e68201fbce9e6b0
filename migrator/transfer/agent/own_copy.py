"""Copies plain files within one machine, in about half the time that rsync takes."""

import os
import time
from contextlib import suppress
from typing import Iterator, List

from . import entries
from .reporting import say
from .side import Side

_AT_ONCE = 1 << 26


def copy_files(name: str, paths: List[bytes], source: Side, destination: Side) -> List[bytes]:
    """Returns those from the first failure on, for rsync, whose complaints are understood."""
    size, reported, left = 0, time.monotonic(), []
    for done, path in enumerate(paths):
        try:
            for copied in _copy(path, source, destination):
                size += copied
                if time.monotonic() - reported > 1:
                    reported = time.monotonic()
                    say("copied", f"{name} {size} {done}")
        except OSError as error:
            if error.errno in entries.VANISHED:
                left.append(path)
            else:
                left += paths[done:]
                break
    say("copied", f"{name} {size} {len(paths) - len(left)}")
    return left


def _copy(path: bytes, source: Side, destination: Side) -> Iterator[int]:
    """Yields the size of each piece."""
    opened = source.tree.open(path)
    try:
        status = os.fstat(opened)
        if not entries.is_same_file(status, source.tree.stamp(path) or b""):
            raise FileNotFoundError(entries.VANISHED[0], "it was replaced")
        target = destination.tree.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        try:
            try:
                left = status.st_size
                while left > 0:
                    sent = os.sendfile(target, opened, None, min(left, _AT_ONCE))
                    left -= sent or left
                    yield sent
                entries.set_attributes(target, source.attributes_of(opened, status))
            finally:
                os.close(target)  # NFS reports a full disk here.
        except OSError:
            with suppress(OSError):
                os.unlink(destination.tree.full(path))
            raise
    finally:
        os.close(opened)
