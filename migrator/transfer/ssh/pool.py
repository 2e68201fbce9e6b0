"""Warm connections to one login, shared by many threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import paramiko

from migrator.model.errors import UnreachableError
from migrator.transfer.ssh.config import HostConfig
from migrator.transfer.ssh.connection import NETWORK_ERRORS, Connection
from migrator.transfer.ssh.logins import Login

# sshd allows ten unless it is told otherwise.
_SESSIONS_EACH = 8
_MOST_REFUSALS = 32
_OPEN_TIMEOUT = 10


class Pool:
    def __init__(self, login: Login) -> None:
        self.login = login
        self._sessions: dict[Connection, int] = {}
        self._lock = threading.Lock()
        # One at a time, since sshd drops logins that arrive in a crowd.
        self._connecting = threading.Lock()
        self.has_connected = False

    @cached_property
    def config(self) -> HostConfig:
        return HostConfig.resolve(self.login)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        connection = self._reserve(set())
        try:
            yield connection
        finally:
            self._release(connection)

    @contextmanager
    def session(self) -> Iterator[paramiko.Channel]:
        """A network error inside the block retires the connection."""
        full: set[Connection] = set()
        while len(full) < _MOST_REFUSALS:
            connection = self._reserve(full)
            try:
                if channel := self._open(connection):
                    try:
                        yield channel
                    finally:
                        with suppress(*NETWORK_ERRORS):
                            channel.close()
                    return
                full.add(connection)
            except NETWORK_ERRORS:
                self._retire(connection)
                raise
            finally:
                self._release(connection)
        raise UnreachableError(
            f"{self.login} accepts the login but refuses to open a session.",
            "Raise MaxSessions in its sshd_config, lower --parallel, or use --mover job.",
        )

    def close(self) -> None:
        for connection in list(self._sessions):
            self._retire(connection)

    def _open(self, connection: Connection) -> paramiko.Channel | None:
        try:
            return connection.transport.open_session(timeout=_OPEN_TIMEOUT)
        except paramiko.SSHException as error:
            # When several threads are refused at once, only one of them is told why.
            if connection.transport.is_active() and "Timeout" not in str(error):
                return None
            raise

    def _reserve(self, full: set[Connection]) -> Connection:
        if connection := self._take_warm(full):
            return connection
        with self._connecting:
            if connection := self._take_warm(full):
                return connection
            connection = Connection(self.config)
            with self._lock:
                self._sessions[connection] = 1
            self.has_connected = True
            return connection

    def _take_warm(self, full: set[Connection]) -> Connection | None:
        with self._lock:
            for connection, sessions in self._sessions.items():
                usable = connection.transport.is_active() and connection not in full
                if usable and sessions < _SESSIONS_EACH:
                    self._sessions[connection] += 1
                    return connection
        return None

    def _release(self, connection: Connection) -> None:
        with self._lock:
            if connection in self._sessions:
                self._sessions[connection] -= 1

    def _retire(self, connection: Connection) -> None:
        with self._lock:
            known = self._sessions.pop(connection, None) is not None
        if known:
            with suppress(*NETWORK_ERRORS):
                connection.close()
