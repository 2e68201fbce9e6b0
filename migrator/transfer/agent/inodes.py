"""Which folder holds which inode, at twelve bytes an entry."""

import struct
import threading
from typing import Dict, Iterator, List, Tuple

_RECORD = struct.Struct("=QI")
_INODE = struct.Struct("=Q")
_BUCKETS = 16381

Place = Tuple[object, bytes]
"""A listing, and one of its folders."""


class Inodes:
    """Several listings may share it, and any thread may ask it."""

    def __init__(self) -> None:
        self._buckets: Dict[int, bytearray] = {}
        self._places: Dict[int, Place] = {}
        self._last_number = 0
        self._turn = threading.Lock()

    def __contains__(self, inode: object) -> bool:
        return isinstance(inode, int) and bool(self.places_of(inode))

    def number(self, place: Place) -> int:
        with self._turn:
            self._last_number += 1
            self._places[self._last_number] = place
            return self._last_number

    def forget_number(self, number: int) -> None:
        del self._places[number]

    def add(self, inode: int, number: int) -> None:
        bucket = self._buckets.get(inode % _BUCKETS)
        if bucket is None:
            bucket = self._buckets.setdefault(inode % _BUCKETS, bytearray())
        bucket += _RECORD.pack(inode, number)

    def discard(self, inode: int, number: int) -> None:
        with self._turn:
            bucket = self._buckets[inode % _BUCKETS]
            at = next(_offsets(bucket, _RECORD.pack(inode, number)))
            del bucket[at : at + _RECORD.size]

    def places_of(self, inode: int) -> List[Place]:
        with self._turn:
            bucket = bytes(self._buckets.get(inode % _BUCKETS, b""))
        numbers = {
            _RECORD.unpack_from(bucket, at)[1] for at in _offsets(bucket, _INODE.pack(inode))
        }
        return list(filter(None, map(self._places.get, numbers)))


def _offsets(bucket: "bytes | bytearray", start: bytes) -> Iterator[int]:
    at = bucket.find(start)
    while at >= 0:
        if not at % _RECORD.size:
            yield at
        at = bucket.find(start, at + 1)
