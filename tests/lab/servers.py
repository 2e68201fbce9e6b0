"""The lab's two file servers: their addresses, disks and exports."""

import shutil
from pathlib import Path, PurePosixPath

FIRST_SERVER = "127.0.0.1"
SECOND_SERVER = "127.0.0.2"
FIRST_SERVER_ALIAS = "127.0.0.3"
GUEST_SERVER = "203.0.113.10"

OLD_EXPORT = "/srv/nfs/old"
NEW_EXPORT = "/srv/nfs/new"
SECOND_EXPORT = "/srv/nfs2/data"


class Servers:
    """Each server's /srv is a folder of the run folder; mount.nfs reads the exports file."""

    def __init__(self, run_folder, lab_pid):
        self._run_folder = run_folder
        self._root = Path(f"/proc/{lab_pid}/root")
        self._exports = run_folder / "exports"

    def backing_folder(self, path, server=None):
        """Where in the run folder a server keeps `path`, a path on its disk."""
        path = PurePosixPath(path)
        second = server == SECOND_SERVER if server else path.is_relative_to("/srv/nfs2")
        return self._run_folder / ("srv2" if second else "srv") / path.relative_to("/srv")

    def path(self, path, server=None):
        """The same file as seen from outside. Only /proc shows what is mounted inside."""
        if PurePosixPath(path).is_relative_to("/srv"):
            path = self.backing_folder(path, server)
            if not any(path.is_relative_to(mount) for mount in self.mounted_disks()):
                return path
        return self._root / PurePosixPath(path).relative_to("/")

    def disk_path(self, server, nfs_path):
        """The path on the server's disk that a mount of `server:nfs_path` shows."""
        for line in self._exports.read_text().splitlines():
            address, export, folder = line.split()
            if address == server and PurePosixPath(nfs_path).is_relative_to(export):
                below_srv = Path(folder).relative_to(self._run_folder).parts[1:]
                return str(Path("/srv", *below_srv, PurePosixPath(nfs_path).relative_to(export)))
        raise AssertionError(f"{server} does not export {nfs_path}")

    def add_export(self, export, disk, server):
        folder = self.backing_folder(disk, server)
        folder.mkdir(parents=True, exist_ok=True)
        first_addresses = [FIRST_SERVER, FIRST_SERVER_ALIAS]
        addresses = first_addresses if server in first_addresses else [server]
        lines = "".join(f"{address} {export} {folder}\n" for address in addresses)
        self._exports.write_text(lines + self._exports.read_text())

    def restore_exports(self):
        self._exports.write_text("")
        self.add_export("/srv/nfs", "/srv/nfs", FIRST_SERVER)
        self.add_export("/srv/nfs2", "/srv/nfs2", SECOND_SERVER)
        for export in (OLD_EXPORT, NEW_EXPORT, SECOND_EXPORT):
            self.backing_folder(export).mkdir(exist_ok=True)

    def mounted_disks(self):
        table = (self._root.parent / "mounts").read_text(errors="surrogateescape")
        points = (line.split()[1] for line in table.splitlines())
        return [point for point in points if point.startswith(f"{self._run_folder}/srv")]

    def power_off(self, server):
        """A stand-in: mounts of its addresses fail from now on, and its disk is gone."""
        addresses = [FIRST_SERVER, FIRST_SERVER_ALIAS] if server == FIRST_SERVER else [server]
        lines = self._exports.read_text().splitlines(keepends=True)
        self._exports.write_text(
            "".join(line for line in lines if line.split()[0] not in addresses)
        )
        shutil.rmtree(self.backing_folder("/srv/nfs" if server == FIRST_SERVER else "/srv/nfs2"))
