"""A side that a lookout watches on its server. The agent's caller carries each question there."""

import sys
import time
from typing import Any, Iterable, List, Optional, Set, Tuple

from .clients import Writer
from .open_files import OPEN, OpenFiles
from .reporting import say, say_value, value_in
from .shelf import Paths
from .side import Side

BUSY = "busy"
_PAUSE = 0.02


class Hearsay:
    """Stands in for the side, and passes on to it all that has nothing to do with watching."""

    def __init__(self, name: str, side: Side) -> None:
        self._name = name
        self._side = side
        self._lapse: Optional[str] = "it was not watched"
        self.cursor = b""
        """Names the last news that was taken. The lookout refuses any but the newest."""
        self._must_walk = True
        self.only_closed: Set[bytes] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._side, name)

    def go_on_from(self, cursor: bytes) -> None:
        """For a listing that was saved with that cursor."""
        if cursor:
            self.cursor, self._lapse, self._must_walk = cursor, None, False

    def watch(self) -> bool:
        if self._ask("confirm", self.cursor):
            return False
        self._lapse, self._must_walk = None, True
        self.cursor = self._ask("begin") or b""
        while self._ask("confirm", self.cursor) == BUSY:
            time.sleep(_PAUSE)
        before, own, after = self._ask("root"), self._side.root_stamp(), self._ask("root")
        if before and after and not tuple(before) <= tuple(own) <= tuple(after):
            self._lapse = "the login shows another folder than the mount does"
        return True

    def could_watch(self) -> bool:
        return True

    def lapse(self) -> Optional[str]:
        """As of the last answer."""
        return self._lapse

    def refresh(self, also: Iterable[bytes], walk: bool = True) -> Tuple[Paths, Paths]:
        news = self._ask("take", self.cursor)
        self.cursor, packed, closed = news or (b"", {}, [])
        heard, everything = Paths(packed), self._must_walk or (walk and not news)
        self._must_walk = False
        self.only_closed = set(closed)
        return self._side.look_at(also, heard, everything), heard

    def writers(self) -> List[Writer]:
        return self._ask("writers") or []

    def still_open(self, with_mapped: bool) -> Set[bytes]:
        return set(self._ask("still_open", with_mapped) or ())

    def _ask(self, *request: object) -> Any:
        if self._lapse:
            return None
        say_value(request)
        say("ask", self._name)
        word, _, rest = sys.stdin.readline().strip().partition(" ")
        self._lapse, answer = value_in(rest) if word == "answer" else (rest or "it has ended", None)
        return answer


class OpenFilesOfAPod(OpenFiles):
    """A pod gets no leases, so it knows only those that a lookout names."""

    def __init__(self, side: Side) -> None:
        super().__init__(side.tree)
        self._lookout = side if isinstance(side, Hearsay) else None

    def note_before_reading(self, paths: Paths) -> None:
        pass

    def still_open(self, with_mapped: bool = False) -> Set[bytes]:
        found = self._lookout.still_open(with_mapped) if self._lookout else set()
        for path in list(self.doubtful):
            self.doubtful.discard(path)
        for path in found:
            self.doubtful.put(path, OPEN)
        return found
