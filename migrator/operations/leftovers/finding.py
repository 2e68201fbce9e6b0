"""Finds the folders on a server that nothing mounts, and whether they hold anything unique."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from migrator.diagnosis.leftovers import ARCHIVE_PREFIX, Leftover, RunFolder
from migrator.diagnosis.observed import Gap, Observed
from migrator.migration.disposal.contents import Depth
from migrator.migration.disposal.judge import Judge, Ruling
from migrator.model.errors import InterruptError, MigrateError, UnreachableError, UsageError
from migrator.model.folders import Folder, lineage, server_key
from migrator.model.parallel import each
from migrator.model.units import count, listed
from migrator.transfer.mover import Contents, FolderFacts, Mover
from migrator.transfer.script import printable

_OF_THE_SYSTEM = re.compile(
    r"lost\+found|\.snapshots?|\.zfs|@eaDir|\.nfs[0-9a-f]{8,}|\.nfs-migrator-probe"
)
_ROLES = {
    "copy": "migrate's copy",
    "old": "the old folder",
    "replaced": "what a sync-back or a second copy replaced",
}
PATH_MAP_FIX = "--sudo gives more rights; --path-map EXPORT=DISK says where an export lies on disk."


class Finder:
    def __init__(self, observed: Observed, mover: Mover, judge: Judge, depth: Depth) -> None:
        self._observed = observed
        self._mover = mover
        self._judge = judge
        self._depth: Depth = depth
        self.gaps: list[Gap] = []
        self.loose_files: list[Leftover] = []

    def on_server(self, names: Sequence[str], exports: Iterable[str] = ()) -> list[Ruling[Folder]]:
        """The first name is the one by which it is reached. `exports` add to the known ones."""
        host, keys = names[0], set(map(server_key, names))
        roots = {e.path for e in self._judge.exports if server_key(e.server) in keys} | {*exports}
        known = {e.folder.path: e for e in self._known(keys)}
        users = self._judge.users
        taken = {user.folder.path for user in users.all if server_key(user.folder.server) in keys}
        taken |= {path for root in roots for path in users.real_paths(Folder(host, root, root))}
        if not roots:
            self.gaps.append(
                Gap(f"data on {host}", "none of its exports is known", "Look on the server.")
            )
        found = {
            path: entry.folder._replace(server=host)
            for path, entry in known.items()
            if path not in taken
        }
        parents = {parent for path in (*taken, *known, *roots) for parent in lineage(path)}
        for root in sorted(roots):
            due = [Folder(host, root, root)]
            while due:
                folder = due.pop()
                listing = self._listing(folder)
                if files := [name for name in listing.files if not _OF_THE_SYSTEM.fullmatch(name)]:
                    why = (
                        f"{count(len(files), 'loose file')}: {listed(list(map(printable, files)))}"
                    )
                    is_unused = folder.path not in taken
                    self.loose_files += [Leftover(folder, "files", True, why)] * is_unused
                for child in listing.folders:
                    is_system = _OF_THE_SYSTEM.fullmatch(posixpath.basename(child.path))
                    if (
                        is_system
                        or child.path in taken
                        or child.path in roots
                        or child.path in known
                    ):
                        continue
                    if child.path in parents:
                        due.append(child)
                    else:
                        found[child.path] = child
        rulings = self.rulings_on(sorted(found.values()))
        return [one for one in rulings if all(use.kind != "mounted" for use in one.uses)]

    def rulings_on(self, folders: list[Folder], *, is_named: bool = False) -> list[Ruling[Folder]]:
        """Without those that do not exist."""
        facts = self._mover.inspect(folders, measure=self._depth == "content")
        there = [folder for folder in folders if facts[folder].exists is not False]
        entries = self._entries_of({folder: facts[folder] for folder in there})

        def ask(folder: Folder) -> Ruling[Folder]:
            entry = entries.get(folder)
            return self._judge.ask(
                folder, facts[folder], entry, is_named=is_named, depth=self._depth
            )

        return each(ask, there, 4)

    def _entries_of(self, seen: dict[Folder, FolderFacts]) -> dict[Folder, RunFolder[Folder]]:
        """An original must not pass for an orphan under another name."""
        by_path: dict[str, list[RunFolder[Folder]]] = {}
        for entry in self._observed.runs.entries:
            by_path.setdefault(entry.folder.path, []).append(entry)
        found = {}
        for folder, facts in seen.items():
            known = by_path.get(folder.path) or by_path.get(facts.real_path or "") or []
            here = [e for e in known if server_key(e.folder.server) == server_key(folder.server)]
            if known := here or [e for e in known if self._is_one_folder(e.folder, facts)]:
                found[folder] = known[-1]
        return found

    def _is_one_folder(self, folder: Folder, other: FolderFacts) -> bool:
        try:
            return self._mover.inspect([folder])[folder].identity == other.identity
        except UnreachableError:
            return False

    def _known(self, servers: set[str]) -> list[RunFolder[Folder]]:
        return [e for e in self._observed.runs.entries if server_key(e.folder.server) in servers]

    def _listing(self, folder: Folder) -> Contents:
        try:
            return self._mover.listing(folder)
        except (UsageError, InterruptError):
            raise
        except MigrateError as error:
            self.gaps.append(Gap(f"data in {folder}", error.message, error.fix or PATH_MAP_FIX))
            return Contents([], [], [])


def leftover_of(ruling: Ruling[Folder]) -> Leftover:
    folder, entry, concerns = ruling.folder, ruling.entry, ruling.weighing.concerns
    if entry:
        left = Leftover(folder, entry.role, True, f"{_ROLES[entry.role]} of {entry.claim}")
        left.needed_by = entry.plan_id if entry.is_needed else None
    elif posixpath.basename(folder.path).startswith(ARCHIVE_PREFIX):
        left = Leftover(folder, "archive", True, "the archive of a deleted claim")
    else:
        left = Leftover(folder, "orphan", True, "a folder that nothing in this cluster names")
    left.is_unique, left.bytes = ruling.is_unique, ruling.facts.bytes
    left.why += f", and {'; '.join(c.cause for c in concerns) or ruling.weighing.remark}"
    left.is_accepted = all(obstacle.kind != "data" for obstacle in ruling.obstacles)
    if left.kind == "old":
        left.to_accept = tuple(dict.fromkeys(c.code.name for c in concerns if c.code))
    return left
