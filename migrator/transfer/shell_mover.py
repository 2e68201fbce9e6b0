"""The mover: it does all its work with the shell toolbox, through either transport."""

import hashlib
import threading
from collections.abc import Collection, Iterable, Sequence
from copy import copy as shallow_copy
from dataclasses import replace
from datetime import datetime

from migrator.model.errors import InterruptError, MigrateError
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.locations import AnyLocation, Location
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
    PassForecast,
    PassResult,
    Recheck,
    Tally,
)
from migrator.transfer.passes import PassFollower, variables_for, variables_for_comparing
from migrator.transfer.probes import folder_facts, forecasts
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
        self._marking = threading.Lock()
        self._left_out: tuple[str, ...] = ()

    def leaving_out(self, paths: Sequence[str]) -> "ShellMover":
        narrowed = shallow_copy(self)
        narrowed._left_out = tuple(paths)
        return narrowed

    @property
    def _scope(self) -> Variables:
        """For snapshots.sh."""
        return {"left_out": "\n".join(self._left_out)}

    def describe(self, server: str | None) -> str:
        return self._transport.describe(server)

    def inspect(
        self, folders: Sequence[AnyLocation], *, measure: bool = False
    ) -> dict[AnyLocation, FolderFacts]:
        transport, facts = self._transport, {}
        for batch in transport.batches(dict.fromkeys(folders)):
            subject = (
                "Looking at the folders" if transport.sees_disks else f"Looking at {batch[0].root}"
            )
            call = Call(
                subject,
                ["inspect"],
                {"measure": measure, **self._scope},
                self._cancel if measure else None,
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

    def listing(self, folder: Location) -> Contents:
        records = sorted(self._run_on(folder, "Listing", "children"))
        folders = [value for name, value in records if name == "child"]
        return Contents.of(folder, folders, [value for name, value in records if name == "file"])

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

    def forecast(self, folders: Sequence[Folder]) -> dict[Folder, PassForecast]:
        return forecasts(self._transport, folders)

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        return list(dict.fromkeys(self._transport.preflight(intents)))

    def expect_looks(self, folders: Iterable[Folder]) -> None:
        self._transport.expect_looks(folders)

    def expect_copy(self, copy: Copy, cancel: threading.Event) -> None:
        self._transport.expect_copy(replace(copy, left_out=self._left_out), cancel)

    def make_room(self) -> None:
        self._transport.make_room()

    def sync(
        self, copy: Copy, *, final: bool, on_progress: OnProgress, cancel: threading.Event
    ) -> PassResult:
        follower = PassFollower(on_progress, self._turns, final=final)
        copy = replace(copy, left_out=self._left_out)
        variables = {
            **self._scope,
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
        self, one: Location, other: Location, cancel: threading.Event, lacks: Collection[str] = ()
    ) -> list[str]:
        variables = {**variables_for_comparing(lacks, self._accepted), **rsync.shell_options(0)}
        subject = printable(f"Comparing {one} with {other}")
        call = Call(subject, ["compare_folders"], {**variables, **self._scope}, cancel)
        return paths_in(self._transport.run_between(call, one, other), "differs")

    def tally(
        self,
        first: Location,
        second: Location,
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
            {**tallies.request(since, lacks, quick=quick), **self._scope},
            cancel,
            on_record=lambda record: tallies.report(record, on_progress),
        )
        return tallies.tally_in(self._transport.run_between(call, first, second))

    def seek(self, folder: Folder, identities: Collection[str]) -> set[str]:
        sought = {"sought": " ".join(identities)}
        records = self._run_on(folder, "Looking into", "seek", self._cancel, sought)
        return {value for name, value in records if name == "found"}

    def fingerprint(self, folder: Location, cancel: threading.Event, *, quick: bool = False) -> str:
        request = request_for_new(quick=quick)
        records = self._run_on(folder, "Reading", "take_fingerprint", cancel, request)
        return dict(records)["fingerprint"]

    def recheck(
        self, folder: Location, fingerprint: str, cancel: threading.Event, *, quick: bool = False
    ) -> Recheck:
        request = Fingerprint.parse(fingerprint).request(quick=quick)
        return judge(
            fingerprint,
            lambda: self._run_on(folder, "Reading", "take_fingerprint", cancel, request),
        )

    def ask_watcher(self, copy: Copy, moment: Moment, cancel: threading.Event) -> Recheck | None:
        order = "check" if moment == "before-start" else "seal"
        if (records := self._transport.ask_agent(_order(order, copy, cancel), copy)) is None:
            return None
        paths = paths_in(records, "moving") + paths_in(records, "differs")
        is_unwatched = "copy_is_unwatched" in dict(records)
        return Recheck(
            changed=True if paths else None if "unsure" in dict(records) else False,
            paths=paths,
            fingerprint=dict(records).get("fingerprint"),
            edited=paths_in(records, "edited") or (None if is_unwatched else []),
            warnings=tuple(paths_in(records, "warning")),
        )

    def give_way(self, copy: Copy, cancel: threading.Event) -> None:
        self._transport.give_way(_order("check", copy, cancel), copy)

    def release(self, copy: Copy) -> None:
        self._transport.end(copy, for_good=False)

    def forget(self, copy: Copy) -> None:
        self._transport.end(copy, for_good=True)

    def make_folder(self, folder: Location) -> None:
        if isinstance(folder, Folder):
            self._run_on(folder, "Making", "make_folder", writes=True)
            return
        digest = hashlib.sha256(str(folder).encode()).hexdigest()[:16]
        mark = {"own_mark": _MARKS + int(digest, 16) % _MARKS}
        with self._marking:  # Of two that lead to one folder, the second finds the first's mark.
            self._run_on(folder, "Preparing", "mark_volume", variables=mark, writes=True)

    def remove_folder(self, folder: Folder) -> None:
        self._run_on(folder, "Removing", "remove_folder", self._cancel, writes=True)

    def close(self) -> None:
        self._transport.close()

    def _run_on(
        self,
        folder: Location,
        doing: str,
        function: str,
        cancel: threading.Event | None = None,
        variables: Variables | None = None,
        *,
        writes: bool = False,
    ) -> list[Record]:
        subject = printable(f"{doing} {folder}")
        call = Call(
            subject, [function], {**(variables or {}), **self._scope}, cancel, writes=writes
        )
        return self._transport.run(call, [folder])


def _order(word: str, copy: Copy, cancel: threading.Event) -> Call:
    return Call(printable(f"Checking {copy.source}"), [word], cancel=cancel)
