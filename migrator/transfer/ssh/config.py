"""The settings of a login, as OpenSSH itself resolves them."""

import os
import pwd
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from migrator.model.errors import UnreachableError
from migrator.model.identity import has_account, home_folder
from migrator.transfer.ssh import nameless
from migrator.transfer.ssh.logins import Login

_TOOL_TIMEOUT = 30


def run_openssh(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TOOL_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnreachableError(
            f"Cannot run {command[0]}, which reads your SSH settings: {error}.",
            "Install the OpenSSH client, or use --mover job.",
        ) from error


@dataclass(frozen=True)
class HostConfig:
    login: Login
    settings: dict[str, list[str]]

    @classmethod
    def resolve(cls, login: Login, jumps: str | None = None) -> "HostConfig":
        if nameless.is_needed():
            return cls(login, nameless.settings_of(login, jumps))
        result = run_openssh("ssh", "-G", *(["-J", jumps] if jumps else []), *login.ssh_arguments)
        if result.returncode:
            raise UnreachableError(
                f"ssh rejects the settings for {login}: {result.stderr.strip()}",
                f"Correct them until `ssh -G {shlex.join(login.ssh_arguments)}` works.",
            )
        settings: dict[str, list[str]] = {}
        for line in result.stdout.splitlines():
            name, _, value = line.partition(" ")
            settings.setdefault(name, []).append(value)
        return cls(login, settings)

    def get(self, name: str) -> str | None:
        value = self.settings.get(name, ["none"])[0]
        return None if value == "none" else value

    @property
    def hostname(self) -> str:
        return self.settings["hostname"][0]

    @property
    def user(self) -> str:
        return self.settings["user"][0]

    @property
    def port(self) -> int:
        return int(self.settings["port"][0])

    @property
    def known_as(self) -> str:
        """The name under which known_hosts lists it."""
        plain = self.hostname if self.port == 22 else f"[{self.hostname}]:{self.port}"
        return self.get("hostkeyalias") or plain

    @property
    def command(self) -> str:
        """What the operator types to try the same login."""
        return shlex.join(["ssh", *self.login.ssh_arguments])

    def expand(self, text: str) -> str:
        account = pwd.getpwuid(os.getuid()) if has_account() else None
        tokens = {
            "%%": "%",
            "%d": account.pw_dir if account else str(home_folder()),
            "%h": self.hostname,
            "%i": str(os.getuid()),
            "%k": self.get("hostkeyalias") or self.login.host,
            "%n": self.login.host,
            "%p": str(self.port),
            "%r": self.user,
            "%u": account.pw_name if account else self.user,
        }
        return re.sub("%.", lambda token: tokens.get(token[0], token[0]), text)

    def path(self, text: str) -> Path:
        # OpenSSH takes ~ from the account, not from $HOME.
        return Path(os.path.expandvars(self.expand(re.sub("^~(?=/)", "%d", text))))

    def files(self, name: str) -> list[Path]:
        return [self.path(value) for value in self.settings.get(name, [])]

    @property
    def known_hosts_files(self) -> list[Path]:
        lists = (self.get("userknownhostsfile"), self.get("globalknownhostsfile"))
        # ssh -G joins the files with spaces, which their names may hold too.
        names = [name for text in lists if text for name in re.split(r" (?=[/~%])", text)]
        return [self.path(name) for name in names]
