"""`prune`: lists the folders that nothing mounts, and removes those that may go."""

from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from migrator.diagnosis.leftovers import Leftover
from migrator.diagnosis.observed import Gap, Observed
from migrator.migration.disposal.contents import Depth
from migrator.migration.disposal.judge import Judge, Ruling
from migrator.model.errors import BlockedError, UnreachableError
from migrator.model.folders import Folder, server_key
from migrator.model.options import Options
from migrator.model.reporting import Reporter
from migrator.model.units import count, format_bytes
from migrator.model.waiting import Waiter
from migrator.operations.access import Access
from migrator.operations.doctor.gathering import gather_objects
from migrator.operations.leftovers.finding import Finder, leftover_of
from migrator.operations.leftovers.reaching import folder_named, mover_for
from migrator.operations.session import before_any_change
from migrator.operations.unlocked import Ask, refuse_during_a_run
from migrator.transfer.mover import Mover
from migrator.transfer.server_names import with_aliases

Fate = Literal["removable", "kept", "refused", "removed"]


@dataclass
class Entry:
    leftover: Leftover
    fate: Fate
    obstacle: str | None = None
    advice: str = ""


class Pruner:
    def __init__(
        self,
        named: Sequence[str],
        accepted: Collection[str],
        options: Options,
        access: Access,
        reporter: Reporter,
    ) -> None:
        self._named = named
        self._accepted = accepted
        self._options = options
        self._reporter = reporter
        self._cluster = access.connect()
        self._waiter = Waiter(access.timeout, tell=lambda text: reporter.note("", text))
        self._entries: dict[Folder, Entry] = {}
        self.gaps: list[Gap] = []

    def run(self, confirm: Ask | None) -> None:
        """With nobody to ask, it only lists."""
        with before_any_change():
            if confirm or self._options.mover == "job":
                refuse_during_a_run(self._cluster)
            observed = self._observe()
        with closing(mover_for(observed, self._options, self._cluster, self._waiter)) as mover:
            with before_any_change():
                judge, finder = self._judge_and_finder(observed, mover, "content")
                self.gaps = finder.gaps
                self._note(self._look(observed, mover, judge, finder))
            if not confirm or not (agreed := [entry.leftover.folder for entry in self._due]):
                return
            servers = sorted({mover.describe(folder.server) for folder in agreed})
            confirm(self._cluster.identity, servers, self._summary())
            with before_any_change():  # The question may have stood for a while.
                refuse_during_a_run(self._cluster)
                judge, finder = self._judge_and_finder(self._observe(), mover, "fingerprints")
                rulings = finder.rulings_on(agreed, is_named=bool(self._named))
                self._note(rulings)
            due = {entry.leftover.folder for entry in self._due}
            for ruling in (ruling for ruling in rulings if ruling.folder in due):
                judge.remove(ruling)
                self._entries[ruling.folder].fate = "removed"
                self._reporter.note("", f"deleted {ruling.folder}")

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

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
        for left in due:
            loss = {True: " It is the only copy.", None: " It may be the only copy.", False: ""}
            size = format_bytes(left.bytes)
            summary.append(f"  {left.folder} ({size}): {left.why}.{loss[left.is_unique]}")
        if any(left.kind != "copy" for left in due):
            summary.append(
                "Another cluster, or a host that has no file open just now, may own or use such a "
                "folder. migrate cannot see that."
            )
        return summary

    def _observe(self) -> Observed:
        observed = gather_objects(self._cluster)
        if observed.records_unread:
            raise BlockedError(
                f"Not all that may use a folder can be read. {observed.records_unread}",
                "Use a login with the role nfs-migrator-apply of `migrate manifests --rbac`.",
            )
        return observed

    def _judge_and_finder(
        self, observed: Observed, mover: Mover, depth: Depth
    ) -> tuple[Judge, Finder]:
        cancel = self._waiter.cancel
        judge = Judge(observed.view, observed.runs, mover, cancel, self._reporter, self._accepted)
        return judge, Finder(observed, mover, judge, depth)

    def _note(self, rulings: list[Ruling]) -> None:
        for ruling in rulings:
            left, obstacle = leftover_of(ruling), ruling.obstacle
            if earlier := self._entries.get(ruling.folder):
                left.bytes = earlier.leftover.bytes
            if not self._named and (left.kind != "copy" or not left.is_accepted):
                entry = Entry(left, "kept")
            elif obstacle:
                fate: Fate = "refused" if self._named else "kept"
                entry = Entry(left, fate, obstacle.cause, ruling.advice)
            else:
                entry = Entry(left, "removable")
            self._entries[ruling.folder] = entry

    def _look(self, observed: Observed, mover: Mover, judge: Judge, finder: Finder) -> list[Ruling]:
        if self._named:
            return self._those_named(observed, mover, finder, judge.exports)
        servers = sorted({export.server for export in judge.exports} | observed.runs.servers)
        found: list[Ruling] = []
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
    ) -> list[Ruling]:
        known = {entry.folder.path for entry in observed.runs.entries}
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
        found = finder.rulings_on(folders, is_named=True)
        for folder in set(folders) - {ruling.folder for ruling in found}:
            self._reporter.warn("", f"{folder} does not exist.")
        return found
