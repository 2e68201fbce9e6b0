"""Standard streams that neither a reader who has gone nor one who is stuck can upset."""

import errno
import io
import os
import queue
import select
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from migrator.model.errors import MigrateError

_READER_HAS_GONE = (errno.EPIPE, errno.EBADF, errno.EIO, errno.ECONNRESET)
_MOST_WRITES_WAITING = 50_000
_LEFT_OUT = b"\nNobody read this output, so some is left out. See `migrate status --events`.\n"


class OutputError(MigrateError):
    """A result could not be written, as to a full disk."""


class _Outlet(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._waiting: queue.SimpleQueue[bytes] | None = None
        self._is_leaving_out = False

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if (waiting := self._waiting) is None:
            self._write_now(bytes(data))
        elif waiting.qsize() < _MOST_WRITES_WAITING and data:
            self._is_leaving_out = False
            waiting.put(bytes(data))
        elif data and not self._is_leaving_out:
            self._is_leaving_out = True
            waiting.put(_LEFT_OUT)
        return len(data)

    @contextmanager
    def in_the_background(self) -> Iterator[None]:
        waiting = self._waiting = queue.SimpleQueue()

        def write_all() -> None:
            for data in iter(waiting.get, b""):
                self._write_now(data)

        writer = threading.Thread(target=write_all, daemon=True)
        writer.start()
        try:
            yield
        finally:
            self._waiting = None
            waiting.put(b"")
            writer.join()

    def _write_now(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError as error:
                if self._descriptor == 1 and error.errno not in _READER_HAS_GONE:
                    raise OutputError(f"Cannot write the result: {error.strerror}.") from None
                return


_STDERR = _Outlet(2)
stderr_in_the_background = _STDERR.in_the_background
"""Ctrl-S or a full pipe then holds up nothing but the end of the command."""


@contextmanager
def sturdy_streams() -> Iterator[None]:
    # Else the journal or a socket would get the number of a closed stream, and its output.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)
    with ExitStack() as stack:
        # A program that calls `main` may have put streams of its own in place.
        if sys.stdout is sys.__stdout__:
            stack.enter_context(redirect_stdout(_as_text(_Outlet(1), sys.stdout)))
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(_as_text(_STDERR, sys.stderr)))
        yield


class _Text(io.TextIOWrapper):
    def close(self) -> None:
        """The outlet outlives it."""


def _as_text(outlet: Any, original: TextIO | None) -> TextIO:
    if original is None:
        return _Text(outlet, errors="backslashreplace", write_through=True)
    with suppress(OSError):
        original.flush()
    return _Text(outlet, original.encoding, original.errors, write_through=True)
