"""The mover: it does all its work with the shell toolbox, through either transport."""

import hashlib
import posixpath
import threading
from collections.abc import Collection, Sequence
from datetime import datetime

from migrator.model.errors import InterruptError, MigrateError
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.servers import ServerFacts
from migrator.model.waiting import Waiter
from migrator.transfer import rsync, tallies
from migrator.transfer.clients import server_facts, users_in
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
from migrator.transfer.probes import folder_facts, outlooks
from migrator.transfer.script import Record, Variables, paths_in, printable
from migrator.transfer.transport import Call, Transport, ask_about
from migrator.transfer.turns import Turns

_MARKS = 1 << 27
"""How many `mark_volume` tells apart, and the first of them."""


class ShellMover:
    def __init__(self, transport: Transport, options: Options, waiter: Waiter) -> None:
        self.name = transport.name
        self._transport = transport
        self._cancel = waiter.cancel
        self._accepted = options.accept
        limit = options.bwlimit_bytes
        self._limit_kib = max(round(limit / 1024), 1) if limit else 0
        self._turns = Turns()

    def describe(self, server: str) -> str:
        return self._transport.describe(server)

    def inspect(
        self, folders: Sequence[Folder], *, measure: bool = False
    ) -> dict[Folder, FolderFacts]:
        transport, facts = self._transport, {}
        for batch in transport.batches(dict.fromkeys(folders)):
            subject = (
                "Looking at the folders" if transport.sees_disks else f"Looking at {batch[0].root}"
            )
            call = Call(
                subject, ["inspect"], {"measure": measure}, self._cancel if measure else None
            )
            try:
                for folder, answers in ask_about(transport, call, batch).items():
                    facts[folder] = folder_facts(transport, folder, answers)
            except MigrateError as error:
                # An export that cannot be mounted spoils no other's answer.
                if transport.sees_disks or isinstance(error, InterruptError):
                    raise
                unknown = FolderFacts(exists=None, problem=f"{error.message} {error.fix}")
                facts |= dict.fromkeys(batch, unknown)
        return facts

    def listing(self, folder: Folder) -> Contents:
        records = sorted(self._run_on(folder, "Listing", "children"))
        paths = (posixpath.join(folder.path, value) for name, value in records if name == "child")
        files = [value for name, value in records if name == "file"]
        return Contents([folder._replace(path=path) for path in paths], files)

    def look_at_server(self, server: str) -> ServerFacts | None:
        if not self._transport.sees_disks:
            return None
        call = Call(f"Looking at {server}", ["look_at_server"])
        return server_facts(self._transport.run(call, [Folder.at(server, "/")]))

    def clients_using(self, folder: Folder) -> list[str]:
        if not self._transport.sees_disks:  # An NFS client sees nothing of the others.
            return []
        return users_in(
            self._run_on(folder, "Looking for clients of", "clients_using", self._cancel)
        )

    def outlook(self, folders: Sequence[Folder]) -> dict[Folder, Outlook]:
        return outlooks(self._transport, folders)

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        return list(dict.fromkeys(self._transport.preflight(intents)))

    def sync(
        self, copy: Copy, *, final: bool, on_progress: OnProgress, cancel: threading.Event
    ) -> PassResult:
        follower = PassFollower(on_progress, self._turns, final=final)
        variables = {
            **variables_for(copy, self._accepted, final=final),
            # The app is down during a final pass, and its estimate counts on no limit.
            **rsync.shell_options(0 if final else self._limit_kib),
            "order": "live" if not final else "checksum" if copy.checksum else "final",
            "bwlimit": self._limit_kib,
        }
        call = Call(
            printable(f"Copying {copy.source} to {copy.destination}"),
            ["pass"],
            variables,
            cancel,
            on_record=follower.on_record,
            order=lambda: follower.order() if self._limit_kib else None,
            writes=True,
        )
        try:
            records = self._transport.run_pass(call, copy)
        except MigrateError as failure:
            raise follower.explained(copy, failure) from None
        finally:
            self._turns.leave(follower)
        return follower.result(call.subject, records)

    def differences(
        self, one: Folder, other: Folder, cancel: threading.Event, lacks: Collection[str] = ()
    ) -> list[str]:
        variables = {**variables_for_comparing(lacks, self._accepted), **rsync.shell_options(0)}
        subject = printable(f"Comparing {one} with {other}")
        call = Call(subject, ["compare_folders"], variables, cancel)
        return paths_in(self._transport.run_between(call, one, other), "differs")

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
        return tallies.tally_in(self._transport.run_between(call, first, second))

    def seek(self, folder: Folder, identities: Collection[str]) -> set[str]:
        sought = {"sought": " ".join(identities)}
        records = self._run_on(folder, "Looking into", "seek", self._cancel, sought)
        return {value for name, value in records if name == "found"}

    def fingerprint(self, folder: Folder, cancel: threading.Event, *, quick: bool = False) -> str:
        request = request_for_new(quick=quick)
        records = self._run_on(folder, "Reading", "take_fingerprint", cancel, request)
        return dict(records)["fingerprint"]

    def recheck(
        self, folder: Folder, fingerprint: str, cancel: threading.Event, *, quick: bool = False
    ) -> Recheck:
        request = Fingerprint.parse(fingerprint).request(quick=quick)
        return judge(
            fingerprint, self._run_on(folder, "Reading", "take_fingerprint", cancel, request)
        )

    def ask_watcher(self, copy: Copy, moment: Moment, cancel: threading.Event) -> Recheck | None:
        order = "check" if moment == "before-start" else "seal"
        call = Call(printable(f"Checking {copy.source}"), [order], cancel=cancel)
        if (records := self._transport.ask_agent(call, copy)) is None:
            return None
        paths = paths_in(records, "moving") + paths_in(records, "differs")
        return Recheck(
            changed=True if paths else None if "unsure" in dict(records) else False,
            paths=paths,
            fingerprint=dict(records).get("fingerprint"),
            edited=paths_in(records, "edited"),
            warnings=tuple(paths_in(records, "warning")),
        )

    def release(self, copy: Copy) -> None:
        self._transport.end(copy, for_good=False)

    def forget(self, copy: Copy) -> None:
        self._transport.end(copy, for_good=True)

    def make_folder(self, folder: Folder) -> None:
        if folder.is_on_nfs:
            self._run_on(folder, "Making", "make_folder", writes=True)
            return
        digest = hashlib.sha256(str(folder).encode()).hexdigest()[:16]
        mark = {"own_mark": _MARKS + int(digest, 16) % _MARKS}
        self._run_on(folder, "Preparing", "mark_volume", variables=mark, writes=True)

    def remove_folder(self, folder: Folder) -> None:
        self._run_on(folder, "Removing", "remove_folder", self._cancel, writes=True)

    def close(self) -> None:
        self._transport.close()

    def _run_on(
        self,
        folder: Folder,
        doing: str,
        function: str,
        cancel: threading.Event | None = None,
        variables: Variables | None = None,
        *,
        writes: bool = False,
    ) -> list[Record]:
        subject = printable(f"{doing} {folder}")
        call = Call(subject, [function], variables or {}, cancel, writes=writes)
        return self._transport.run(call, [folder])
