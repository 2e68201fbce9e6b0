"""Files that can change while their ctime stands still, because someone has them open.

A `write` moves ctime when it begins, and a mapped page only when it first gets dirty. A watcher
hears of the write when it ends, and of the mapping when it is closed.
"""

import fcntl
import os
import re
import stat
import time
from contextlib import suppress
from typing import Dict, Iterable, Set

from . import entries, system
from .shelf import Paths, Shelf
from .tree import Tree

CLOSED, OPEN, UNKNOWN, GONE = b"closed", b"open", b"unknown", b"gone"

_SHARED_MAPPING = re.compile(rb"s [0-9a-f]+ [0-9a-f]+:[0-9a-f]+ (\d+)")
# Asking for a lease makes nfsd close a file that only its cache holds, but not at once.
_TIME_TO_CLOSE = 0.01


def state_of_file(tree: Tree, path: bytes) -> bytes:
    """Linux refuses a read lease while anyone, nfsd too, can write to the file."""
    stamp = tree.stamp(path)
    if not stamp or entries.kind_of(stamp) != stat.S_IFREG:
        return CLOSED
    try:
        opened = tree.open(path)
    except OSError as error:
        if error.errno not in entries.VANISHED:
            raise
        return GONE
    try:
        if os.fstat(opened).st_ino != entries.inode_in(stamp):
            return GONE
        fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return OPEN
    except OSError:  # Leases are turned off, or not this login's to take.
        return UNKNOWN
    finally:
        os.close(opened)
    return CLOSED


def _mapped_inodes() -> Set[int]:
    """Of any file system."""
    found: Set[int] = set()
    for process in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{process}/maps", "rb") as maps:
            found.update(map(int, _SHARED_MAPPING.findall(maps.read())))
    return found


class OpenFiles:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.doubtful = Shelf()
        """Those that may have been open when they were last read, and their newest states."""

    def note_before_reading(self, paths: Paths) -> None:
        """Once they are listed. Whoever opens one that is closed now will move its ctime."""
        for some in paths.slices():
            for path, state in self._states(some).items():
                if state != CLOSED:
                    self.doubtful.put(path, state)
                elif self.doubtful:
                    self.doubtful.discard(path)

    def still_open(self, with_mapped: bool = False) -> Set[bytes]:
        """Ask before the watcher, which then has heard of all that are not.

        `with_mapped` adds those that a program on the server may have mapped since they were read.
        """
        suspects = {*self.having(OPEN), *(self._tree.find(_mapped_inodes()) if with_mapped else ())}
        found = {p for p, state in self._states(suspects).items() if state in (OPEN, UNKNOWN)}
        for path in suspects:
            if path in found or path in self.doubtful:
                self.doubtful.put(path, OPEN if path in found else CLOSED)
        return found

    def having(self, wanted: bytes) -> Paths:
        return Paths.of(path for path, state in self.doubtful.items() if state == wanted)

    def _states(self, paths: Iterable[bytes]) -> Dict[bytes, bytes]:
        files = list(paths)
        found = system.in_processes(lambda path: state_of_file(self._tree, path), files)
        states = dict(zip(files, found))
        if OPEN in found:
            time.sleep(_TIME_TO_CLOSE)
            states.update((p, state_of_file(self._tree, p)) for p in files if states[p] == OPEN)
        return states
