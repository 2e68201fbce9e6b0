"""The one way to run something on a server."""

import selectors
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

import paramiko
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from migrator.model.errors import (
    ConflictError,
    InterruptError,
    MigrateError,
    UnreachableError,
)
from migrator.model.waiting import Waiter
from migrator.transfer import rsync, script
from migrator.transfer.conversation import (
    KILLED,
    LONGEST_SILENCE,
    POLL,
    Conversation,
    Output,
    Session,
)
from migrator.transfer.script import Record, printable
from migrator.transfer.ssh import passwords
from migrator.transfer.ssh.connection import NETWORK_ERRORS, NoAnswerError
from migrator.transfer.ssh.login_agent import LoginAgent
from migrator.transfer.ssh.logins import Login
from migrator.transfer.ssh.pool import Pool
from migrator.transfer.transport import Call
from migrator.transfer.troubles import TROUBLES, failure_in

Result = TypeVar("Result")

_ATTEMPTS = 6


class CutError(NoAnswerError):
    """The connection ended before the script did."""


class _Line:
    def __init__(self, channel: paramiko.Channel, selector: selectors.BaseSelector) -> None:
        self._channel = channel
        self._selector = selector
        selector.register(channel, selectors.EVENT_READ)

    def send(self, data: bytes) -> None:
        self._channel.sendall(data)

    def receive(self) -> Output:
        channel, stdout, stderr = self._channel, b"", b""
        self._selector.select(POLL)
        has_ended = bool(channel.eof_received or channel.closed)
        # Both streams share one window: an unread stderr would stall stdout.
        while channel.recv_stderr_ready():
            stderr += channel.recv_stderr(1 << 16)
        while channel.recv_ready():
            stdout += channel.recv(1 << 16)
        return Output(stdout, stderr, has_ended)

    def end_input(self) -> None:
        with suppress(*NETWORK_ERRORS):
            self._channel.shutdown_write()


class Server:
    def __init__(self, login: Login, waiter: Waiter, *, sudo: bool) -> None:
        self.login = login
        self.pool = Pool(login)
        self._waiter = waiter
        self._sudo = sudo
        self.sudo_password: str | None = None

    @property
    def needs_sudo(self) -> bool:
        """Of two servers, the one with a root login may well have no sudo."""
        return self._sudo and self.pool.config.user != "root"

    def run(self, call: Call) -> list[Record]:
        """Every script can be repeated, so one that is cut off is simply run again."""
        return self.persist(lambda: self.run_once(call), call.cancel)

    def persist(self, attempt: Callable[[], Result], cancel: threading.Event | None) -> Result:
        def may_pass(error: BaseException) -> bool:
            # A server that never answered is more likely misnamed than briefly away.
            if again := isinstance(error, NoAnswerError) and self.pool.has_connected:
                self._waiter.tell(f"trying again: {error}")
            return again

        def pause(seconds: float) -> None:
            if (cancel or threading.Event()).wait(seconds):
                raise InterruptError

        return Retrying(
            retry=retry_if_exception(may_pass),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=wait_exponential(0.1, max=min(10, self._waiter.timeout / _ATTEMPTS), exp_base=3),
            sleep=pause,
            reraise=True,
        )(attempt)

    def run_once(self, call: Call) -> list[Record]:
        with closing(self.open_session(call)) as session:
            return next(session)

    def open_session(self, call: Call, agent: LoginAgent | None = None) -> Session:
        if call.cancel and call.cancel.is_set():
            raise InterruptError(f"{call.subject} was interrupted.")
        variables = {"patience": round(self._waiter.timeout), **call.variables}
        password = self.sudo_password
        text = _line(password) + script.build(call.words, variables)
        try:
            with self.pool.session() as channel:
                channel.settimeout(LONGEST_SILENCE)
                if agent:
                    channel.request_forward_agent(agent)
                channel.exec_command(
                    script.login_command(sudo=self.needs_sudo, with_password=bool(password))
                )
                with selectors.DefaultSelector() as selector:
                    line, timeout = _Line(channel, selector), self._waiter.timeout
                    conversation = Conversation(line, timeout, str(self.login))
                    call, records, stderr = yield from conversation.hold(call, text)
                names = {record.name for record in records}
                if "exit" not in names and ("started" in names or channel.recv_exit_status() < 0):
                    raise EOFError
        except NETWORK_ERRORS as error:
            raise CutError(
                f"{call.subject} failed: the SSH connection to {self.login} was lost "
                f"({str(error) or 'closed'}).",
                "Run the command again once the server answers.",
            ) from error
        if not (records or password) and "a password is required" in stderr:
            self._find_sudo_password()
            yield from self.open_session(call, agent)
            return
        if Record("exit", "0") not in records:
            raise self._failure(call, dict(reversed(records)), stderr)
        yield records

    def _find_sudo_password(self) -> None:
        def is_right(password: str) -> bool:
            """With nothing after it, which sudo would take for further tries."""
            with self.pool.session() as channel:
                channel.exec_command(script.login_command(sudo=True, with_password=True))
                channel.sendall(_line(password))
                channel.shutdown_write()
                return channel.status_event.wait(LONGEST_SILENCE) and not channel.exit_status

        config = self.pool.config
        subject = f"sudo password of {config.user}@{config.hostname} port {config.port}"
        variables = (passwords.SUDO_VARIABLE, passwords.SSH_VARIABLE)
        with suppress(*NETWORK_ERRORS):
            self.sudo_password = passwords.find_password(subject, variables, is_right)
        if not self.sudo_password:
            cause = "refused the password" if passwords.was_refused(subject) else "needs a password"
            raise UnreachableError(
                f"sudo on {self.login} {cause}, or does not allow this user.",
                f"Use a terminal or set {passwords.SUDO_VARIABLE}. Or allow sudo with no password, "
                "or use a root login or --mover job.",
            )

    def _failure(self, call: Call, said: dict[str, str], stderr: str) -> MigrateError:
        failed = f"{call.subject} failed"
        last_words = printable(" | ".join(stderr.strip().splitlines()[-3:]))
        if "started" not in said:
            sudo = self._sudo and "sudo" in stderr
            return UnreachableError(
                f"{self.login} does not run commands: {last_words or 'its shell ends at once'}.",
                "Allow this user sudo with no terminal, or use a root login."
                if sudo
                else "Use a login with a shell, or --mover job.",
            )
        if "superseded" in said:
            return ConflictError(
                f"{failed}: it was ended on {self.login} by another run.",
                "Check with `migrate status` that no other run is active, then run it again.",
            )
        if "trouble" in said:
            word, _, path = said["trouble"].partition(" ")
            cause, fix = TROUBLES[word]
            return MigrateError(f"{failed}: {printable(path)} on {self.login} {cause}.", fix)
        if "unreachable" in said:
            return NoAnswerError(
                f"{failed}: {self.login} cannot reach the other server over SSH "
                f"({printable(said['unreachable'].strip())}).",
                "Allow SSH between the two servers and agent forwarding to the first, "
                "or use --mover job.",
            )
        if error := failure_in(call.subject, said, stderr):
            is_cut = said.get("rsync", "").startswith(f"{rsync.CONNECTION_LOST} ")
            return CutError(error.message, error.fix) if is_cut else error
        if said["exit"] in KILLED:
            return CutError(
                f"{failed}: it was killed on {self.login}, perhaps for want of memory.",
                "Read the kernel's log there, then run the command again.",
            )
        return MigrateError(
            f"{failed} on {self.login}: {last_words or 'exit status ' + said['exit']}.",
            "Copy as root: use a root login or --sudo."
            if rsync.was_refused(stderr)
            else "Remove the cause, then run the command again.",
        )


def _line(password: str | None) -> bytes:
    return f"{password}\n".encode(errors="surrogateescape") if password else b""
