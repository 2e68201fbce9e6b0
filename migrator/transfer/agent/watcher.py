"""Hears of every change on a file system, through fanotify.

inotify will not do: nfsd opens files by handle, and a watch on a folder hears nothing of a file
whose name has left the server's cache.
"""

import ctypes
import errno
import os
import struct
import time
from typing import Container, Dict, Optional, Tuple

from . import system
from .listener import OVERFLOW, PAUSE, Listener

_CLOEXEC, _NONBLOCK, _REPORT_FID = 0x1, 0x2, 0x200
_MARK_ADD, _MARK_FILESYSTEM = 0x1, 0x100
_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO = 0x2, 0x4, 0x8, 0x40, 0x80
_CREATE, _DELETE, _MOVE_SELF, _OVERFLOW, _ON_FOLDERS = 0x100, 0x200, 0x800, 0x4000, 0x40000000
# A write through mmap by a program on the server itself shows only when the file is closed.
_EVENTS = (
    (_MODIFY | _ATTRIB | _CLOSE_WRITE)
    | (_MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _MOVE_SELF)
    | _ON_FOLDERS
)
_EVENT = struct.Struct("=IBBHQii")
_HANDLE_OFFSET = _EVENT.size + 12
_KERNEL_THREAD = 0x00200000
_TRIES = 400

File = Tuple[int, int]
"""An inode and its device. The subvolumes of a btrfs use the same inode numbers."""


def _open_group(root: int) -> int:
    group = system.call("fanotify_init", _CLOEXEC | _NONBLOCK | _REPORT_FID, os.O_RDONLY)
    try:
        flags = _MARK_ADD | _MARK_FILESYSTEM
        system.call("fanotify_mark", group, flags, ctypes.c_uint64(_EVENTS), root, None)
    except OSError:
        os.close(group)
        raise
    return group


def can_watch(root: int) -> bool:
    try:
        os.close(_open_group(root))
    except (OSError, AttributeError):
        return False
    return True


def _is_nfsd(pid: int) -> bool:
    """It closes files seconds after its clients do, and each of its writes has an event."""
    try:
        flags = system.read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()[6]
    except (OSError, IndexError):
        return False
    return bool(int(flags) & _KERNEL_THREAD)


class Watcher(Listener[File]):
    """Collects the inodes, among `known`, that others have changed.

    An inode may join `known` at any time, provided that it is read only afterwards.
    """

    def __init__(self, root: int, known: Container[int]) -> None:
        super().__init__()
        self._known = known
        self._own_pid = os.getpid()
        try:
            self._queue = _open_group(root)
        except (OSError, AttributeError) as error:
            self.give_up(f"fanotify needs root, Linux 5.1 and a file system that has it: {error}")
            return
        self._root = os.dup(root)
        self._test_hearing()
        self._start()

    def _close(self) -> None:
        super()._close()
        os.close(self._root)

    def _test_hearing(self) -> None:
        """With a file that has no name, and so changes no folder."""
        known, own_pid = self._known, self._own_pid
        try:
            with open(
                os.open(".", system.O_TMPFILE | os.O_WRONLY, 0o600, dir_fd=self._root), "wb"
            ) as f:
                self._known, self._own_pid = {os.fstat(f.fileno()).st_ino}, -1
                os.ftruncate(f.fileno(), 1)
                if self.take() == {}:
                    self.give_up("fanotify reported nothing of a test file")
        except OSError as error:
            self.give_up(f"no test file can be made for fanotify: {error.strerror}")
        self._known, self._own_pid = known, own_pid

    def _note(self, events: bytes) -> None:
        handles: Dict[bytes, bool] = {}
        offset = 0
        while offset < len(events):
            length, _, _, _, mask, _, pid = _EVENT.unpack_from(events, offset)
            if mask & _OVERFLOW:
                self.give_up(OVERFLOW)
            elif pid != self._own_pid and not (mask == _CLOSE_WRITE and _is_nfsd(pid)):
                handle = events[offset + _HANDLE_OFFSET : offset + length]
                handles[handle] = handles.get(handle) or mask != _CLOSE_WRITE
            offset += length
        for handle, is_written in handles.items():
            file = self._file_behind(handle)
            if file and file[0] in self._known:
                self._changed[file] = self._changed.get(file) or is_written

    def _file_behind(self, handle: bytes, tries: int = _TRIES) -> Optional[File]:
        try:
            opened = system.call("open_by_handle_at", self._root, handle, system.O_PATH)
        except OSError as error:
            if error.errno in (errno.ESTALE, errno.ENOENT):
                return None  # It is gone, of which its folder has an event.
            # ext4 says this while the inode's number is being given to a new file.
            if error.errno == errno.ENOMEM and tries:
                time.sleep(PAUSE / 10)
                return self._file_behind(handle, tries - 1)
            raise
        try:
            status = os.fstat(opened)
            return status.st_ino, status.st_dev
        finally:
            os.close(opened)
