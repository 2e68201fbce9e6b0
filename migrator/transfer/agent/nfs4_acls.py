"""Keeps a copy through mounts from dropping an NFSv4 ACL that appears between its passes."""

import os
import subprocess
from contextlib import suppress
from typing import Iterable, Set, Tuple

from . import entries
from .copier import ReportedError
from .settings import Settings
from .tree import Tree


class AclGuard:
    """The shell has looked at all entries before the agent's start, and judges for it too."""

    def __init__(self, tree: Tree, settings: Settings) -> None:
        self._tree = tree
        self._settings = settings
        self._harmless: Set[Tuple[int, bytes]] = set()

    def check(self, paths: Iterable[bytes]) -> None:
        for path in paths if self._settings.nfs4_acls == "refused" and self._tree.is_nfs else ():
            stamp, full = self._tree.stamp(path), self._tree.full(path)
            if not stamp or entries.is_symlink(stamp):
                continue
            with suppress(OSError):  # It has gone.
                mode = entries.unpack(stamp).mode
                kind = mode, entries.nfs4_acl_of(full)
                if kind[1] and kind not in self._harmless:
                    self._judge(path, mode)
                    self._harmless.add(kind)

    def _judge(self, path: bytes, mode: int) -> None:
        command = [*self._settings.shell("refuse_acl_of"), "%o" % (mode & 0o777), os.fsdecode(path)]
        if subprocess.call(command, stdin=subprocess.DEVNULL, pass_fds=[3]):
            raise ReportedError
