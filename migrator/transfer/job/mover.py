"""`--mover job`: reaches the files through NFS mounts in pods, with no shell on any server."""

import posixpath
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime

from migrator.cluster.client import Cluster
from migrator.model.errors import BlockedError, InterruptError, MigrateError
from migrator.model.findings import Finding
from migrator.model.folders import NO_SERVER, Folder
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer import acls, rsync, tallies
from migrator.transfer.fingerprints import JOB_TOOL, Fingerprint, judge, request_for_new
from migrator.transfer.job import answers, preflight
from migrator.transfer.job.runner import COPY_PREFIX, Runner
from migrator.transfer.job.task import Answer, Task, batches, short_hash
from migrator.transfer.mover import (
    Contents,
    Copy,
    FolderFacts,
    Intent,
    Moment,
    OnProgress,
    Outlook,
    PassResult,
    Recheck,
    Tally,
)
from migrator.transfer.passes import PassFollower, variables_for, variables_for_comparing
from migrator.transfer.script import Record, Variables, as_text, paths_in

_TO_THE_NANOSECOND = "--modify-window=-1"
_LOOK_EVERY = 0.05
_MARKS = 1 << 27
"""How many clear-volume.sh tells apart, and the first of them."""


class JobMover:
    name = "job"

    def __init__(
        self,
        options: Options,
        cluster: Cluster,
        waiter: Waiter,
        mount_options: Mapping[str, list[str]],
        namespace_labels: Mapping[str, str] | None = None,
    ) -> None:
        """`mount_options` is by server. The labels go on the namespace, if this makes it."""
        self._namespace = options.install_namespace
        self._new_runner: Callable[[str], Runner] = lambda namespace: Runner(
            options.model_copy(update={"install_namespace": namespace}),
            cluster,
            waiter,
            mount_options,
            namespace_labels or {},
        )
        self._runners: dict[str, Runner] = {}
        self._accepted = options.accept
        self._limit = rsync.bandwidth_kib(options.bwlimit)
        self._bandwidth = threading.Lock()

    def _runner_for(self, folders: Iterable[Folder]) -> Runner:
        """Only a pod in its claim's namespace can mount a PV that is not NFS."""
        homes = (folder.namespace_and_pv[0] for folder in folders if not folder.is_on_nfs)
        namespace = next(homes, self._namespace)
        return self._runners.setdefault(namespace, self._new_runner(namespace))

    def describe(self, server: str) -> str:
        if server == NO_SERVER:
            return "the new volumes, by Jobs in the apps' namespaces"
        return f"NFS mounts of {server}, by Jobs in namespace {self._namespace}"

    def inspect(
        self, folders: Sequence[Folder], *, measure: bool = False
    ) -> dict[Folder, FolderFacts]:
        facts: dict[Folder, FolderFacts] = {}
        for batch in batches(dict.fromkeys(folders), lambda folder: folder.root):
            mode = "measure" if measure else "plain"
            task = Task("inspect", f"Looking at {batch[0].root}", [mode], walks=measure)
            for folder in batch:
                task.add_folder(folder)
            try:
                lines = self._ask(task).all("folder")
            except InterruptError:
                raise
            except MigrateError as error:
                unknown = FolderFacts(exists=None, problem=f"{error.message} {error.fix}")
                facts |= dict.fromkeys(batch, unknown)
            else:
                for folder, line in zip(batch, lines, strict=True):
                    facts[folder] = answers.folder_facts(folder, line)
        return facts

    def listing(self, folder: Folder) -> Contents:
        task = Task("children", f"Contents {folder}")
        task.add_folder(folder)
        answer = self._ask(task)
        folders, files = (
            sorted(
                name.removeprefix("./")
                for name in answers.decoded("".join(answer.all(word))).split("\0")
                if name
            )
            for word in ("folders", "files")
        )
        return Contents(
            [folder._replace(path=posixpath.join(folder.path, name)) for name in folders], files
        )

    def look_at_server(self, server: str) -> None:
        """An NFS client sees nothing of the others."""

    def clients_using(self, folder: Folder) -> list[str]:
        return []

    def outlook(self, folders: Sequence[Folder]) -> dict[Folder, Outlook]:
        return dict.fromkeys(folders, Outlook("read-all", "job"))

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        elsewhere = (intent for intent in intents if not intent.destination.is_on_nfs)
        refusals = [
            finding
            for intent in elsewhere
            for finding in preflight.check_admission(intent, self._runner_for([intent.destination]))
        ]
        return refusals + preflight.check(intents, self._ask, self._accepted)

    def sync(
        self, copy: Copy, *, final: bool, on_progress: OnProgress, cancel: threading.Event
    ) -> PassResult:
        source, destination = copy.source, copy.destination
        # An export that a server made for one volume is named after its PV.
        if destination.is_on_nfs and not posixpath.basename(destination.path).startswith("pvc-"):
            _refuse_root(destination, "copy into")
        # The app is down during a final pass, and its estimate counts on no limit.
        limit = 0 if final else self._limit
        keeps_acls = acls.keeps_acls(source, destination, self._accepted)
        variables = {
            **variables_for(copy, self._accepted, final=final),
            **_rsync_options(limit, keeps_acls=keeps_acls),
            **acls.tolerated(self._accepted),
            "look_for_acls": not keeps_acls,
            "tool": JOB_TOOL,
        }
        subject = f"Copying {source} to {destination}"
        task = Task("sync", subject, environment=as_text(variables), walks=True)
        task.add_folder(source)
        task.add_folder(destination, writable=True)
        task.arguments += [_export_name(source), _export_name(destination)]
        follower = PassFollower(on_progress, final=final)

        def report(log: Answer) -> None:
            for record in log.records:
                follower.on_record(record)

        runner, asked = self._runner_for([source, destination]), time.monotonic()
        with self._whole_bandwidth(cancel) if limit else nullcontext():
            queued = time.monotonic() - asked if limit else 0.0
            # A final pass is never adopted: the app may have run since that one began.
            name, adopt = _job_name(copy), not final
            answer = runner.run(task, name=name, adopt=adopt, on_log=report, cancel=cancel)
        report(answer)
        if not answer.is_complete:
            failure = answers.acl_refusal(copy, answer) or answers.failure(task, answer)
            raise follower.explained(copy, failure)
        return replace(follower.result(subject, answer.records), queued_seconds=queued)

    @contextmanager
    def _whole_bandwidth(self, cancel: threading.Event) -> Iterator[None]:
        """A Job cannot be paused, nor its limit changed, so limited ones copy one at a time."""
        while not self._bandwidth.acquire(timeout=_LOOK_EVERY):
            if cancel.is_set():
                raise InterruptError("Interrupted while waiting for a turn to copy.")
        try:
            yield
        finally:
            self._bandwidth.release()

    def differences(
        self, one: Folder, other: Folder, cancel: threading.Event, lacks: Collection[str] = ()
    ) -> list[str]:
        variables = as_text({**variables_for_comparing(lacks, self._accepted), **_rsync_options()})
        task = Task("differences", f"Comparing {one} with {other}", [], [], variables, walks=True)
        task.add_folder(one)
        task.add_folder(other)
        return paths_in(self._ask(task, cancel).records, "differs")

    def tally(
        self,
        first: Folder,
        second: Folder,
        *,
        since: datetime | None,
        quick: bool,
        on_progress: OnProgress,
        cancel: threading.Event,
        lacks: Collection[str] = (),
    ) -> Tally:
        task = Task("tally", f"Comparing {first} with {second}", walks=True)
        task.environment = as_text(tallies.request(since, lacks, quick=quick))
        task.add_folder(first)
        task.add_folder(second)

        def report(log: Answer) -> None:
            for record in log.records:
                tallies.report(record, on_progress)

        return tallies.tally_in(self._ask(task, cancel, report).records)

    def seek(self, folder: Folder, identities: Collection[str]) -> set[str]:
        task = Task("seek", f"Looking into {folder}", walks=True)
        task.add_folder(folder)
        task.arguments += identities
        return set(self._ask(task).all("found"))

    def fingerprint(self, folder: Folder, cancel: threading.Event, *, quick: bool = False) -> str:
        records = self._take_fingerprint(folder, request_for_new(JOB_TOOL, quick=quick), cancel)
        return dict(records)["fingerprint"]

    def recheck(
        self, folder: Folder, fingerprint: str, cancel: threading.Event, *, quick: bool = False
    ) -> Recheck:
        request = Fingerprint.parse(fingerprint).request(quick=quick)
        return judge(fingerprint, self._take_fingerprint(folder, request, cancel))

    def _take_fingerprint(
        self, folder: Folder, request: Variables, cancel: threading.Event
    ) -> list[Record]:
        task = Task("fingerprint", f"Reading {folder}", environment=as_text(request), walks=True)
        task.add_folder(folder)
        return self._ask(task, cancel).records

    def ask_watcher(self, copy: Copy, moment: Moment, cancel: threading.Event) -> None:
        """An NFS client hears nothing of what other clients write."""

    def release(self, copy: Copy) -> None:
        """There is no watcher to stop."""

    def forget(self, copy: Copy) -> None:
        self._runner_for([copy.source, copy.destination]).stop(_job_name(copy))

    def make_folder(self, folder: Folder) -> None:
        if not folder.is_on_nfs:
            task = Task("clear-volume", f"Preparing {folder}")
            task.add_folder(folder, writable=True)
            task.arguments.append(str(_MARKS + int(short_hash(str(folder)), 16) % _MARKS))
            self._ask(task)
            return
        task = Task("make-folder", f"Making {folder}")
        task.arguments = [task.mount(folder, writable=True), *folder.relative.split("/")]
        self._ask(task)

    def remove_folder(self, folder: Folder) -> None:
        _refuse_root(folder, "remove")
        task = Task("remove-folder", f"Removing {folder}", walks=True)
        task.add_folder(folder, writable=True)
        self._ask(task)

    def close(self) -> None:
        for runner in list(self._runners.values()):
            runner.close()

    def _ask(
        self,
        task: Task,
        cancel: threading.Event | None = None,
        on_log: Callable[[Answer], None] | None = None,
    ) -> Answer:
        runner = self._runner_for(mount.export for mount in task.mounts)
        answer = runner.run(task, cancel=cancel, on_log=on_log)
        if not answer.is_complete:
            raise answers.failure(task, answer)
        return answer


def _rsync_options(limit: int = 0, *, keeps_acls: bool = False) -> dict[str, str]:
    options = rsync.shell_options(limit)
    options["copy_options"] += f" {_TO_THE_NANOSECOND}"
    if keeps_acls:
        options["xattr_filters"] = f"{acls.COPY_FILTER} {options['xattr_filters']}"
    return options


def _job_name(copy: Copy) -> str:
    """One name for all that write to a folder, so that two never do at once."""
    return COPY_PREFIX + short_hash(str(copy.destination))


def _export_name(folder: Folder) -> str:
    return f"{folder.server.lower()}:{folder.export.rstrip('/')}"


def _refuse_root(folder: Folder, verb: str) -> None:
    if folder.relative == ".":
        raise BlockedError(
            f"Refusing to {verb} {folder}: it is its export's root.",
            "Give the volume a folder of its own.",
        )
