"""One checked, logged-in SSH connection, made directly or through proxies."""

import logging
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress

import paramiko

from migrator.model.errors import UnreachableError
from migrator.transfer.ssh import passwords
from migrator.transfer.ssh.config import HostConfig
from migrator.transfer.ssh.host_keys import KnownKeys
from migrator.transfer.ssh.identities import Identities
from migrator.transfer.ssh.logins import Login

NETWORK_ERRORS = (OSError, EOFError, paramiko.SSHException)
_CONNECT_TIMEOUT = 15
_MOST_JUMPS = 8

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False


class NoAnswerError(UnreachableError):
    """Unlike a refused key, this may pass."""


class _Transport(paramiko.Transport):
    server_extensions: dict[str, bytes]

    def _parse_ext_info(self, msg: paramiko.Message) -> None:
        """OpenSSH 7.4, as on CentOS 7, takes RSA keys with SHA-2 but announces only SHA-1."""
        super()._parse_ext_info(msg)  # type: ignore[misc]
        if "OpenSSH_7.4" in self.remote_version and "server-sig-algs" in self.server_extensions:
            self.server_extensions["server-sig-algs"] += b",rsa-sha2-512,rsa-sha2-256"


class Connection:
    def __init__(self, config: HostConfig, jumps: int = 0) -> None:
        self.config = config
        self._timeout = int(config.get("connecttimeout") or 0) or _CONNECT_TIMEOUT
        self._proxy_complaint: Callable[[], str] = str
        known = KnownKeys.of(config)
        with ExitStack() as parts:
            try:
                self.transport = _Transport(self._dial(parts, jumps))
                parts.callback(self.transport.close)
                security = self.transport.get_security_options()
                security.key_types = known.preferred(security.key_types)
                self.transport.banner_timeout = self._timeout
                self.transport.start_client(timeout=self._timeout * 2)
                self.host_key = self.transport.get_remote_server_key()
                known.check(self.host_key)
                self.identity = self._log_in(parts, is_jump_host=jumps > 0)
                """None after a login by password."""
            except paramiko.ssh_exception.IncompatiblePeer as error:
                raise UnreachableError(
                    f"The SSH server of {config.login} offers only outdated algorithms: {error}.",
                    "Update it, or use --mover job.",
                ) from error
            except NETWORK_ERRORS as error:
                cause = self._proxy_complaint() or str(error) or "the connection was closed"
                raise NoAnswerError(
                    f"Cannot reach {config.hostname} port {config.port} over SSH: {cause}.",
                    f"Check that `{config.command} true` works. Name another login with --ssh or "
                    "--dest-ssh, or use --mover job if the server has no shell.",
                ) from error
            self.transport.set_keepalive(15)
            self._parts = parts.pop_all()

    def close(self) -> None:
        self._parts.close()

    def _dial(self, parts: ExitStack, jumps: int) -> socket.socket | paramiko.Channel:
        config = self.config
        if chain := config.get("proxyjump"):
            if jumps == _MOST_JUMPS:
                raise UnreachableError(
                    f"The ProxyJump settings for {config.login} form a loop.",
                    "Exempt the jump host from them in ~/.ssh/config.",
                )
            earlier, _, last = chain.rpartition(",")
            login = Login.parse(config.expand(last).removeprefix("ssh://"), "ProxyJump")
            jump = Connection(HostConfig.resolve(login, earlier), jumps + 1)
            parts.callback(jump.close)
            return jump.transport.open_channel(
                "direct-tcpip", (config.hostname, config.port), ("", 0), timeout=self._timeout
            )
        if command := config.get("proxycommand"):
            return self._start_proxy(config.expand(command), parts)
        direct = socket.create_connection((config.hostname, config.port), self._timeout)
        direct.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return parts.enter_context(direct)

    def _start_proxy(self, command: str, parts: ExitStack) -> socket.socket:
        ours, theirs = socket.socketpair()
        complaints = parts.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        with theirs:
            # In a session of its own, or the first Ctrl-C would cut the connection that is needed
            # to stop in good order.
            proxy = subprocess.Popen(
                f"exec {command}",
                shell=True,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=complaints,
                start_new_session=True,
            )
        parts.callback(proxy.wait)
        parts.callback(proxy.kill)

        def complaint() -> str:
            complaints.seek(0)
            return complaints.read(500).strip()

        self._proxy_complaint = complaint
        return parts.enter_context(ours)

    def _log_in(self, parts: ExitStack, is_jump_host: bool) -> paramiko.PKey | None:
        config, identities = self.config, Identities(self.config)
        parts.callback(identities.close)
        offered = 0
        for key in identities:
            offered += 1
            try:
                self.transport.auth_publickey(config.user, key)
            except paramiko.SSHException:
                if not self.transport.is_active():
                    break
            if self.transport.is_authenticated():
                return key
        subject = f"Password of {config.user}@{config.hostname} port {config.port}"
        takes_one = self._takes_a_password()
        # The variable is meant for the file servers.
        variables = () if is_jump_host else (passwords.SSH_VARIABLE,)
        asks = not config.login.is_unasked
        if takes_one and passwords.find_password(subject, variables, self._try_password, asks=asks):
            return None
        if takes_one and passwords.was_refused(subject):
            raise UnreachableError(
                f"{config.hostname} refused the password of {config.user}.",
                f"Check it, and {passwords.SSH_VARIABLE} if that is set.",
            )
        if identities.locked:
            fix = f"Run `ssh-add {shlex.quote(str(identities.locked[0]))}`: it needs a passphrase."
        else:
            fix = (
                f"Run `ssh-copy-id {shlex.join(config.login.ssh_arguments)}`, or name another user "
                "with --ssh or --dest-ssh."
            )
        if takes_one:
            fix += f" For a password, use a terminal or set {passwords.SSH_VARIABLE}."
        raise UnreachableError(
            f"{config.hostname} refused the SSH login of {config.user} (keys offered: {offered}).",
            f"{fix} With no login at all, use --mover job.",
        )

    def _takes_a_password(self) -> bool:
        if self.config.get("passwordauthentication") == "no" or not self.transport.is_active():
            return False
        try:
            self.transport.auth_none(self.config.user)
        except paramiko.BadAuthenticationType as refusal:
            return bool({"password", "keyboard-interactive"} & set(refusal.allowed_types))
        except paramiko.SSHException:
            pass
        return False

    def _try_password(self, password: str) -> bool:
        with suppress(paramiko.AuthenticationException):
            self.transport.auth_password(self.config.user, password)
        return self.transport.is_authenticated()
