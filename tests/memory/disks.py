"""The lab's servers as plain folders, and all files as they were at one moment."""

import os
import shutil
import stat
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tests.lab.servers import Servers


class Disks(Servers):
    def __init__(self, folder):
        super().__init__(folder, None)
        self._mounted = {}
        self.restore_exports()

    def path(self, path, server=None):
        if PurePosixPath(path).is_relative_to("/srv"):
            return self.backing_folder(path, server)
        return self._run_folder / "node" / str(path).lstrip("/")

    def mount(self, server, nfs_path):
        """The folder that a client of that address sees, whether or not it exists."""
        if (server, nfs_path) not in self._mounted:
            try:
                on_disk = self.disk_path(server, nfs_path)
            except AssertionError:
                return self.path("/not exported")
            self._mounted[server, nfs_path] = self.path(on_disk, server)
        return self._mounted[server, nfs_path]

    def folder_of(self, source):
        """For a PV's spec or a pod's volume. None for one that no disk holds."""
        if "nfs" in source:
            return self.mount(source["nfs"]["server"], source["nfs"]["path"])
        if "csi" in source:
            said = {key.lower(): value for key, value in source["csi"]["volumeAttributes"].items()}
            return self.mount(said["server"], f"{said['share']}/{said.get('subdir', '')}")
        place = source.get("local") or source.get("hostPath")
        return place and self.path(place["path"])


class Saved(NamedTuple):
    mode: int
    mtime_ns: int
    content: bytes | dict


def save(path):
    """A tree of folders and regular files."""
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        content = {name: save(f"{path}/{name}") for name in os.listdir(path)}  # noqa: PTH208
    else:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (Path would double the time)
            content = file.read()
    return Saved(status.st_mode, status.st_mtime_ns, content)


def restore(path, saved, present):
    """In place, since the journal and an old folder are known by their inodes."""
    if saved == present:
        return
    if present and (saved is None or stat.S_IFMT(saved.mode) != stat.S_IFMT(present.mode)):
        (shutil.rmtree if stat.S_ISDIR(present.mode) else os.unlink)(path)
        present = None
    if saved is None:
        return
    if stat.S_ISDIR(saved.mode):
        Path(path).mkdir(exist_ok=True)
        there = present.content if present else {}
        for name in saved.content | there:
            restore(f"{path}/{name}", saved.content.get(name), there.get(name))
    else:
        Path(path).write_bytes(saved.content)
    os.chmod(path, stat.S_IMODE(saved.mode))  # noqa: PTH101
    os.utime(path, ns=(saved.mtime_ns, saved.mtime_ns))
