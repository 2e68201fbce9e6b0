"""The servers of one command, and the way from one to another."""

import hashlib
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from migrator.model.errors import MigrateError, UnreachableError
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer.conversation import Session
from migrator.transfer.script import Record, Variables
from migrator.transfer.ssh.connection import NoAnswerError
from migrator.transfer.ssh.login_agent import LoginAgent
from migrator.transfer.ssh.logins import Login, Logins
from migrator.transfer.ssh.path_map import PathMap
from migrator.transfer.ssh.remote import Server
from migrator.transfer.transport import Call

Started = tuple[list[Record], Session]


class Servers:
    def __init__(self, options: Options, waiter: Waiter, *, is_unasked: bool = False) -> None:
        self.logins = Logins(options, is_unasked=is_unasked)
        self.paths = PathMap(options.path_map)
        self.sudo = options.sudo
        self._waiter = waiter
        self._lock = threading.Lock()
        self._servers: dict[tuple[Login, Login | None], Server] = {}
        self._hosts: dict[Login, str] = {}
        self._addresses: dict[tuple[Login, Login], tuple[str, int]] = {}

    def at(self, server: str, *, towards: Login | None = None) -> Server:
        """An agent serves a whole connection, so each peer gets connections of its own."""
        login = self.logins.of(server)
        with self._lock:
            fresh = Server(login, self._waiter, sudo=self.sudo)
            return self._servers.setdefault((login, towards), fresh)

    def are_one_host(self, one: str, other: str) -> bool:
        if self.logins.of(one) == self.logins.of(other):
            return True
        return self._host(self.at(one)) == self._host(self.at(other))

    def start_between(self, source: Folder, destination: Folder, key: str, call: Call) -> Started:
        """Runs `call` on the source's server, holding the lock of `key` on both sides until the
        caller closes the session."""
        here, there = self.paths.place(source), self.paths.place(destination)
        variables = {
            **call.variables,
            "source": here.path,
            "source_export": here.root,
            "destination": there.path,
            "destination_export": there.root,
            "peer": "",
        }
        local = self.are_one_host(source.server, destination.server)

        def attempt() -> Started:
            run = replace(
                call, words=["supervise", *call.words], variables={**variables, **_new_run(key)}
            )
            if local:
                return _started(self.at(source.server).open_session(run))
            return self._at_some_address(
                source.server,
                destination.server,
                lambda address: self._push(source.server, destination.server, address, run),
            )

        return self.at(source.server).persist(attempt, call.cancel)

    def check_route(self, source: str, destination: str) -> None:
        """Logs in from one server to the other."""
        call = Call(f"Trying SSH from {source} to {destination}", ["try_peer"], _new_run("route"))
        _, session = self._at_some_address(
            source,
            destination,
            lambda address: self._run_towards(source, destination, address, call),
        )
        session.close()

    def forget(self, source: Folder, destination: Folder, key: str) -> None:
        call = Call(f"Clearing up after the copy of {source}", ["forget"], _new_run(key))
        for server in dict.fromkeys([self.at(source.server), self.at(destination.server)]):
            server.run(call)

    def close(self) -> None:
        for server in list(self._servers.values()):
            server.pool.close()

    def _host(self, server: Server) -> str:
        if server.login not in self._hosts:
            said = dict(server.run(Call(f"Identifying {server.login}", ["identify"])))
            self._hosts[server.login] = said["host"]
        return self._hosts[server.login]

    def _at_some_address(
        self, source: str, destination: str, act: Callable[[tuple[str, int]], Session]
    ) -> Started:
        """The address that works from here may not from there; the host key tells them apart."""
        receiver = self.at(destination)
        route = (self.logins.of(source), receiver.login)
        if route in self._addresses:
            return _started(act(self._addresses[route]))
        config, name = receiver.pool.config, destination.strip("[]")
        errors = []
        for address in dict.fromkeys([(config.hostname, config.port), (name, config.port)]):
            try:
                started = _started(act(address))
            except NoAnswerError as error:
                errors.append(error)
            else:
                self._addresses[route] = address
                return started
        raise errors[0]

    def _push(self, source: str, destination: str, address: tuple[str, int], call: Call) -> Session:
        receiver = self.at(destination)
        opening = Call(call.subject, ["await_source"], call.variables)
        peer_run = dict(receiver.run_once(opening))["run"]
        try:
            call = replace(call, variables={**call.variables, "peer_run": peer_run})
            yield from self._run_towards(source, destination, address, call)
        finally:
            # If this fails too, the next run ends what is left before it writes.
            with suppress(MigrateError):
                receiver.run_once(replace(opening, words=["close_run"]))

    def _run_towards(
        self, source: str, destination: str, address: tuple[str, int], call: Call
    ) -> Session:
        receiver = self.at(destination)
        with receiver.pool.connection() as connection:
            if not connection.identity or receiver.sudo_password:
                what = "sudo" if connection.identity else "SSH"
                raise UnreachableError(
                    f"{what} on {receiver.login} needs a password, and migrate gives none to "
                    f"another server, as {source} is.",
                    "Give it a login by key, as root or with sudo that needs no password. Or use "
                    "--mover job.",
                )
            variables: Variables = {
                **call.variables,
                "peer": address[0],
                "peer_port": address[1],
                "peer_user": connection.config.user,
                "peer_key": f"{connection.host_key.get_name()} {connection.host_key.get_base64()}",
                "peer_sudo": "sudo -n" if receiver.needs_sudo else "",
            }
            sender = self.at(source, towards=receiver.login)
            yield from sender.open_session(
                replace(call, variables=variables), LoginAgent(connection)
            )


def _started(session: Session) -> Started:
    return next(session), session


def _new_run(key: str) -> Variables:
    # Short, because the path of ssh's control socket is limited to about a hundred bytes.
    return {"key": hashlib.sha256(key.encode()).hexdigest()[:20], "run_id": secrets.token_hex(8)}
