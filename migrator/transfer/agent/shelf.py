"""Maps and sets of paths that stay small: all but the folders last used are kept compressed."""

import marshal
import zlib
from collections import OrderedDict
from typing import Dict, Iterable, Iterator, List, Optional, Tuple

Packed = Dict[bytes, bytes]
"""A shelf as a plain value, to be saved or sent."""

Part = Tuple[bytes, int]
"""A folder, and the place in it of the first of some paths."""

SLICE = 10_000
"""About how many paths are worked on at once."""

_PART = 250
_NOTHING: Dict[bytes, bytes] = {}
_CHANGED = b""


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


class Shelf:
    """A value for each path. For one thread at a time."""

    def __init__(self, packed: Optional[Packed] = None, unpacked_up_to: int = 2 * SLICE) -> None:
        self._packed = dict(packed or {})
        """By folder. One that has changed since it was unpacked has `_CHANGED`."""
        self._open: "OrderedDict[bytes, Dict[bytes, bytes]]" = OrderedDict()
        self._open_entries = 0
        self._room = unpacked_up_to
        self._scattered: Dict[bytes, Optional[bytes]] = {}
        """Values for which a whole folder had to be unpacked."""
        self._sorted: Tuple[object, List[bytes]] = (None, [])
        self._length = sum(int.from_bytes(each[:4], "big") for each in self._packed.values())

    def __len__(self) -> int:
        return self._length

    def __contains__(self, path: object) -> bool:
        return isinstance(path, bytes) and self.get(path) is not None

    def __iter__(self) -> Iterator[bytes]:
        return (path for folder in self.folders() for path in list(self.inside(folder)))

    def items(self) -> Iterator[Tuple[bytes, bytes]]:
        return (item for folder in self.folders() for item in list(self.inside(folder).items()))

    def folders(self) -> List[bytes]:
        """Each comes before those inside it."""
        return sorted(self._packed)

    def slices(self) -> Iterator[List[bytes]]:
        """Of whole folders, in their order."""
        some: List[bytes] = []
        for folder in self.folders():
            some += self.inside(folder)
            if len(some) >= SLICE:
                yield some
                some = []
        if some:
            yield some

    def parts(self) -> Iterator[List[Part]]:
        """All its paths in small parts, to be shared among processes. It unpacks nothing."""
        some: List[Part] = []
        count = 0
        self._sorted = None, []
        for folder in self.folders():
            entries = self._open.get(folder)
            length = (
                int.from_bytes(self._packed[folder][:4], "big") if entries is None else len(entries)
            )
            some += [(folder, start) for start in range(0, length, _PART)]
            count += length
            if count >= 5 * SLICE:
                yield some
                some, count = [], 0
        if some:
            yield some

    def part(self, part: Part) -> List[bytes]:
        folder, start = part
        if self._sorted[0] != folder:
            self._sorted = folder, sorted(self.inside(folder))
        return self._sorted[1][start : start + _PART]

    def inside(self, folder: bytes) -> Dict[bytes, bytes]:
        """To be read, and only until the next change."""
        entries = self._open.get(folder)
        if entries is not None:
            return entries
        return self._unpack(folder) if folder in self._packed else _NOTHING

    def get(self, path: bytes) -> Optional[bytes]:
        folder = path.rpartition(b"/")[0]
        entries = self._open.get(folder)
        if entries is not None:
            return entries.get(path)
        if folder not in self._packed:
            return None
        if path not in self._scattered:
            if len(self._scattered) > 2 * SLICE:
                self._scattered.clear()
            self._scattered[path] = self._unpack(folder).get(path)
        return self._scattered[path]

    def put(self, path: bytes, value: bytes) -> None:
        folder = path.rpartition(b"/")[0]
        entries = self._open.get(folder)
        if entries is None:
            entries = self._unpack(folder)
        if path not in entries:
            self._length += 1
            self._open_entries += 1
        entries[path] = value
        self._packed[folder] = _CHANGED
        self._scattered.pop(path, None)

    def discard(self, path: bytes) -> None:
        folder = path.rpartition(b"/")[0]
        entries = self.inside(folder)
        if entries.pop(path, None) is None:
            return
        self._length -= 1
        self._open_entries -= 1
        self._scattered.pop(path, None)
        self._packed[folder] = _CHANGED
        if not entries:
            del self._packed[folder], self._open[folder]

    def merge(self, other: "Shelf") -> None:
        for folder in other.folders():
            packed = other._packed[folder]
            if packed and folder not in self._packed:
                self._packed[folder] = packed
                self._length += int.from_bytes(packed[:4], "big")
                self._scattered.clear()
            else:
                for path, value in other.inside(folder).items():
                    self.put(path, value)

    def packed(self) -> Packed:
        for folder, entries in self._open.items():
            self._pack(folder, entries)
        return self._packed

    def _unpack(self, folder: bytes) -> Dict[bytes, bytes]:
        if self._open_entries > self._room:
            # Once it no longer fits as a whole, a few folders serve as well as many.
            self._room = min(self._room, 2 * SLICE)
            while self._open_entries > self._room and len(self._open) > 2:
                oldest, entries = self._open.popitem(last=False)
                self._open_entries -= len(entries)
                self._pack(oldest, entries)
        packed = self._packed.get(folder)
        entries = self._open[folder] = marshal.loads(zlib.decompress(packed[4:])) if packed else {}
        self._open_entries += len(entries)
        return entries

    def _pack(self, folder: bytes, entries: Dict[bytes, bytes]) -> None:
        if self._packed[folder] == _CHANGED:
            body = zlib.compress(marshal.dumps(entries, 2), 1)
            self._packed[folder] = len(entries).to_bytes(4, "big") + body


class Paths(Shelf):
    """A set."""

    @classmethod
    def of(cls, *groups: Iterable[bytes]) -> "Paths":
        paths = cls()
        paths.update(*groups)
        return paths

    def add(self, path: bytes) -> None:
        self.put(path, b"")

    def update(self, *groups: Iterable[bytes]) -> None:
        for group in groups:
            if isinstance(group, Paths):
                self.merge(group)
            else:
                for path in group:
                    self.put(path, b"")
