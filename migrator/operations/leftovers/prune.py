"""`prune`: lists the folders that nothing mounts, and removes those that may go."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from migrator.diagnosis.leftovers import FolderUsers, Leftover, exports_in, plan_that_needs
from migrator.diagnosis.observed import Gap, Observed
from migrator.model.errors import BlockedError, UnreachableError
from migrator.model.folders import Folder, is_within, server_key
from migrator.model.options import Options
from migrator.model.reporting import Reporter
from migrator.model.units import count, format_bytes
from migrator.model.waiting import Waiter
from migrator.operations.access import Access
from migrator.operations.doctor.gathering import gather_objects
from migrator.operations.leftovers.finding import Finder
from migrator.operations.leftovers.reaching import folder_named, mover_for
from migrator.operations.server_names import with_aliases
from migrator.operations.session import before_any_change
from migrator.operations.unlocked import Ask, refuse_during_a_run
from migrator.transfer.mover import Mover

Fate = Literal["removable", "kept", "refused", "removed"]


@dataclass
class Entry:
    leftover: Leftover
    fate: Fate
    obstacle: str | None = None


class Pruner:
    def __init__(
        self, named: Sequence[str], options: Options, access: Access, reporter: Reporter
    ) -> None:
        self._named = named
        self._options = options
        self._reporter = reporter
        self._cluster = access.connect()
        self._waiter = Waiter(access.timeout, tell=lambda text: reporter.note("", text))
        self.entries: list[Entry] = []
        self.gaps: list[Gap] = []

    def run(self, confirm: Ask | None) -> None:
        """With nobody to ask, it only lists."""
        with before_any_change():
            if confirm or self._options.mover == "job":
                refuse_during_a_run(self._cluster)
            observed = self._observe()
        with closing(mover_for(observed.view, self._options, self._cluster, self._waiter)) as mover:
            with before_any_change():
                self._look(observed, mover)
            agreed = [entry.leftover.folder for entry in self._due]
            if not confirm or not agreed:
                return
            confirm(
                self._cluster.identity,
                sorted({mover.describe(f.server) for f in agreed}),
                self._summary(),
            )
            with before_any_change():  # The question may have stood for a while.
                refuse_during_a_run(self._cluster)
                self._look(self._observe(), mover)
            for entry in self._due:
                if entry.leftover.folder in agreed:
                    mover.remove_folder(entry.leftover.folder)
                    entry.fate = "removed"
                    self._reporter.note("", f"deleted {entry.leftover.folder}")

    @property
    def refused(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.fate == "refused"]

    @property
    def _due(self) -> list[Entry]:
        """Folders that were named go all together, or not at all."""
        return [] if self.refused else [e for e in self.entries if e.fate == "removable"]

    def _summary(self) -> list[str]:
        due = [entry.leftover for entry in self._due]
        summary = [f"{count(len(due), 'folder')} will be DELETED for good:"]
        summary += [f"  {left.folder} ({format_bytes(left.bytes)}): {left.why}." for left in due]
        if any(left.kind != "copy" for left in due):
            summary.append(
                "Another cluster, or a host that has no file open just now, may own or use such a "
                "folder. migrate cannot see that."
            )
        return summary

    def _observe(self) -> Observed:
        observed = gather_objects(self._cluster)
        unread = [why.reason for why in observed.view.snapshot.unreadable.values() if why.matters]
        if reason := observed.records_unread or next(iter(unread), None):
            raise BlockedError(
                f"Not all that may use a folder can be read. {reason}",
                "Use a login with the role nfs-migrator-apply of `migrate manifests --rbac`.",
            )
        return observed

    def _look(self, observed: Observed, mover: Mover) -> None:
        finder = Finder(observed, mover, self._waiter.cancel)
        exports = exports_in(observed.view, observed.run_exports)
        found = (
            self._those_named(observed, mover, finder, exports)
            if self._named
            else self._all(finder, exports)
        )
        users = FolderUsers(observed.view, finder.real_paths)
        self.entries, self.gaps = [], finder.gaps
        for left in found:
            paths = {left.folder.path, finder.real_paths.get(left.folder, left.folder.path)}
            if not self._named and (
                left.kind == "files" or any(any(users.at_or_inside(p)) for p in paths)
            ):
                continue
            if not self._named and (left.kind != "copy" or left.is_unique is not False):
                self.entries.append(Entry(left, "kept"))
                continue
            obstacle = _user_of(observed, exports, users, paths)
            obstacle = obstacle or next(iter(mover.clients_using(left.folder)), None)
            fate: Fate = "removable" if not obstacle else "refused" if self._named else "kept"
            self.entries.append(Entry(left, fate, obstacle))

    def _all(self, finder: Finder, exports: list[Folder]) -> list[Leftover]:
        servers = sorted({export.server for export in exports})
        found: list[Leftover] = []
        seen: set[str] = set()
        for server in (server for server in servers if server_key(server) not in seen):
            names = with_aliases([server], servers)
            seen |= set(map(server_key, names))
            try:
                found += finder.on_server(names)
            except UnreachableError as error:
                finder.gaps.append(Gap(f"folders on {server}", error.message, error.fix))
        return found

    def _those_named(
        self, observed: Observed, mover: Mover, finder: Finder, exports: list[Folder]
    ) -> list[Leftover]:
        known = {entry.folder.path: entry for entry in observed.run_folders}
        folders = []
        for text in dict.fromkeys(self._named):
            folder, is_exported = folder_named(text, exports)
            if not is_exported and (facts := mover.look_at_server(folder.server)):
                own = [Folder(folder.server, path, path) for path in facts.exports]
                folder, is_exported = folder_named(text, own)
            if not is_exported and folder.path not in known:
                raise BlockedError(
                    f"{folder} lies on no export that this cluster has used.",
                    "Check its spelling against `migrate prune`, or remove it on the server.",
                )
            folders.append(folder)
        finder.follow_links({folder.server for folder in folders})
        found = finder.judge(folders, known)
        for folder in set(folders) - {left.folder for left in found}:
            self._reporter.warn("", f"{folder} does not exist.")
        return found


def _user_of(
    observed: Observed, exports: list[Folder], users: FolderUsers, paths: set[str]
) -> str | None:
    for path in paths:
        if export := next((e for e in exports if is_within(e.path, path)), None):
            return f"it is or holds the export {export}"
        for user, folder in users.overlapping(path):
            return f"{user} uses it" if folder.path == path else f"it overlaps {folder} of {user}"
        if plan_id := plan_that_needs(observed.run_folders, path):
            return f"a rollback or a resume of the plan {plan_id} may need it"
    return None
