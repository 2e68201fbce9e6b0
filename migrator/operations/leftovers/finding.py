"""Finds the folders on a server that nothing mounts, and whether they hold anything unique."""

import posixpath
import re
import threading
from collections.abc import Iterable, Mapping, Sequence

from migrator.diagnosis.leftovers import (
    ARCHIVE_PREFIX,
    FolderUsers,
    Leftover,
    RunFolder,
    exports_in,
)
from migrator.diagnosis.observed import Gap, Observed
from migrator.model.errors import InterruptError, MigrateError, UsageError
from migrator.model.folders import Folder, lineage, server_key
from migrator.model.parallel import each
from migrator.model.units import count, listed
from migrator.planning.sharing import other_user_of
from migrator.transfer.fingerprints import Fingerprint
from migrator.transfer.mover import Contents, FolderFacts, Mover
from migrator.transfer.script import printable

_OF_THE_SYSTEM = re.compile(
    r"lost\+found|\.snapshots?|\.zfs|@eaDir|\.nfs[0-9a-f]{8,}|\.nfs-migrator-probe"
)
_ROLES = {
    "copy": "migrate's copy",
    "old": "the old folder",
    "replaced": "what a sync-back replaced",
}
PATH_MAP_FIX = "--sudo gives more rights; --path-map EXPORT=DISK says where an export lies on disk."


class Finder:
    def __init__(
        self, observed: Observed, mover: Mover, cancel: threading.Event, *, quick: bool = False
    ) -> None:
        """A `quick` one reads no file's content."""
        self._observed = observed
        self._mover = mover
        self._cancel = cancel
        self._quick = quick
        self.gaps: list[Gap] = []
        self.real_paths: dict[Folder, str] = {}

    def on_server(self, names: Sequence[str], exports: Iterable[str] = ()) -> list[Leftover]:
        """The first name is the one by which it is reached. `exports` add to the known ones."""
        observed, host, keys = self._observed, names[0], set(map(server_key, names))

        def here(folders: Iterable[Folder]) -> dict[Folder, Folder]:
            return {f: f._replace(server=host) for f in folders if server_key(f.server) in keys}

        used = here(folder for _, folder in FolderUsers.named_in(observed.view))
        self.follow_links(names, host)
        taken = {folder.path for folder in used} | {self.real_paths[folder] for folder in used}
        roots = {root.path for root in here(exports_in(observed.view, observed.run_exports))} | {
            *exports
        }
        known = {
            e.folder.path: e for e in observed.run_folders if server_key(e.folder.server) in keys
        }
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
        leftovers = []
        for root in sorted(roots):
            due = [Folder(host, root, root)]
            while due:
                folder = due.pop()
                listing = self._listing(folder)
                if files := [name for name in listing.files if not _OF_THE_SYSTEM.fullmatch(name)]:
                    why = (
                        f"{count(len(files), 'loose file')}: {listed(list(map(printable, files)))}"
                    )
                    leftovers += [Leftover(folder, "files", True, why)] * (folder.path not in taken)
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
        return leftovers + self.judge(sorted(found.values()), known)

    def follow_links(self, servers: Iterable[str], through: str | None = None) -> None:
        """Notes where the folders that are in use on these servers really lie."""
        keys = set(map(server_key, servers))
        used = {
            folder: folder._replace(server=through or folder.server)
            for _, folder in FolderUsers.named_in(self._observed.view)
            if server_key(folder.server) in keys
        }
        facts = self._mover.inspect(list(used.values()))
        self.real_paths |= {f: facts[there].real_path or f.path for f, there in used.items()}

    def _listing(self, folder: Folder) -> Contents:
        try:
            return self._mover.listing(folder)
        except (UsageError, InterruptError):
            raise
        except MigrateError as error:
            self.gaps.append(Gap(f"data in {folder}", error.message, error.fix or PATH_MAP_FIX))
            return Contents([], [])

    def judge(self, folders: list[Folder], known: Mapping[str, RunFolder]) -> list[Leftover]:
        """Without those that do not exist."""
        facts = self._mover.inspect(folders, measure=not self._quick)
        there = [folder for folder in folders if facts[folder].exists is not False]
        return each(lambda f: self._judge(f, facts[f], known.get(f.path)), there, 4)

    def _judge(self, folder: Folder, facts: FolderFacts, entry: RunFolder | None) -> Leftover:
        if entry:
            left = Leftover(folder, entry.role, True, f"{_ROLES[entry.role]} of {entry.claim}")
        elif posixpath.basename(folder.path).startswith(ARCHIVE_PREFIX):
            left = Leftover(folder, "archive", True, "the archive of a deleted claim")
        else:
            left = Leftover(folder, "orphan", True, "a folder that nothing in this cluster names")
        left.bytes = facts.bytes
        self.real_paths[folder] = facts.real_path or folder.path
        if entry and entry.is_needed:
            left.needed_by, remark = entry.plan_id, "a rollback or a resume may need it"
        elif facts.problem or facts.exists is None:
            left.is_unique, remark = None if entry else True, facts.problem or "it cannot be read"
        elif facts.empty:
            left.is_unique, remark = False, "it is empty"
        elif entry:
            left.is_unique, remark = self._holds_more(folder, entry)
        else:
            return left
        left.why += f", and {remark}"
        return left

    def _holds_more(self, folder: Folder, entry: RunFolder) -> tuple[bool | None, str]:
        if entry.doubt:
            return True, entry.doubt
        try:
            if lack := self._lack_in_original(entry):
                return True, lack
            if not entry.fingerprint:
                return False, "no app has run on it"
            return self._has_changed(folder, entry.fingerprint)
        except (UsageError, InterruptError):
            raise
        except MigrateError as error:
            return None, f"it cannot be checked: {error.message.rstrip('.')}"

    def _lack_in_original(self, entry: RunFolder) -> str | None:
        original, view = entry.original, self._observed.view
        if not original or not other_user_of(view, original, ""):
            return None  # A later run has moved it on.
        facts = self._mover.inspect([original])[original]
        return (
            None
            if facts.exists and facts.empty is False
            else f"{original} is empty or cannot be seen"
        )

    def _has_changed(self, folder: Folder, fingerprint: str) -> tuple[bool | None, str]:
        if (mover := Fingerprint.parse(fingerprint).mover) != self._mover.name:
            return None, f"only --mover {mover} can tell whether it has changed since"
        seen = self._mover.recheck(folder, fingerprint, self._cancel, quick=self._quick)
        if seen.changed:
            return True, "it has changed since" + f" ({', '.join(seen.paths)})" * bool(seen.paths)
        if seen.changed is None:
            return None, "its metadata is unchanged, but its content was not compared"
        return False, "it is unchanged since its data was copied"
