"""`--mover ssh`: runs the toolbox on the NFS servers themselves."""

import secrets
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from migrator.model.errors import MigrateError, UnreachableError
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.locations import AnyLocation, Location, require_folder
from migrator.transfer.agent_loader import agent_variables
from migrator.transfer.agents import Agents
from migrator.transfer.mover import Copy, Intent
from migrator.transfer.script import Record, Variables
from migrator.transfer.ssh import preflight
from migrator.transfer.ssh.lookouts import Lookouts, NoLookoutError
from migrator.transfer.ssh.remote import Server
from migrator.transfer.ssh.servers import Servers
from migrator.transfer.transport import Call

_MAY_RUN_THE_AGENT = ("pass", "look_again", "take_fingerprint", "inspect_passes")
_SIDES = ("source", "destination")
_MOST_IN_MEMORY = 6
"""Each agent that stays takes 20 MB. Any others are parked, and share one lookout."""


class SshTransport:
    name = "ssh"
    sees_disks = True

    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._agents = Agents()
        self._lookouts = Lookouts(servers)
        self._turn = threading.Lock()
        self._in_memory: set[str] = set()
        self._parked: dict[str, Variables | None] = {}
        """By a copy's key: what its agent is woken with. None unless its last order went well."""
        self._equal_when_parked: set[str] = set()

    def describe(self, server: str | None) -> str:
        if server is None:
            return "nothing: no login reaches a PV that is not NFS"
        return f"ssh {self._servers.logins.of(server)}{' with sudo' if self._servers.sudo else ''}"

    def export_of(self, folder: Folder) -> str:
        return self._servers.paths.place(folder).exported_root

    def batches(self, folders: Iterable[AnyLocation]) -> Iterator[list[AnyLocation]]:
        by_server: dict[Server, list[AnyLocation]] = {}
        for folder in folders:
            by_server.setdefault(self._servers.at(require_folder(folder).server), []).append(folder)
        return iter(by_server.values())

    def expect_looks(self, folders: Iterable[Folder]) -> None:
        """Connections stay open anyway."""

    def expect_copy(self, copy: Copy, cancel: threading.Event) -> None:
        """It needs no pod."""

    def make_room(self) -> None:
        """It has no pod."""

    def run(self, call: Call, locations: Sequence[Location]) -> list[Record]:
        folders = list(map(require_folder, locations))
        paths = [path for folder in folders for path in self._servers.paths.place(folder)[:2]]
        call = replace(_with_agent(call), words=[*call.words, *paths])
        return self._servers.at(folders[0].server).run(call)

    def run_between(self, call: Call, one: Location, other: Location) -> list[Record]:
        one, other, key = require_folder(one), require_folder(other), secrets.token_hex()
        try:
            records, session = self._servers.start_between(one, other, key, call)
            session.close()
        finally:
            with suppress(MigrateError):
                self._servers.forget(one, other, key)
        return records

    def run_pass(self, call: Call, copy: Copy) -> list[Record]:
        order = replace(call, words=[str(call.variables["order"])])
        if records := self._agents.ask(copy.key, order):
            return records
        return self._start(
            replace(call, variables={**call.variables, **self._watching(copy)}), copy
        )

    def ask_agent(self, call: Call, copy: Copy) -> list[Record] | None:
        if not (variables := self._parked.get(copy.key)):
            return self._agents.ask(copy.key, call)
        may_sleep_on = call.words[0] == "check" and copy.key in self._equal_when_parked
        if may_sleep_on and all(self._lookouts.is_quiet(copy.key, side) for side in _SIDES):
            return [Record("quiet", "")]
        woken = replace(call, words=["look_again"], variables={**variables, "order": call.words[0]})
        with suppress(UnreachableError):
            records = self._start(woken, copy)
            return None if "moved" in dict(records) else records
        return None

    def _watching(self, copy: Copy) -> Variables:
        """How the copy is watched: by an agent that stays, through lookouts, or not at all."""
        with self._turn:
            if (
                copy.watch
                and copy.key not in self._parked
                and len(self._in_memory) < _MOST_IN_MEMORY
            ):
                self._in_memory.add(copy.key)
        if not copy.watch or copy.key in self._in_memory:
            return {"watch": copy.watch, "parks": False, "looked_out_for": ""}
        try:
            for side, folder in zip(_SIDES, _folders_of(copy), strict=True):
                self._lookouts.expect(copy, side, folder)
        except NoLookoutError as error:
            self._agents.note_lapse(copy.key, error.message)
            return {"watch": False, "parks": False, "looked_out_for": ""}
        return {"watch": True, "parks": True, "looked_out_for": " ".join(_SIDES)}

    def _start(self, call: Call, copy: Copy) -> list[Record]:
        if call.variables["parks"] or copy.key in self._parked:
            self._parked[copy.key] = None
        self._equal_when_parked.discard(copy.key)
        sent = _with_agent(replace(call, answer=partial(self._lookouts.answer, copy.key)))
        records, session = self._servers.start_between(*_folders_of(copy), copy.key, sent)
        if Record("parked", "") in records:
            self._parked[copy.key] = call.variables
            if "copy_fingerprint" in dict(records) and Record("last_pass", "watched") in records:
                self._equal_when_parked.add(copy.key)
        if records[-1].name != "done":
            self._in_memory.discard(copy.key)
        return self._agents.keep(copy.key, session, records)

    def give_way(self, call: Call, copy: Copy) -> None:
        """It has no claim."""

    def end(self, copy: Copy, *, for_good: bool) -> None:
        self._agents.release(copy.key)
        self._lookouts.drop(copy.key)
        self._in_memory.discard(copy.key)
        self._parked.pop(copy.key, None)
        if for_good:
            self._servers.forget(*_folders_of(copy), copy.key)

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        return preflight.check(self, self._servers, intents)

    def close(self) -> None:
        self._agents.close()
        self._lookouts.close()
        self._servers.close()


def _folders_of(copy: Copy) -> tuple[Folder, Folder]:
    return require_folder(copy.source), require_folder(copy.destination)


def _with_agent(call: Call) -> Call:
    """Its source is sent only where it may be needed."""
    if call.words[0] not in _MAY_RUN_THE_AGENT:
        return call
    return replace(call, variables={**call.variables, **agent_variables()})
