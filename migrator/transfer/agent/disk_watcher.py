"""Hears of changes to a disk that a pod has mounted, through inotify, which needs no privilege."""

import os
import struct
from contextlib import contextmanager, suppress
from typing import Dict, Iterator

from . import system
from .listener import OVERFLOW, Listener
from .tree import Tree

_MODIFY, _ATTRIB, _CLOSE_WRITE = 0x2, 0x4, 0x8
_NAMES = 0x40 | 0x80 | 0x100 | 0x200  # Moved from, moved to, created, deleted.
_UNMOUNTED, _OVERFLOW, _IGNORED = 0x2000, 0x4000, 0x8000
_EVENT = struct.Struct("=iIII")
_MOST_PATHS = 200_000


class DiskWatcher(Listener[bytes]):
    """It hears of a file only under the name by which that was opened."""

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        self._folders: Dict[int, bytes] = {}
        try:
            self._queue = system.call("inotify_init1", os.O_CLOEXEC | os.O_NONBLOCK)
        except OSError as error:
            self.give_up(f"inotify cannot be used: {error.strerror}")
            return
        self._start()
        tree.before_listing = self._add
        for folder in sorted(tree.folders)[1:]:
            with suppress(OSError):  # Whatever is there now is added when it is listed.
                opened = tree.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                self._add(folder, opened)
                os.close(opened)

    @contextmanager
    def ignoring(self, path: bytes) -> Iterator[None]:
        """For the agent's own writes, which inotify does not tell from others."""
        with self._turn:
            self._drain()
            is_new = path not in self._changed
        yield
        with self._turn:
            self._drain()
            if is_new:
                self._changed.pop(path, None)

    def _add(self, folder: bytes, opened: int) -> None:
        events = _MODIFY | _ATTRIB | _CLOSE_WRITE | _NAMES
        with self._turn:
            try:
                if not self._lapse:
                    place = b"/proc/self/fd/%d" % opened
                    watch = system.call("inotify_add_watch", self._queue, place, events)
                    self._folders[watch] = folder
            except OSError:
                self.give_up("it has more folders than fs.inotify.max_user_watches allows")

    def _note(self, events: bytes) -> None:
        offset = 0
        while offset < len(events):
            watch, mask, _, length = _EVENT.unpack_from(events, offset)
            offset += _EVENT.size + length
            name = events[offset - length : offset].rstrip(b"\0")
            if mask & (_OVERFLOW | _UNMOUNTED) or len(self._changed) > _MOST_PATHS:
                self.give_up(OVERFLOW)
            elif mask & _IGNORED:
                self._folders.pop(watch, None)
            elif watch in self._folders:
                folder = self._folders[watch]
                path = folder + b"/" + name if name else folder
                self._changed[path] = self._changed.get(path) or mask != _CLOSE_WRITE
                if mask & _NAMES:
                    self._changed[folder] = True
