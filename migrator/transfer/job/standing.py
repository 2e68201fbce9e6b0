"""A pod that stays, and runs scripts as a server does. It ends when its tether is cut."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from migrator.cluster.client import Cluster
from migrator.cluster.shells import Shell
from migrator.model.errors import InterruptError, MigrateError, UnreachableError
from migrator.model.locations import Location
from migrator.model.objects import Ref
from migrator.transfer import script
from migrator.transfer.conversation import KILLED, POLL, Conversation, Ending, Output, Session
from migrator.transfer.job import objects, startup
from migrator.transfer.job.runner import Runner
from migrator.transfer.job.task import Task
from migrator.transfer.script import Record
from migrator.transfer.transport import Call

_TUG_EVERY = 5.0


class PodLostError(UnreachableError):
    """It was evicted or killed, or the way to it was cut. Another can do the same work."""


class NoShellError(MigrateError):
    """The cluster runs no command in the mover's pods."""


class _Line:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def send(self, data: bytes) -> None:
        self._shell.send(data)

    def receive(self) -> Output:
        return Output(*self._shell.receive(POLL))

    def end_input(self) -> None:
        """Before Kubernetes 1.30, only the whole connection can be closed."""
        self._shell.send(b"quit\n")


class StandingPod:
    def __init__(self, cluster: Cluster, runner: Runner, name: str | None, mounts: Task) -> None:
        """A `name` is a lock, as for `Runner.run`. Nothing starts yet."""
        self._cluster = cluster
        self._runner = runner
        self._wanted_name = name
        self.mounts = mounts
        self._turn = threading.Lock()
        self._job: str | None = None
        self._pod: Ref | None = None
        self._ended = threading.Event()
        self.reads_for: set[Location] = set()
        """The folders that it has mounted as their apps do, and so may read."""
        self.users = 0
        self.last_used = time.monotonic()

    @property
    def is_up(self) -> bool:
        return self._pod is not None and not self._ended.is_set()

    def start(self, cancel: threading.Event | None, make_room: Callable[[], None]) -> None:
        """Unless it is up."""
        with self._turn:
            if self.is_up:
                return
            self._remove(at_once=False)
            task = replace(self.mounts, words=["stay"], stays=True)
            self._job, pod = self._runner.start(task, self._wanted_name, cancel, make_room)
            try:
                tether = self._cluster.shell_in(pod, objects.PURPOSE)
                tether.send(f"{script.toolbox(script.TO_STAY)}hold_tether\n".encode())
            except (UnreachableError, OSError) as error:
                self._remove(at_once=False)
                raise NoShellError(str(error)) from None
            self._pod, self._ended = pod, threading.Event()
            threading.Thread(target=_tug, args=(tether, self._ended), daemon=True).start()

    def open_session(
        self, call: Call, timeout: float, explain: Callable[[Ending], MigrateError]
    ) -> Session:
        assert self._pod, "it has been started"
        pod = self._pod
        if call.cancel and call.cancel.is_set():
            raise InterruptError(f"{call.subject} was interrupted.")
        variables = {"patience": round(timeout), **call.variables}
        text = script.build(call.words, variables, script.FOR_A_POD)
        try:
            with closing(self._cluster.shell_in(pod, objects.PURPOSE)) as shell:
                conversation = Conversation(_Line(shell), timeout, str(pod))
                ending = yield from conversation.hold(call, text)
        except (OSError, EOFError, UnreachableError) as error:
            raise self._lost(call, pod, str(error)) from None
        status = dict(ending.records).get("exit")
        if status is None or status in KILLED:
            raise self._lost(
                call, pod, "it was killed, perhaps for want of memory" if status else ""
            )
        if Record("exit", "0") not in ending.records:
            raise explain(ending)
        yield ending.records

    def end(self, *, at_once: bool) -> None:
        """`at_once` frees its claims now, and is only for a pod in which nothing writes."""
        with self._turn:
            self._remove(at_once=at_once)

    def _remove(self, *, at_once: bool) -> None:
        self._ended.set()
        job, self._job = self._job, None
        if job:
            self._runner.let_go(job, at_once=at_once)

    def _lost(self, call: Call, pod: Ref, cause: str) -> PodLostError:
        self._ended.set()
        with suppress(MigrateError):
            cause = startup.why_ended(self._cluster.get(pod)) or cause
        return PodLostError(
            f"{call.subject} failed: {pod} was lost ({cause or 'its connection was closed'}).",
            "Give the mover's pods 200 MB, and find out what evicts them. Then run the command "
            "again.",
        )


def _tug(tether: Shell, ended: threading.Event) -> None:
    """Tells the pod that this process lives, since a dead machine closes no connection."""
    with closing(tether), suppress(OSError):
        while not ended.wait(_TUG_EVERY) and not tether.receive(0)[2]:
            tether.send(b"\n")
    ended.set()
