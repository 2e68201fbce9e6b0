"""Finds on a server the folders that PVs and workloads name."""

import posixpath
from collections.abc import Iterable, Sequence

from migrator.diagnosis.leftovers import User
from migrator.model.folders import Folder, is_within, lineage, server_key
from migrator.transfer.mover import FolderFacts, Mover

Places = dict[User, list[FolderFacts] | None]
"""The folders that a user's path may mean. Empty if its folder is missing; None if unknown."""


class Surveyor:
    def __init__(self, mover: Mover, exports: Sequence[Folder]) -> None:
        self._mover = mover
        self._exports = exports
        self.sees_disks = mover.name == "ssh"
        """Else it sees mounts, as pods do, and an identity holds only within one file system."""

    def places(self, users: Iterable[User], server: str, near: Iterable[str] = ()) -> Places:
        """Each path is tried on `server`. `near` are paths under which an export may lie."""
        probes = {user: self._probe(user.folder, server) for user in users}
        anchors = {user: self._anchor(probe) for user, probe in probes.items()}
        seen = self._mover.inspect([*probes.values(), *filter(None, anchors.values())])
        found: Places = {}
        for user, probe in probes.items():
            anchor = anchors[user]
            is_missing = seen[probe].exists is False and anchor and seen[anchor].identity
            found[user] = [seen[probe]] if seen[probe].identity else [] if is_missing else None
        lost = [
            u for u, facts in found.items() if not facts and self.sees_disks and u.folder.server
        ]
        return found | self._under_other_paths(lost, server, near)

    def is_on_a_known_export(self, folder: Folder, server: str) -> bool:
        return bool(self._exports_holding(folder._replace(server=server)))

    def identities_around(self, folder: Folder) -> set[str]:
        paths = list(lineage(folder.path))[1:]
        probes = [
            Folder(folder.server, path, "/" if self.sees_disks else folder.export)
            for path in paths
            if self.sees_disks or is_within(path, folder.export)
        ]
        return {facts.identity for facts in self._mover.inspect(probes).values() if facts.identity}

    def _exports_holding(self, folder: Folder) -> list[str]:
        here = (e for e in self._exports if server_key(e.server) == server_key(folder.server))
        return sorted((e.path for e in here if is_within(folder.path, e.path)), key=len)

    def _probe(self, folder: Folder, server: str) -> Folder:
        """A server may export nothing above the folder."""
        folder = folder._replace(server=server)
        holding = self._exports_holding(folder)
        return folder._replace(export="/" if self.sees_disks else (*holding, folder.path)[0])

    def _anchor(self, probe: Folder) -> Folder | None:
        """If this is there, the server calls the folder what its clients call it."""
        if not self.sees_disks:
            return probe.root
        above = [path for path in self._exports_holding(probe) if path != probe.path]
        path = above[-1] if above else posixpath.dirname(probe.path)
        return probe._replace(path=path) if path != "/" else None

    def _under_other_paths(self, users: list[User], server: str, near: Iterable[str]) -> Places:
        """With fsid=0, and on a NAS, clients leave out the first part of a path."""
        here = [e.path for e in self._exports if server_key(e.server) == server_key(server)]
        prefixes = {parent for path in (*near, *here) for parent in lineage(path)} - {"/"}
        tries = {
            user: [Folder.at(server, prefix + user.folder.path, "/") for prefix in prefixes]
            for user in users
        }
        seen = self._mover.inspect([folder for folders in tries.values() for folder in folders])
        found = {u: [seen[f] for f in folders if seen[f].identity] for u, folders in tries.items()}
        return {user: facts for user, facts in found.items() if facts}
