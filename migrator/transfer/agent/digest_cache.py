"""The digests of large files' blocks, so that a pass hashes only those that have changed."""

from collections import OrderedDict
from typing import Tuple

from .blocks import BLOCK, DIGEST

_MOST_BYTES = 1 << 24
"""Enough for 32 GiB of files."""


class DigestCache:
    """They are those of the copy's blocks, and hold while its stamp does. Zeros are unknown."""

    def __init__(self) -> None:
        self._files: "OrderedDict[bytes, Tuple[bytes, bytes]]" = OrderedDict()
        self._bytes = 0

    def take(self, path: bytes, stamp: bytes) -> bytes:
        then, digests = self._files.pop(path, (b"", b""))
        self._bytes -= len(digests)
        return digests if then == stamp else b""

    def put(self, path: bytes, stamp: bytes, digests: bytes, size: int) -> None:
        """A last block that is not full is left out, since the file may be cut or extended."""
        self.take(path, stamp)
        kept = digests[: min(size // BLOCK * DIGEST, _MOST_BYTES)]
        self._files[path] = stamp, kept
        self._bytes += len(kept)
        while self._bytes > _MOST_BYTES:
            self.take(next(iter(self._files)), b"")
