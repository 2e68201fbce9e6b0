"""What each entry of a folder held when it was last read, for where ctime tells nothing."""

from typing import Dict, Iterable, Iterator, List, Optional, Tuple

from . import blocks, entries, system
from .large_files import content_digest
from .shelf import Packed, Paths, Shelf
from .side import Reading, Side
from .tree import STAYS_UNPACKED, digest_text, weight_of

_UNSETTLED = b"gone"


class States:
    def __init__(self, with_link_times: bool, packed: Optional[Packed] = None) -> None:
        """Through mounts they do without the times of symbolic links, which some servers drop."""
        self._with_link_times = with_link_times
        self.weights = Shelf(packed, STAYS_UNPACKED)
        self._total = sum(int.from_bytes(weight, "big") for _, weight in self.weights.items())

    def digest(self) -> str:
        return digest_text(self._total)

    def note(self, path: bytes, stamp: bytes, reading: Reading, content: bytes) -> None:
        self.put(path, self._weight(path, stamp, reading, content))

    def note_unsettled(self, path: bytes) -> None:
        self.put(path, weight_of(path, _UNSETTLED))

    def put(self, path: bytes, weight: Optional[bytes]) -> None:
        self._total += int.from_bytes(weight or b"", "big")
        self._total -= int.from_bytes(self.weights.get(path) or b"", "big")
        if weight:
            self.weights.put(path, weight)
        else:
            self.weights.discard(path)

    def unread(self, side: Side) -> Paths:
        if len(self.weights) == len(side.tree.stamps):
            return Paths()
        return Paths.of(path for path in side.tree if path not in self.weights)

    def read(self, side: Side, paths: Shelf) -> Iterator[Tuple[bytes, bytes]]:
        """Their weights now. An entry that does not stand still has none."""
        for some in paths.slices():
            yield from self._read(side, some).items()

    def unlike(self, side: Side, paths: Shelf) -> Paths:
        """Those that no longer hold what they did, or of which that is not known."""
        found = Paths()
        for some in paths.slices():
            known = dict(zip(some, map(self.weights.get, some)))
            now = self._read(side, [path for path in some if known[path]])
            found.update(path for path in some if not known[path] or now.get(path) != known[path])
        return found

    def _read(self, side: Side, paths: List[bytes]) -> Dict[bytes, bytes]:
        def weigh(path: bytes) -> Optional[bytes]:
            stamp, reading = stamps[path], side.read_one(path, stamps[path])
            content = content_digest(side, path) if reading and entries.is_large(stamp) else b""
            if reading is None or content is None:
                return None
            return self._weight(path, stamp, reading, content)

        stamps = side.stamps(paths)
        # Each of these is shared among the cores by itself.
        huge = {path for path, stamp in stamps.items() if entries.size_in(stamp) > blocks.TASK}
        others = [path for path in stamps if path not in huge]
        weights = dict(zip(others, system.in_processes(weigh, others)))
        weights.update((path, weigh(path)) for path in huge)
        return {path: weight for path, weight in weights.items() if weight}

    def _weight(self, path: bytes, stamp: bytes, reading: Reading, content: bytes) -> bytes:
        mtime = reading[0] if self._with_link_times or not entries.is_symlink(stamp) else 0
        return weight_of(path, b"%d %s%s" % (mtime, reading[1], content))

    def update(self, weights: Iterable[Tuple[bytes, bytes]]) -> None:
        for path, weight in weights:
            self.put(path, weight)
