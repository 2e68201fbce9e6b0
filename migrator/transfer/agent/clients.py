"""Which NFSv4 clients have a volume's files open for writing. NFSv3 keeps no such state."""

import glob
import os
import re
from contextlib import suppress
from typing import Dict, List, Set, Tuple

from .entries import inode_in
from .open_files import CLOSED, state_of_file
from .side import Side
from .system import read_text

_FILE = r"([0-9a-f]+):([0-9a-f]+):(\d+)"
_DELEGATION = re.compile(r"DELEG\s+\S+\s+(?:WRITE|UNLCK|READ)\s+\S+\s+" + _FILE)
_OPEN_FOR_WRITING = re.compile(r'type: open, access: .w,[^"]*superblock: "' + _FILE)
_INFO = re.compile(r'^(\w+): "?(.*?)"?$', re.MULTILINE)

Writer = Tuple[str, str, bytes]
"""A client's address and name, and the file."""


def are_at_work(side: Side, may_list: bool) -> bool:
    """Whether any may be writing to the folder's file system. It needs no current listing."""
    return bool(_delegated(side.superblock) or (may_list and _open_files(side.superblock)))


def writers(side: Side, may_list: bool) -> List[Writer]:
    recall_delegations(side)
    found = _open_files(side.superblock) if may_list else []
    paths: Dict[int, bytes] = {}
    for path, stamp in sorted(side.tree.find({inode for _, _, inode in found}).items()):
        # Two btrfs subvolumes use the same numbers, and nfsd does not say which it means.
        if state_of_file(side.tree, path) != CLOSED:
            paths.setdefault(inode_in(stamp), path)
    return [(address, name, paths[inode]) for address, name, inode in found if inode in paths]


def recall_delegations(side: Side) -> bool:
    """Opening a file makes its client send what it has cached, and declare what it has open."""
    paths = side.tree.find(_delegated(side.superblock))
    for path in paths:
        with suppress(OSError):
            os.close(side.tree.open(path))
    return bool(paths)


def _delegated(device: int) -> Set[int]:
    """Inodes that a client may write to with no word to the server."""
    lines = [line for line in read_text("/proc/locks").split("\n") if "ACTIVE    READ" not in line]
    return _inodes(_DELEGATION.findall("\n".join(lines)), device)


def _open_files(device: int) -> List[Tuple[str, str, int]]:
    found: List[Tuple[str, str, int]] = []
    for client in glob.glob("/proc/fs/nfsd/clients/*"):
        with suppress(OSError):  # It has just left, or this login is not root.
            info = dict(_INFO.findall(read_text(f"{client}/info")))
            # The server keeps the state of a client that fell silent, until it is in the way.
            if info.get("status") not in ("courtesy", "expirable"):
                inodes = _inodes(_OPEN_FOR_WRITING.findall(read_text(f"{client}/states")), device)
                address = info.get("address", "").rpartition(":")[0].strip("[]")
                found += [(address, info.get("name", ""), inode) for inode in inodes]
    return found


def _inodes(files: List[List[str]], device: int) -> Set[int]:
    own = os.major(device), os.minor(device)
    return {int(inode) for major, minor, inode in files if (int(major, 16), int(minor, 16)) == own}
