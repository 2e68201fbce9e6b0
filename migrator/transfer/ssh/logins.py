"""Which SSH login reaches which NFS server."""

import re
from typing import NamedTuple

from migrator.model.errors import UsageError
from migrator.model.options import Options

_SERVER = re.compile(r"([\w\[][\w.:\[\]-]*)=")
_LOGIN = re.compile(
    r"(?:(?P<user>\w[\w.@\\$-]*)@)?"
    r"(?:\[(?P<bracketed>\w[\w:.%]*|::[\w:.%]*)\]|(?P<bare>[\da-fA-F]*:[\da-fA-F]*:[\w:.%]*)"
    r"|(?P<name>\w[\w.-]*))(?::(?P<port>\d{1,5}))?",
    re.ASCII,
)


class Login(NamedTuple):
    """What the operator wrote; `~/.ssh/config` fills in the rest."""

    host: str
    user: str | None = None
    port: int | None = None
    is_unasked: bool = False
    """It is only tried, so nobody is asked for its password."""

    @classmethod
    def parse(cls, text: str, origin: str) -> "Login":
        match = _LOGIN.fullmatch(text)
        port = int(match["port"]) if match and match["port"] else None
        if not match or not (port is None or 0 < port < 65536):
            raise UsageError(
                f"{origin} {text!r} is not an SSH login.",
                "Give --ssh [SERVER=][USER@]HOST[:PORT], such as root@nas.example.com:22.",
            )
        return cls(match["bracketed"] or match["bare"] or match["name"], match["user"], port)

    @property
    def ssh_arguments(self) -> list[str]:
        user = ["-l", self.user] if self.user else []
        port = ["-p", str(self.port)] if self.port else []
        return [*user, *port, self.host]

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return (
            (f"{self.user}@" if self.user else "") + host + (f":{self.port}" if self.port else "")
        )


class Logins:
    def __init__(self, options: Options, *, is_unasked: bool = False) -> None:
        self._is_unasked = is_unasked and not options.sudo
        self._by_server: dict[str, Login] = {}
        for value in options.ssh:
            prefix = _SERVER.match(value)
            server = prefix[1] if prefix else ""
            login = Login.parse(value.removeprefix(f"{server}="), "--ssh")
            if self._by_server.setdefault(server.lower(), login) != login:
                raise UsageError(
                    f"--ssh gives two logins for {server or 'the same servers'}.",
                    "Give each server its own: --ssh SERVER=[USER@]HOST[:PORT].",
                )
        if options.dest_ssh:
            login = Login.parse(options.dest_ssh, "--dest-ssh")
            if not options.nfs_server:
                raise UsageError(
                    "--dest-ssh is the login for --nfs-server, which was not given.",
                    "Add --nfs-server, or use --ssh if the destination is on the same server.",
                )
            self._by_server[options.nfs_server.lower()] = login

    def of(self, server: str) -> Login:
        given = self._by_server.get(server.lower()) or self._by_server.get("")
        return given or Login.parse(server, "The NFS server")._replace(is_unasked=self._is_unasked)
