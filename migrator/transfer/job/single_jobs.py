"""Runs a task in a Job of its own, and reads the reply from its log."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext

from migrator.cluster.client import Cluster
from migrator.model.errors import InterruptError
from migrator.model.locations import Location, PvRoot
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer.job.failures import failure
from migrator.transfer.job.runner import Runner
from migrator.transfer.job.task import Task
from migrator.transfer.script import Record, RecordReader, without_records
from migrator.transfer.transport import Call

_LOOK_EVERY = 0.05


class SingleJobs:
    def __init__(
        self,
        options: Options,
        cluster: Cluster,
        waiter: Waiter,
        namespace_labels: Mapping[str, str],
        make_room: Callable[[], None],
    ) -> None:
        """The labels go on the namespace, if this makes it."""
        self._namespace = options.install_namespace
        self._new_runner: Callable[[str], Runner] = lambda namespace: Runner(
            options.model_copy(update={"install_namespace": namespace}),
            cluster,
            waiter,
            namespace_labels,
        )
        self._runners: dict[str, Runner] = {}
        self._make_room = make_room
        self._bandwidth = threading.Lock()

    def runner_for(self, locations: Iterable[Location]) -> Runner:
        """Only a pod in its claim's namespace can mount a PV that is not NFS."""
        homes = (place.namespace for place in locations if isinstance(place, PvRoot))
        namespace = next(homes, self._namespace)
        return self._runners.setdefault(namespace, self._new_runner(namespace))

    def run(
        self, task: Task, call: Call, name: str | None = None, *, adopt: bool = False
    ) -> list[Record]:
        def kept_of(log: bytes) -> list[Record]:
            records = RecordReader().feed(log)
            return [each for each in records if each.name != "alive" and not call.on_record(each)]

        log = self.runner_for(mount.export for mount in task.mounts).run(
            task,
            name=name,
            adopt=adopt,
            on_log=kept_of,
            cancel=call.cancel,
            make_room=self._make_room,
        )
        if Record("exit", "0") not in (records := kept_of(log)):
            raise failure(task, call.subject, records, without_records(log))
        return records

    def run_pass(self, task: Task, call: Call, name: str) -> list[Record]:
        is_live, asked = bool(call.variables["live"]), time.monotonic()
        is_limited = is_live and call.variables["bwlimit"]
        with self._whole_bandwidth(call.cancel) if is_limited else nullcontext():
            queued = Record("queued", str(time.monotonic() - asked if is_limited else 0))
            # A final pass is never adopted: the app may have run since that one began.
            return [*self.run(task, call, name, adopt=is_live), queued]

    def close(self) -> None:
        for runner in list(self._runners.values()):
            runner.close()

    @contextmanager
    def _whole_bandwidth(self, cancel: threading.Event | None) -> Iterator[None]:
        """Such a Job cannot be paused, nor its limit changed, so limited ones copy in turn."""
        while not self._bandwidth.acquire(timeout=_LOOK_EVERY):
            if cancel and cancel.is_set():
                raise InterruptError("Interrupted while waiting for a turn to copy.")
        try:
            yield
        finally:
            self._bandwidth.release()
