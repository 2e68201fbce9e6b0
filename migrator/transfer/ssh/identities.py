"""The operator's keys: those in the agent, then those in files."""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from paramiko.agent import AgentSSH
from paramiko.pkey import PublicBlob, UnknownKeyType

from migrator.transfer.ssh.config import HostConfig

# An agent may wait for its user to confirm.
_AGENT_TIMEOUT = 60
_UNUSABLE = (OSError, ValueError, paramiko.SSHException, UnknownKeyType, UnsupportedAlgorithm)


class Identities(AgentSSH):
    """Stays open as long as its connection, whose key may be asked to sign again."""

    def __init__(self, config: HostConfig) -> None:
        super().__init__()
        self._config = config
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(_AGENT_TIMEOUT)
        self.locked: list[Path] = []
        """Key files that need a passphrase."""

    def __iter__(self) -> Iterator[paramiko.PKey]:
        files = self._config.files("identityfile")
        named = {blob for file in files if (blob := self._public_half(file))}
        in_agent = self._agent_keys()
        yield from (key for key in in_agent if key.asbytes() in named)
        if self._config.get("identitiesonly") != "yes":
            yield from (key for key in in_agent if key.asbytes() not in named)
        for file in files:
            for certificate in self._config.files("certificatefile"):
                if key := self._load(file):
                    with suppress(*_UNUSABLE):
                        key.load_certificate(str(certificate))
                        yield key
            if key := self._load(file):
                yield key
                if key.public_blob:
                    key.public_blob = None
                    yield key

    def close(self) -> None:
        self._socket.close()

    def _agent_keys(self) -> tuple[paramiko.AgentKey, ...]:
        setting = self._config.settings.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        address = os.environ.get(setting) if setting == "SSH_AUTH_SOCK" else setting
        if address and address != "none":
            with suppress(OSError, paramiko.SSHException):
                self._socket.connect(str(self._config.path(address)))
                self._connect(self._socket)  # type: ignore[attr-defined]
        return self.get_keys()

    def _load(self, file: Path) -> paramiko.PKey | None:
        try:
            return paramiko.PKey.from_path(file)
        except (TypeError, paramiko.PasswordRequiredException):
            self.locked.append(file)
        except _UNUSABLE:
            pass
        return None

    def _public_half(self, file: Path) -> bytes | None:
        for candidate in (f"{file}.pub", str(file)):
            with suppress(*_UNUSABLE):
                return PublicBlob.from_file(candidate).key_blob
        key = self._load(file)
        return key.asbytes() if key else None
