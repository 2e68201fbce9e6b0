"""The mover that works on the NFS servers themselves, over SSH."""

import posixpath
import secrets
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from migrator.model.errors import MigrateError
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.servers import ServerFacts
from migrator.model.waiting import Waiter
from migrator.transfer import preflight, rsync, tallies
from migrator.transfer.fingerprints import Fingerprint, judge, request_for_new
from migrator.transfer.mover import (
    Contents,
    Copy,
    FolderFacts,
    Intent,
    Moment,
    OnProgress,
    Outlook,
    PassResult,
    Recheck,
    Tally,
)
from migrator.transfer.passes import PassFollower, variables_for, variables_for_comparing
from migrator.transfer.script import Record, Variables, paths_in, printable
from migrator.transfer.ssh.agent_loader import agent_variables
from migrator.transfer.ssh.clients import server_facts, users_in
from migrator.transfer.ssh.probes import ask_about, folder_facts, outlooks
from migrator.transfer.ssh.remote import Call
from migrator.transfer.ssh.servers import Servers
from migrator.transfer.ssh.watchers import Watchers
from migrator.transfer.turns import Turns


class SshMover:
    name = "ssh"

    def __init__(self, options: Options, waiter: Waiter) -> None:
        self._servers = Servers(options, waiter)
        self._waiter = waiter
        self._bwlimit_kib = rsync.bandwidth_kib(options.bwlimit)
        self._accepted = options.accept
        self._turns = Turns()
        self._watchers = Watchers()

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

    def listing(self, folder: Folder) -> Contents:
        records = sorted(self._run_on(folder, "Contents", "children"))
        return Contents(
            [
                folder._replace(path=posixpath.join(folder.path, v))
                for k, v in records
                if k == "child"
            ],
            [value for name, value in records if name == "file"],
        )

    def look_at_server(self, server: str) -> ServerFacts:
        call = Call(f"Looking at {server}", ["look_at_server"])
        return server_facts(self._servers.at(server).run(call))

    def clients_using(self, folder: Folder) -> list[str]:
        return users_in(
            self._run_on(folder, "Looking for clients of", "clients_using", self._waiter.cancel)
        )

    def outlook(self, folders: Sequence[Folder]) -> dict[Folder, Outlook]:
        return outlooks(self._servers, folders)

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        return preflight.check(self._servers, intents)

    def sync(
        self, copy: Copy, *, final: bool, on_progress: OnProgress, cancel: threading.Event
    ) -> PassResult:
        follower = PassFollower(on_progress, self._turns, final=final)
        order = "live" if not final else "checksum" if copy.checksum else "final"
        call = Call(
            printable(f"Copying {copy.source} to {copy.destination}"),
            [order],
            cancel=cancel,
            on_record=follower.on_record,
            order=lambda: follower.order() if self._bwlimit_kib else None,
        )
        try:
            records = self._watchers.ask(copy.key, call) or self._start_pass(copy, call, final)
        except MigrateError as failure:
            raise follower.explained(copy, failure) from None
        finally:
            self._turns.leave(follower)
        result = follower.result(call.subject, records)
        return replace(result, warnings=self._watchers.news(copy.key) + result.warnings)

    def _start_pass(self, copy: Copy, call: Call, final: bool) -> list[Record]:
        variables = {
            **variables_for(copy, self._accepted, final=final),
            **rsync.shell_options(0 if final else self._bwlimit_kib),
            **agent_variables(),
            "order": call.words[0],
            "watch": copy.watch and self._watchers.reserve(copy.key),
            "bwlimit": self._bwlimit_kib,
            "tool": "sh2",
        }
        call = replace(call, words=["pass"], variables=variables)
        records, talk = self._servers.start_between(copy.source, copy.destination, copy.key, call)
        self._watchers.keep(copy.key, talk, records)
        return records

    def differences(
        self, one: Folder, other: Folder, cancel: threading.Event, lacks: Collection[str] = ()
    ) -> list[str]:
        variables = {**variables_for_comparing(lacks, self._accepted), **rsync.shell_options(0)}
        subject = printable(f"Comparing {one} with {other}")
        call = Call(subject, ["compare_folders"], variables, cancel)
        return paths_in(self._run_between(one, other, call), "differs")

    def tally(
        self,
        first: Folder,
        second: Folder,
        *,
        since: datetime | None,
        quick: bool,
        on_progress: OnProgress,
        cancel: threading.Event,
        lacks: Collection[str] = (),
    ) -> Tally:
        call = Call(
            printable(f"Comparing {first} with {second}"),
            ["tally_folders"],
            tallies.request(since, lacks, quick=quick),
            cancel,
            on_record=lambda record: tallies.report(record, on_progress),
        )
        return tallies.tally_in(self._run_between(first, second, call))

    def _run_between(self, one: Folder, other: Folder, call: Call) -> list[Record]:
        key = secrets.token_hex()
        try:
            records, talk = self._servers.start_between(one, other, key, call)
            talk.close()
        finally:
            with suppress(MigrateError):
                self._servers.forget(one, other, key)
        return records

    def seek(self, folder: Folder, identities: Collection[str]) -> set[str]:
        sought = {"sought": " ".join(identities)}
        records = self._run_on(folder, "Looking into", "seek", self._waiter.cancel, sought)
        return {value for name, value in records if name == "found"}

    def fingerprint(self, folder: Folder, cancel: threading.Event, *, quick: bool = False) -> str:
        records = self._take_fingerprint(folder, request_for_new("", quick=quick), cancel)
        return dict(records)["fingerprint"]

    def recheck(
        self, folder: Folder, fingerprint: str, cancel: threading.Event, *, quick: bool = False
    ) -> Recheck:
        request = Fingerprint.parse(fingerprint).request(quick=quick)
        return judge(fingerprint, self._take_fingerprint(folder, request, cancel))

    def _take_fingerprint(
        self, folder: Folder, request: Variables, cancel: threading.Event
    ) -> list[Record]:
        variables = {**request, **agent_variables()}
        return self._run_on(folder, "Reading", "take_fingerprint", cancel, variables)

    def ask_watcher(self, copy: Copy, moment: Moment, cancel: threading.Event) -> Recheck | None:
        order = "check" if moment == "before-start" else "seal"
        call = Call(printable(f"Checking {copy.source}"), [order], cancel=cancel)
        if (records := self._watchers.ask(copy.key, call)) is None:
            return None
        paths = paths_in(records, "moving") + paths_in(records, "differs")
        return Recheck(
            changed=True if paths else None if "unsure" in dict(records) else False,
            paths=paths,
            fingerprint=dict(records).get("fingerprint"),
            edited=paths_in(records, "edited"),
            warnings=self._watchers.news(copy.key),
        )

    def release(self, copy: Copy) -> None:
        self._watchers.release(copy.key)

    def forget(self, copy: Copy) -> None:
        self.release(copy)
        self._servers.forget(copy.source, copy.destination, copy.key)

    def make_folder(self, folder: Folder) -> None:
        self._run_on(folder, "Making", "make_folder")

    def remove_folder(self, folder: Folder) -> None:
        self._run_on(folder, "Removing", "remove_folder", self._waiter.cancel)

    def close(self) -> None:
        self._watchers.close()
        self._servers.close()

    def _run_on(
        self,
        folder: Folder,
        doing: str,
        function: str,
        cancel: threading.Event | None = None,
        variables: Variables | None = None,
    ) -> list[Record]:
        place = self._servers.paths.place(folder)
        words = [function, place.root, place.path]
        call = Call(printable(f"{doing} {folder}"), words, variables or {}, cancel)
        return self._servers.at(folder.server).run(call)
