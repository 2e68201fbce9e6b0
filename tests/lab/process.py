"""A command running inside a lab."""

import json
import os
import shlex
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass

from tests.lab.namespaces import within


@dataclass(frozen=True, repr=False)
class Result:
    argv: list[str]
    code: int  # negative when a signal ended the command
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr

    def expect(self, *codes):
        if self.code not in codes:
            raise AssertionError(f"expected exit code {' or '.join(map(str, codes))}: {self}")
        return self

    def __repr__(self):
        return (
            f"`{shlex.join(self.argv)}` gave {self.code}\n"
            f"--- stdout\n{self.stdout}\n--- stderr\n{self.stderr}"
        )


class Process:
    """The command is our own child, so signals and the exit code pass through no go-between."""

    def __init__(self, lab_pid, argv, *, env, cwd, input=None, capture=True):
        self.argv = [os.fsdecode(word) for word in argv]
        # Files, not pipes: they can be read at any time, and never block the command.
        self._stdout, self._stderr = _scratch_file(), _scratch_file()
        streams = {}
        if capture:
            streams = {"stdin": _scratch_file(input or b""), "start_new_session": True}
            streams |= {"stdout": self._stdout, "stderr": self._stderr}
        # Asked for the pid namespace, nsenter would fork; for these it replaces itself.
        enter = ["nsenter", f"--target={lab_pid}", "--net", "--mount", "--uts", "--ipc"]
        command = [*enter, "env", "--default-signal=INT", f"--chdir={cwd}", *self.argv]
        self._child = within(lab_pid, "pid", lambda: subprocess.Popen(command, env=env, **streams))
        self.pid = self._child.pid

    @property
    def stdout(self):
        """What the command has printed so far."""
        return _contents(self._stdout)

    @property
    def stderr(self):
        return _contents(self._stderr)

    @property
    def running(self):
        return self._child.poll() is None

    def signal(self, number):
        self._child.send_signal(number)

    def kill(self):
        """SIGKILL for the command and its children, as when its machine loses power."""
        if self.running:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._child.kill()
        return self.wait()

    def wait(self, timeout=300):
        try:
            code = self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s: {self.kill()}") from None
        return Result(self.argv, code, self.stdout, self.stderr)


def _scratch_file(content=b""):
    file = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (lives as long as its Process)
    file.write(os.fsencode(content))
    file.seek(0)
    return file


def _contents(file):
    return os.fsdecode(os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0))
