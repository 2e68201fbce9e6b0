"""`--mover job`: runs the toolbox in pods that mount the files, with no shell on any server."""

import posixpath
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext

from migrator.cluster.client import Cluster
from migrator.model.errors import BlockedError, InterruptError, MigrateError
from migrator.model.findings import Finding
from migrator.model.folders import NO_SERVER, Folder
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer import acls
from migrator.transfer.job import preflight
from migrator.transfer.job.runner import COPY_PREFIX, Runner
from migrator.transfer.job.task import Task, short_hash
from migrator.transfer.mover import Copy, Intent
from migrator.transfer.script import Record, RecordReader, as_text, printable, without_records
from migrator.transfer.transport import Call
from migrator.transfer.troubles import explain, failure_in

_LOOK_EVERY = 0.05
_FOLDERS_A_JOB = 1000


class PodTransport:
    name = "job"
    sees_disks = False

    def __init__(
        self,
        options: Options,
        cluster: Cluster,
        waiter: Waiter,
        mount_options: Mapping[str, list[str]],
        namespace_labels: Mapping[str, str],
    ) -> None:
        """`mount_options` is by server. The labels go on the namespace, if this makes it."""
        self._namespace = options.install_namespace
        self._new_runner: Callable[[str], Runner] = lambda namespace: Runner(
            options.model_copy(update={"install_namespace": namespace}),
            cluster,
            waiter,
            mount_options,
            namespace_labels,
        )
        self._runners: dict[str, Runner] = {}
        self._accepted = options.accept
        self._bandwidth = threading.Lock()

    def describe(self, server: str) -> str:
        if server == NO_SERVER:
            return "the new volumes, by Jobs in the apps' namespaces"
        return f"NFS mounts of {server}, by Jobs in namespace {self._namespace}"

    def export_of(self, folder: Folder) -> str:
        return folder.export

    def batches(self, folders: Iterable[Folder]) -> Iterator[list[Folder]]:
        by_export: dict[Folder, list[Folder]] = {}
        for folder in folders:
            by_export.setdefault(folder.root, []).append(folder)
        for group in by_export.values():
            for start in range(0, len(group), _FOLDERS_A_JOB):
                yield group[start : start + _FOLDERS_A_JOB]

    def run(self, call: Call, folders: Sequence[Folder]) -> list[Record]:
        task = _task_of(call)
        for folder in folders:
            task.words += task.place(folder, writable=call.writes)
        return self._records_of(task, call)

    def run_between(self, call: Call, one: Folder, other: Folder) -> list[Record]:
        return self._records_of(_task_between(call, one, other), call)

    def run_pass(self, call: Call, copy: Copy) -> list[Record]:
        source, destination = copy.source, copy.destination
        _refuse_an_export(destination)
        task = _task_between(call, source, destination)
        task.environment |= as_text(
            {
                **acls.tolerated(self._accepted),
                "look_for_acls": not acls.keeps_acls(source, destination, self._accepted),
                "source_name": _export_name(source),
                "destination_name": _export_name(destination),
            }
        )
        is_live, asked = bool(call.variables["live"]), time.monotonic()
        is_limited = is_live and call.variables["bwlimit"]
        with self._whole_bandwidth(call.cancel) if is_limited else nullcontext():
            queued = Record("queued", str(time.monotonic() - asked if is_limited else 0))
            # A final pass is never adopted: the app may have run since that one began.
            return [*self._records_of(task, call, _job_name(copy), adopt=is_live), queued]

    @contextmanager
    def _whole_bandwidth(self, cancel: threading.Event | None) -> Iterator[None]:
        """A Job cannot be paused, nor its limit changed, so limited ones copy one at a time."""
        while not self._bandwidth.acquire(timeout=_LOOK_EVERY):
            if cancel and cancel.is_set():
                raise InterruptError("Interrupted while waiting for a turn to copy.")
        try:
            yield
        finally:
            self._bandwidth.release()

    def ask_agent(self, call: Call, copy: Copy) -> None:
        """A pod ends with its pass."""

    def end(self, copy: Copy, *, for_good: bool) -> None:
        if for_good:
            self._runner_for([copy.source, copy.destination]).stop(_job_name(copy))

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        elsewhere = (intent for intent in intents if not intent.destination.is_on_nfs)
        refusals = [
            finding
            for intent in elsewhere
            for finding in preflight.check_admission(intent, self._runner_for([intent.destination]))
        ]
        return refusals + preflight.check(self, intents, self._accepted)

    def close(self) -> None:
        for runner in list(self._runners.values()):
            runner.close()

    def _runner_for(self, folders: Iterable[Folder]) -> Runner:
        """Only a pod in its claim's namespace can mount a PV that is not NFS."""
        homes = (folder.namespace_and_pv[0] for folder in folders if not folder.is_on_nfs)
        namespace = next(homes, self._namespace)
        return self._runners.setdefault(namespace, self._new_runner(namespace))

    def _records_of(
        self, task: Task, call: Call, name: str | None = None, *, adopt: bool = False
    ) -> list[Record]:
        def kept_of(log: bytes) -> list[Record]:
            records = RecordReader().feed(log)
            return [each for each in records if each.name != "alive" and not call.on_record(each)]

        runner = self._runner_for(mount.export for mount in task.mounts)
        log = runner.run(task, name=name, adopt=adopt, on_log=kept_of, cancel=call.cancel)
        if Record("exit", "0") not in (records := kept_of(log)):
            raise _failure(task, call, dict(reversed(records)), without_records(log))
        return records


def _task_of(call: Call) -> Task:
    return Task([*call.words], environment=as_text(call.variables), walks=bool(call.cancel))


def _task_between(call: Call, source: Folder, destination: Folder) -> Task:
    task = _task_of(call)
    for side, folder, writable in (
        ("source", source, False),
        ("destination", destination, call.writes),
    ):
        root, path = task.place(folder, writable=writable)
        task.environment |= {f"{side}_export": root, side: path}
    return task


def _failure(task: Task, call: Call, said: dict[str, str], stderr: str) -> MigrateError:
    if "trouble" in said:
        word, _, path = said["trouble"].partition(" ")
        cause, fix = explain(word, sees_disks=False)
        folder = printable(str(task.folders.get(path, path)))
        return MigrateError(f"{call.subject} failed: {folder} {cause}.", fix)
    source, destination = (
        task.folders.get(task.environment.get(side, "")) for side in ("source", "destination")
    )
    if known := acls.refusal(source, destination, said) or failure_in(call.subject, said, stderr):
        return known
    remarks = [line for line in stderr.splitlines() if line.strip()]
    return MigrateError(
        f"{call.subject} failed: {' | '.join(remarks[-3:]) or 'its Job ended without a word'}.",
        "Check that the export does not squash root, and that the mover's image has sh, rsync and "
        "BusyBox's or GNU's tools, then run the command again.",
    )


def _job_name(copy: Copy) -> str:
    """One name for all that write to a folder, so that two never do at once."""
    return COPY_PREFIX + short_hash(str(copy.destination))


def _export_name(folder: Folder) -> str:
    return f"{folder.server.lower()}:{folder.export.rstrip('/')}"


def _refuse_an_export(folder: Folder) -> None:
    """But for one that a server made for a single volume, which is named after its PV."""
    is_one_volumes = posixpath.basename(folder.path).startswith("pvc-")
    if folder.is_on_nfs and folder.relative == "." and not is_one_volumes:
        raise BlockedError(
            f"Refusing to copy into {folder}: it is its export's root.",
            "Give the volume a folder of its own.",
        )
