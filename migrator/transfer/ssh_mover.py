"""The mover that works on the NFS servers themselves, over SSH."""

import posixpath
import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress

from migrator.model.errors import MigrateError
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer import preflight, rsync
from migrator.transfer.mover import Copy, FolderFacts, Intent, OnProgress, PassResult
from migrator.transfer.passes import PassWatcher, fingerprint_in
from migrator.transfer.probes import ask_about, folder_facts
from migrator.transfer.remote import Call
from migrator.transfer.script import Record, printable
from migrator.transfer.servers import Servers
from migrator.transfer.turns import Turns

_COMPARE_OPTIONS = " ".join([*rsync.FIDELITY, *rsync.COMPARISON])


class SshMover:
    def __init__(self, options: Options, waiter: Waiter) -> None:
        self._servers = Servers(options, waiter)
        self._waiter = waiter
        self._bwlimit_kib = rsync.bandwidth_kib(options.bwlimit)
        self._turns = Turns()

    def describe(self, server: str) -> str:
        return f"ssh {self._servers.logins.of(server)}{' with sudo' if self._servers.sudo else ''}"

    def inspect(
        self, folders: Sequence[Folder], *, measure: bool = False
    ) -> dict[Folder, FolderFacts]:
        cancel = self._waiter.cancel if measure else None
        call = Call("Looking at the folders", ["inspect"], {"measure": measure}, cancel)
        return {
            folder: folder_facts(self._servers.paths.place(folder), answers)
            for folder, answers in ask_about(self._servers, folders, call).items()
        }

    def children(self, export: Folder) -> list[Folder]:
        return [
            Folder(export.server, posixpath.join(export.path, value), export.export)
            for name, value in sorted(self._run_on(export, "Listing", "children"))
            if name == "child"
        ]

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        return preflight.check(self._servers, intents)

    def sync(
        self, copy: Copy, *, final: bool, on_progress: OnProgress, cancel: threading.Event
    ) -> PassResult:
        watcher = PassWatcher(on_progress, self._turns, final=final)
        limit = self._bwlimit_kib
        call = Call(
            printable(f"Copying {copy.source} to {copy.destination}"),
            ["pass"],
            {
                "live": not final,
                "checksum": copy.checksum,
                "limited": bool(limit),
                "copy_options": " ".join([*rsync.FIDELITY, *rsync.PROGRESS, f"--bwlimit={limit}"]),
                "compare_options": _COMPARE_OPTIONS,
            },
            cancel,
            watcher.on_record,
            lambda: watcher.order() if limit else None,
        )
        try:
            records = self._servers.run_between(copy.source, copy.destination, copy.key, call)
        finally:
            self._turns.leave(watcher)
        return watcher.result(records)

    def differences(self, one: Folder, other: Folder) -> list[str]:
        key = secrets.token_hex()
        variables = {"live": "", "compare_options": _COMPARE_OPTIONS}
        subject = printable(f"Comparing {one} with {other}")
        call = Call(subject, ["differences"], variables, self._waiter.cancel)
        try:
            records = self._servers.run_between(one, other, key, call)
        finally:
            with suppress(MigrateError):
                self._servers.forget(one, other, key)
        return [printable(value) for name, value in records if name == "differs"]

    def fingerprint(self, folder: Folder) -> str:
        records = self._run_on(folder, "Reading", "fingerprint", self._waiter.cancel)
        fingerprint = fingerprint_in(records)
        assert fingerprint
        return fingerprint

    def forget(self, copy: Copy) -> None:
        self._servers.forget(copy.source, copy.destination, copy.key)

    def make_folder(self, folder: Folder) -> None:
        self._run_on(folder, "Making", "make_folder")

    def remove_folder(self, folder: Folder) -> None:
        self._run_on(folder, "Removing", "remove_folder", self._waiter.cancel)

    def close(self) -> None:
        self._servers.close()

    def _run_on(
        self, folder: Folder, doing: str, function: str, cancel: threading.Event | None = None
    ) -> list[Record]:
        place = self._servers.paths.place(folder)
        call = Call(printable(f"{doing} {folder}"), [function, place.root, place.path], {}, cancel)
        return self._servers.at(folder.server).run(call)
