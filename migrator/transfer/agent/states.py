"""What each entry of a folder held when it was last read, for where ctime tells nothing."""

from itertools import chain
from typing import Callable, Dict, Iterable, Iterator, List, Optional, Tuple, TypeVar

from . import blocks, entries, system
from .large_files import content_digest
from .shelf import Packed, Part, Paths, Shelf
from .side import Reading, Side
from .tree import STAYS_UNPACKED, digest_text, weight_of

Result = TypeVar("Result")


class States:
    def __init__(self, with_times: bool, packed: Optional[Packed] = None) -> None:
        """Through a mount they do without times, which a client with a delegation shows otherwise
        than its server will."""
        self._with_times = with_times
        self.weights = Shelf(packed, STAYS_UNPACKED)
        self._total = sum(int.from_bytes(weight, "big") for _, weight in self.weights.items())

    def digest(self) -> str:
        return digest_text(self._total)

    def note(self, path: bytes, reading: Reading, content: bytes) -> None:
        self.put(path, self._weight(path, reading, content))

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
        for weights in self._in_parts(side, paths, lambda _some, weights: weights):
            yield from weights.items()

    def unlike(self, side: Side, paths: Shelf) -> Paths:
        """Those that no longer hold what they did, or of which that is not known."""

        def differing(some: List[bytes], now: Dict[bytes, bytes]) -> List[bytes]:
            return [path for path in some if now.get(path, b"") != self.weights.get(path)]

        parts = self._in_parts(side, paths, differing, self.weights.get)
        return Paths.of(chain.from_iterable(parts))

    def _in_parts(
        self,
        side: Side,
        paths: Shelf,
        sum_up: Callable[[List[bytes], Dict[bytes, bytes]], Result],
        is_wanted: Callable[[bytes], object] = bool,
    ) -> Iterator[Result]:
        """Each process takes its paths from the shelf itself, which leaves little to this one."""

        def weigh(some: List[bytes]) -> Result:
            found = ((path, self._weigh(side, path)) for path in filter(is_wanted, some))
            return sum_up(some, {path: weight for path, weight in found if weight})

        def weigh_part(part: Part) -> Tuple[Result, List[bytes]]:
            some = paths.part(part)
            stamps = zip(some, map(side.tree.stamps.get, some))
            huge = [
                path for path, stamp in stamps if stamp and entries.size_in(stamp) > blocks.TASK
            ]
            return weigh([path for path in some if path not in huge]), huge

        for parts in paths.parts():
            at_least = 2 if len(paths) >= system.WORTH_FORKING else len(parts) + 1
            for result, huge in system.in_processes(weigh_part, parts, at_least):
                yield result
                if huge:  # Each of these is shared among the cores by itself.
                    yield weigh(huge)

    def _weigh(self, side: Side, path: bytes) -> Optional[bytes]:
        stamp = side.tree.stamps.get(path)
        reading = side.read_one(path, stamp)
        if not (stamp and reading):
            return None
        content = content_digest(side, path) if entries.is_large(stamp) else b""
        return None if content is None else self._weight(path, reading, content)

    def _weight(self, path: bytes, reading: Reading, content: bytes) -> bytes:
        mtime = reading[0] if self._with_times else 0
        return weight_of(path, b"%d %s%s" % (mtime, reading[1], content))

    def update(self, weights: Iterable[Tuple[bytes, bytes]]) -> None:
        for path, weight in weights:
            self.put(path, weight)
