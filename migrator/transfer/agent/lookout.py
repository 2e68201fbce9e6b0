"""One process that watches many folders of a server, for agents that are elsewhere or parked.

It writes to none. Each order is a line: a word, the folder's key, and what the word needs.
"""

import json
import os
import resource
import sys
import threading
from contextlib import suppress
from typing import Dict, List, Optional, Set, Tuple

from . import clients
from .hearsay import BUSY
from .inodes import Inodes
from .reporting import say, say_value, value_in
from .shelf import Packed, Paths
from .side import Side
from .watcher import File, Watcher


class _LapseError(Exception):
    """Its argument says why the lookout does not vouch for a folder."""


class _Disk:
    """One fanotify group serves all folders of a file system: a user may have only 128."""

    def __init__(self) -> None:
        self.inodes = Inodes()
        self.watcher: Optional[Watcher] = None
        self.inboxes: Dict[object, Dict[File, bool]] = {}
        self.turn = threading.Lock()


class _Share:
    """What a side takes for a watcher of its own."""

    def __init__(self, disk: _Disk, side: Side) -> None:
        if not disk.watcher or disk.watcher.lapse():
            disk.watcher = Watcher(side.root, disk.inodes)
        self._disk, self._watcher, self._tree = disk, disk.watcher, side.tree
        disk.inboxes[side.tree] = {}

    def lapse(self) -> Optional[str]:
        return self._watcher.lapse()

    def take(self) -> Optional[Dict[File, bool]]:
        disk = self._disk
        with disk.turn:
            files = self._watcher.take()
            for file, is_written in (files or {}).items():
                for tree, _ in disk.inodes.places_of(file[0]):
                    inbox = disk.inboxes.get(tree, {})
                    inbox[file] = inbox.get(file) or is_written
            own, disk.inboxes[self._tree] = disk.inboxes[self._tree], {}
        return None if files is None else own


class _Followed:
    """Its public methods are the questions that `Hearsay` asks."""

    def __init__(
        self, disks: Dict[int, _Disk], path: str, left_alone: List[str], may_list: bool
    ) -> None:
        self._disk = disks.setdefault(os.stat(path).st_dev, _Disk())
        self._side = Side(os.fsencode(path), left_alone=left_alone, shared=self._disk.inodes)
        self._may_list = may_list
        self._cursor = b""
        self._changed = Paths()
        self._only_closed: Set[bytes] = set()
        self._listing = threading.Thread()
        self._fault: Optional[str] = None

    def begin(self) -> bytes:
        """What came before is not told, so the agent must look at everything afterwards."""

        def list_all() -> None:
            try:
                self._side.open_files.note_before_reading(self._side.refresh(())[0])
                self._fault = None
            except (OSError, MemoryError) as error:
                self._fault = f"its folder cannot be listed there: {error!r}"

        if not self._listing.is_alive():
            self._side.listen_to(_Share(self._disk, self._side))
            self._fault = "its folder was not listed"
            # In the background, since another folder's app may be down.
            self._listing = threading.Thread(target=list_all, daemon=True)
            self._listing.start()
        self._cursor = os.urandom(8)
        return self._cursor

    def confirm(self, cursor: bytes) -> object:
        if self._listing.is_alive():
            return BUSY
        lapse = self._fault or self._side.lapse()
        if lapse or cursor != self._cursor:
            raise _LapseError(lapse or "an answer of its lookout was lost")
        if not self._side.is_in_place():
            raise _LapseError("a folder was replaced, or something was mounted in it")
        return True

    def root(self) -> Tuple[int, int]:
        return self._side.root_stamp()

    def take(self, cursor: bytes) -> Tuple[bytes, Packed, List[bytes]]:
        self._gather(cursor)
        changed, closed = self._changed, self._only_closed
        self._changed, self._only_closed, self._cursor = Paths(), set(), os.urandom(8)
        return self._cursor, changed.packed(), list(closed)

    def _gather(self, cursor: bytes) -> None:
        self.confirm(cursor)
        changed = self._side.refresh((), walk=False)[0]
        self.confirm(cursor)
        self._side.open_files.note_before_reading(changed)
        closed = {path for path in self._side.only_closed if path not in self._changed}
        self._only_closed = closed | {path for path in self._only_closed if path not in changed}
        self._changed.update(changed)

    def writers(self) -> List[clients.Writer]:
        return clients.writers(self._side, self._may_list)

    def still_open(self, with_mapped: bool) -> List[bytes]:
        return list(self._side.open_files.still_open(with_mapped))

    def is_quiet(self) -> bool:
        """Whether nothing can have changed since the agent last asked."""
        clients.recall_delegations(self._side)
        is_any_open = bool(self.still_open(True))
        self._gather(self._cursor)
        return not (is_any_open or self._changed)

    def close(self) -> None:
        def clear(listing: threading.Thread) -> None:
            if listing.is_alive():
                listing.join()
            with self._disk.turn:
                self._disk.inboxes.pop(self._side.tree, None)
            self._side.close()

        threading.Thread(target=clear, args=[self._listing], daemon=True).start()


_QUESTIONS = ("begin", "confirm", "root", "take", "writers", "still_open")


def serve() -> None:
    with suppress(ValueError, OSError):  # Each folder stays open.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16), most))
    disks: Dict[int, _Disk] = {}
    followed: Dict[str, _Followed] = {}
    say("done")
    for line in iter(sys.stdin.readline, ""):
        word, key, rest = line.rstrip("\n").split(" ", 2)
        try:
            if word == "follow":
                followed[key] = _Followed(disks, *json.loads(rest))
            elif word == "drop":
                followed.pop(key).close()
            elif word == "is-quiet":
                say("quiet" if followed[key].is_quiet() else "stirred")
            else:
                question, *arguments = value_in(rest)
                if question in _QUESTIONS:
                    say_value((None, getattr(followed[key], question)(*arguments)))
        except (_LapseError, OSError, KeyError) as error:
            say_value((str(error), None))
        say("done")
