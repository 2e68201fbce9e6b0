"""Reads SSH settings for a uid with no passwd entry, which OpenSSH's programs refuse to run as."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import paramiko

from migrator.model.errors import UnreachableError
from migrator.model.identity import has_account, home_folder
from migrator.model.well_known import JOB_VARIABLE
from migrator.transfer.ssh.logins import Login

_DEFAULTS = {
    "user": ["root"],
    "port": ["22"],
    "identityfile": [f"~/.ssh/id_{kind}" for kind in ("rsa", "ecdsa", "ed25519")],
    "userknownhostsfile": ["~/.ssh/known_hosts"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts"],
}


def is_needed() -> bool:
    """CRI-O makes up a passwd entry for any uid, and the Job's image has no OpenSSH."""
    return not has_account() or (JOB_VARIABLE in os.environ and not shutil.which("ssh"))


def settings_of(login: Login, jumps: str | None) -> dict[str, list[str]]:
    """As `ssh -G` prints them."""
    file = home_folder() / ".ssh/config"
    try:
        text = file.read_text("utf-8") if file.exists() else ""
        found = _Config.from_text(text).lookup(login.host)
    except (OSError, ValueError, KeyError, paramiko.SSHException) as error:
        raise UnreachableError(f"Cannot read {file}: {error}.", "Correct or remove it.") from None
    given = {"user": login.user, "port": login.port, "proxyjump": jumps}
    return _DEFAULTS | {
        name: value if isinstance(value, list) else [str(value)]
        for name, value in (*found.items(), *given.items())
        if value
    }


class _Config(paramiko.SSHConfig):
    """Leaves the tokens to `HostConfig.expand`: the library's own expansion needs a user name."""

    def _expand_variables(self, config: dict[str, str], hostname: str) -> dict[str, str]:
        return config | {"hostname": config["hostname"].replace("%h", hostname)}


def known_hosts_lines(file: Path, host: str) -> Iterator[str]:
    """As `ssh-keygen -F` finds them."""
    for line in file.read_text("utf-8", "replace").splitlines():
        words = [word for word in line.split()[:2] if not word.startswith("@")]
        patterns = words[0].split(",") if words else []
        matching = [pattern for pattern in patterns if _matches(pattern.lstrip("!"), host)]
        if matching and not any(pattern.startswith("!") for pattern in matching):
            yield line


def _matches(pattern: str, host: str) -> bool:
    if re.fullmatch(r"\|1\|[A-Za-z0-9+/]{27}=\|\S+", pattern):
        return paramiko.HostKeys.hash_host(host, pattern) == pattern
    wild = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(wild, host, re.IGNORECASE) is not None
