"""`--mover ssh`: runs the toolbox on the NFS servers themselves."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from migrator.model.errors import MigrateError
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer.mover import Copy, Intent
from migrator.transfer.script import Record
from migrator.transfer.ssh import preflight
from migrator.transfer.ssh.agent_loader import agent_variables
from migrator.transfer.ssh.remote import Server
from migrator.transfer.ssh.servers import Servers
from migrator.transfer.ssh.watchers import Watchers
from migrator.transfer.transport import Call

_MAY_RUN_THE_AGENT = ("pass", "take_fingerprint", "inspect_passes")


class SshTransport:
    name = "ssh"
    sees_disks = True

    def __init__(self, options: Options, waiter: Waiter) -> None:
        self._servers = Servers(options, waiter)
        self._watchers = Watchers()

    def describe(self, server: str) -> str:
        return f"ssh {self._servers.logins.of(server)}{' with sudo' if self._servers.sudo else ''}"

    def export_of(self, folder: Folder) -> str:
        return self._servers.paths.place(folder).exported_root

    def batches(self, folders: Iterable[Folder]) -> Iterator[list[Folder]]:
        by_server: dict[Server, list[Folder]] = {}
        for folder in folders:
            by_server.setdefault(self._servers.at(folder.server), []).append(folder)
        return iter(by_server.values())

    def run(self, call: Call, folders: Sequence[Folder]) -> list[Record]:
        paths = [path for folder in folders for path in self._servers.paths.place(folder)[:2]]
        call = replace(_with_agent(call), words=[*call.words, *paths])
        return self._servers.at(folders[0].server).run(call)

    def run_between(self, call: Call, one: Folder, other: Folder) -> list[Record]:
        key = secrets.token_hex()
        try:
            records, session = self._servers.start_between(one, other, key, call)
            session.close()
        finally:
            with suppress(MigrateError):
                self._servers.forget(one, other, key)
        return records

    def run_pass(self, call: Call, copy: Copy) -> list[Record]:
        if records := self.ask_agent(replace(call, words=[str(call.variables["order"])]), copy):
            return records
        watch = copy.watch and self._watchers.reserve(copy.key)
        call = _with_agent(replace(call, variables={**call.variables, "watch": watch}))
        records, session = self._servers.start_between(
            copy.source, copy.destination, copy.key, call
        )
        self._watchers.keep(copy.key, session, records)
        return self._with_lapses(copy, records)

    def ask_agent(self, call: Call, copy: Copy) -> list[Record] | None:
        records = self._watchers.ask(copy.key, call)
        return records and self._with_lapses(copy, records)

    def _with_lapses(self, copy: Copy, records: list[Record]) -> list[Record]:
        return [*records, *(Record("warning", text) for text in self._watchers.news(copy.key))]

    def end(self, copy: Copy, *, for_good: bool) -> None:
        self._watchers.release(copy.key)
        if for_good:
            self._servers.forget(copy.source, copy.destination, copy.key)

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        return preflight.check(self, self._servers, intents)

    def close(self) -> None:
        self._watchers.close()
        self._servers.close()


def _with_agent(call: Call) -> Call:
    """Its source is sent only where it may be needed."""
    if call.words[0] not in _MAY_RUN_THE_AGENT:
        return call
    return replace(call, variables={**call.variables, **agent_variables()})
