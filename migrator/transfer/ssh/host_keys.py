"""Checks a server's key against known_hosts, whatever StrictHostKeyChecking says."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import paramiko

from migrator.model.errors import UnreachableError
from migrator.transfer.ssh import nameless
from migrator.transfer.ssh.config import HostConfig, run_openssh


def _lines_about(host: str, file: Path) -> Iterable[str]:
    if nameless.is_needed():
        return nameless.known_hosts_lines(file, host)
    return run_openssh("ssh-keygen", "-F", host, "-f", str(file)).stdout.splitlines()


@dataclass(frozen=True)
class KnownKeys:
    config: HostConfig
    trusted: dict[str, str]
    """Each key in base64, with its type."""
    revoked: set[str]
    has_authority: bool

    @classmethod
    def of(cls, config: HostConfig) -> "KnownKeys":
        trusted, revoked, has_authority = {}, set(), False
        for file in config.known_hosts_files:
            if not file.is_file():
                continue
            for line in _lines_about(config.known_as, file):
                match line.split():
                    case ["@revoked", _, _, key, *_]:
                        revoked.add(key)
                    case ["@cert-authority", *_]:
                        has_authority = True
                    case [hosts, kind, key, *_] if not hosts.startswith(("#", "@")):
                        trusted[key] = kind
        return cls(config, trusted, revoked, has_authority)

    def preferred(self, algorithms: Sequence[str]) -> list[str]:
        """Known types first, or the server may show a key that is its own yet not on file."""
        kinds = set(self.trusted.values())
        if "ssh-rsa" in kinds:
            kinds |= {"rsa-sha2-512", "rsa-sha2-256"}
        return sorted(algorithms, key=lambda algorithm: algorithm not in kinds)

    def check(self, key: paramiko.PKey) -> None:
        config, shown = self.config, key.get_base64()
        subject = f"The host key of {config.known_as} ({key.get_name()} {key.fingerprint})"
        if shown in self.revoked:
            raise UnreachableError(
                f"{subject} is marked as revoked in known_hosts.",
                "Ask whoever runs the server for its new key.",
            )
        if shown in self.trusted:
            return
        if key.get_name() in self.trusted.values():
            raise UnreachableError(
                f"{subject} differs from the one in known_hosts.",
                "Find out why. If the server really has a new key, run "
                f"`ssh-keygen -R {shlex.quote(config.known_as)}`, then `{config.command} true`.",
            )
        if self.has_authority:
            raise UnreachableError(
                f"{subject} is not in known_hosts, and migrate cannot check host certificates.",
                "Compare that fingerprint with the server's, then add this line to known_hosts: "
                f"{config.known_as} {key.get_name()} {shown}",
            )
        raise UnreachableError(
            f"{subject} is not in known_hosts.",
            f"Run `{config.command} true`, compare the fingerprint and accept it.",
        )
