"""Which NFSv4 clients have a volume's files open for writing. NFSv3 keeps no such state."""

import glob
import os
import re
from contextlib import suppress
from typing import List, NamedTuple, Set

from .entries import open_file
from .system import read_text
from .tree import Tree

_FILE = r"([0-9a-f]+):([0-9a-f]+):(\d+)"
_DELEGATION = re.compile(r"DELEG\s+\S+\s+(?:WRITE|UNLCK|READ)\s+\S+\s+" + _FILE)
_OPEN_FOR_WRITING = re.compile(r'type: open, access: .w,[^"]*superblock: "' + _FILE)
_INFO = re.compile(r'^(\w+): "?(.*?)"?$', re.MULTILINE)


class Writer(NamedTuple):
    address: str
    name: str
    inode: int


def delegated(device: int) -> Set[int]:
    """Inodes that a client may write to with no word to the server."""
    lines = [line for line in read_text("/proc/locks").split("\n") if "ACTIVE    READ" not in line]
    return _inodes(_DELEGATION.findall("\n".join(lines)), device)


def writers(device: int) -> List[Writer]:
    found: List[Writer] = []
    for client in glob.glob("/proc/fs/nfsd/clients/*"):
        with suppress(OSError):  # It has just left, or this login is not root.
            info = dict(_INFO.findall(read_text(f"{client}/info")))
            # The server keeps the state of a client that fell silent, until it is in the way.
            if info.get("status") not in ("courtesy", "expirable"):
                inodes = _inodes(_OPEN_FOR_WRITING.findall(read_text(f"{client}/states")), device)
                address = info.get("address", "").rpartition(":")[0].strip("[]")
                found += [Writer(address, info.get("name", ""), inode) for inode in inodes]
    return found


def recall_delegations(tree: Tree, device: int) -> None:
    """Opening a file makes its client send what it has cached, and declare what it has open."""
    for inode in delegated(device):
        for path in tree.paths_of(inode):
            with suppress(OSError):
                os.close(open_file(tree.full(path)))


def _inodes(files: List[List[str]], device: int) -> Set[int]:
    own = os.major(device), os.minor(device)
    return {int(inode) for major, minor, inode in files if (int(major, 16), int(minor, 16)) == own}
