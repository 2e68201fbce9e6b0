"""Where an export lies on its server's disk."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from migrator.model.errors import UsageError
from migrator.model.folders import Folder, clean_path, is_within, lineage

_RULE = re.compile(r"(?:([^/=]+):)?(/[^=\0]*)=(/[^\0]*)")


class Place(NamedTuple):
    """A folder on the disk. Its real path must stay within `root`."""

    root: str
    path: str
    exported_root: str
    """What NFS clients call `root`."""


class PathMap:
    def __init__(self, rules: Iterable[str]) -> None:
        self._disk: dict[tuple[str, str], str] = {}
        for rule in rules:
            if not (match := _RULE.fullmatch(rule)):
                raise UsageError(
                    f"--path-map {rule!r} is not of the form [SERVER:]EXPORT=DISK.",
                    "Give two absolute paths, such as --path-map /data=/volume1/data.",
                )
            export, disk = clean_path(match[2]), clean_path(match[3])
            if self._disk.setdefault(((match[1] or "").lower(), export), disk) != disk:
                raise UsageError(f"--path-map maps {export} twice.", "Keep one of the two.")

    def place(self, folder: Folder) -> Place:
        """The longest rule wins, and one that names the server beats one that does not."""
        path = clean_path(folder.path)
        root = clean_path(folder.export)
        for export in lineage(path):
            for server in (folder.server.lower(), ""):
                if disk := self._disk.get((server, export)):
                    root = root if is_within(root, export) else export
                    return Place(_moved(root, export, disk), _moved(path, export, disk), root)
        return Place(root, path, root)


def _moved(path: str, export: str, disk: str) -> str:
    return clean_path(posixpath.join(disk, posixpath.relpath(path, export)))
