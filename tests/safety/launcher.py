"""Runs the CLI's real entry point inside the lab, forked from a server that has its imports."""

import ctypes
import json
import multiprocessing
import os
import pkgutil
import signal
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.safety.effects import Point, Tripwire, flag_of

KILLED = -signal.SIGKILL


class Passed(NamedTuple):
    """A point that a run came to."""

    actor: str
    round: int  # apps go through a command in rounds: all are staged before any is cut over
    point: Point
    fatal: bool


@cache
def _fork_server():
    import migrator

    context = multiprocessing.get_context("forkserver")
    modules = [found.name for found in pkgutil.walk_packages(migrator.__path__, "migrator.")]
    context.set_forkserver_preload([*modules, "sqlalchemy.dialects.sqlite", "pytest"])
    return context


def _enter_and_run(lab_pid, environment, cwd, folder, args, kills, holds, tamper):
    os.setsid()
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(folder / name, os.O_WRONLY | os.O_APPEND), descriptor)
    handles = [os.open(f"/proc/{lab_pid}/ns/{name}", os.O_RDONLY) for name in ("net", "uts", "mnt")]
    for handle in handles:
        if ctypes.CDLL(None).setns(handle, 0):
            raise OSError("cannot enter the lab")
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    Tripwire(folder, kills, holds).install()
    if tamper:
        tamper()
    from migrator.cli.main import main

    sys.argv = ["migrate", *args]
    main()


class Launch:
    """`kills` and `holds` are those of `Tripwire`. `tamper` runs in the process, before the CLI."""

    def __init__(self, lab, args, *, kills=None, holds=None, tamper=None, cwd=None, env=None):
        self._lab, self._args = lab, [str(arg) for arg in args]
        self._folder = Path(tempfile.mkdtemp(dir=lab.workdir))
        for name in ("stdout", "stderr", "effects"):
            (self._folder / name).touch()
        variables = lab.run(["env", "-0"], env=env).stdout.split("\0")[:-1]
        place = (lab.pid, dict(v.split("=", 1) for v in variables), cwd or lab.workdir)
        self._process = _fork_server().Process(
            target=_enter_and_run,
            args=(*place, self._folder, self._args, kills or {}, holds or {}, tamper),
            daemon=True,
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def stdout(self):
        return (self._folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self._folder / "stderr").read_text()

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def code(self):
        return self._process.exitcode

    @property
    def passed(self):
        entries = map(json.loads, (self._folder / "effects").read_text().splitlines())
        return [Passed(actor, turn, Point(*point), fatal) for actor, turn, point, fatal in entries]

    def wait_held(self, *actors):
        def held():
            assert self.code is None, f"it ended before its point: {self}"
            return all((self._folder / flag_of(actor)).exists() for actor in actors)

        self._lab.wait(f"{', '.join(actors)} to reach the point", held, 300)
        return self

    def release(self):
        for flag in self._folder.glob("held *"):
            flag.unlink()
        return self

    def signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        if self.code is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self._process.join()

    def expect(self, *codes):
        self._process.join(900)
        assert self.code in codes, f"expected exit code {codes}: {self}"
        assert "Traceback (most recent call last)" not in self.stderr, str(self)
        return self

    def __str__(self):
        return f"`migrate {' '.join(self._args)}` gave {self.code}\n{self.stdout}\n{self.stderr}"
