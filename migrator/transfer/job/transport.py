"""`--mover job`: runs the toolbox in pods that mount the files.

A copy gets a pod that stays, with the agent in it. All else, and a copy that the agent cannot make,
gets a Job for each call: only a fresh mount shows plain tools what the server has.
"""

import posixpath
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from migrator.cluster.client import Cluster
from migrator.model.errors import BlockedError
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.locations import AnyLocation, Location, PvRoot
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer import acls
from migrator.transfer.agent_loader import agent_variables
from migrator.transfer.agents import Agents
from migrator.transfer.conversation import Session
from migrator.transfer.fingerprints import AGENT_IN_A_POD
from migrator.transfer.job import mount_options, preflight
from migrator.transfer.job.failures import failure
from migrator.transfer.job.login import Login
from migrator.transfer.job.pool import Pool
from migrator.transfer.job.runner import COPY_PREFIX, JobLostError
from migrator.transfer.job.single_jobs import SingleJobs
from migrator.transfer.job.standing import NoShellError, PodLostError, StandingPod
from migrator.transfer.job.task import Task, short_hash
from migrator.transfer.mover import Copy, Intent
from migrator.transfer.passes import WHY_ALL_IS_READ
from migrator.transfer.script import Record, Variables, as_text
from migrator.transfer.transport import Call

Result = TypeVar("Result")

_FOLDERS_A_JOB = 1000
_ATTEMPTS = 3
_READ_NO_CONTENT = ("inspect", "try_sources", "mark_volume")


class PodTransport:
    name = "job"
    sees_disks = False

    def __init__(
        self,
        options: Options,
        cluster: Cluster,
        waiter: Waiter,
        options_by_server: Mapping[str, list[str]],
        namespace_labels: Mapping[str, str],
        login: Login,
    ) -> None:
        self._namespace = options.install_namespace
        self._accepted = options.accept
        self._cluster = cluster
        self._waiter = waiter
        self._options_by_server = options_by_server
        self._login = login
        self._pool = Pool()
        self._jobs = SingleJobs(options, cluster, waiter, namespace_labels, self._pool.make_room)
        self._agents = Agents()
        self._why_no_shell: str | None = None
        self._why_plain: dict[Location, str] = {}
        """By a copy's destination, where the agent cannot make it."""
        self._told: set[str] = set()
        self._are_looks_shared = False
        """Only until something changes, which a mount that stays may not show for a minute."""
        self._last_word: dict[str, list[Record]] = {}
        """By a copy's key: what its agent said of a PV just before the pod had to go."""

    def describe(self, server: str | None) -> str:
        if server is None:
            return "volumes of other storage, by Jobs in the apps' namespaces"
        return f"NFS mounts of {server}, by Jobs in namespace {self._namespace}"

    def export_of(self, folder: Folder) -> str:
        return folder.export

    def batches(self, folders: Iterable[AnyLocation]) -> Iterator[list[AnyLocation]]:
        by_export: dict[Location, list[AnyLocation]] = {}
        for folder in folders:
            by_export.setdefault(folder.root, []).append(folder)
        for group in by_export.values():
            for start in range(0, len(group), _FOLDERS_A_JOB):
                yield group[start : start + _FOLDERS_A_JOB]

    def expect_looks(self, folders: Iterable[Folder]) -> None:
        self._are_looks_shared = True
        for folder in folders:
            self._reader_of(folder, None)

    def make_room(self) -> None:
        self._pool.make_room()

    def expect_copy(self, copy: Copy, cancel: threading.Event) -> None:
        if pod := self._pod_for(copy):
            with suppress(NoShellError):
                self._in_pod(pod, cancel, lambda: None)

    def run(self, call: Call, locations: Sequence[Location]) -> list[Record]:
        self._are_looks_shared &= not call.writes
        if call.variables.get("tool") == AGENT_IN_A_POD:
            call = replace(call, variables={**call.variables, **agent_variables()})
        if pod := self._standing_for(call, locations[0]):
            task = _with_places(pod.mounts.for_call(call), locations, call)
            words = ["with_scratch_folder", *task.words]
            with suppress(NoShellError):
                return self._in_pod(
                    pod, call.cancel, partial(self._run_once, pod, task, call, words)
                )
        return self._jobs.run(_with_places(self._task().for_call(call), locations, call), call)

    def run_between(self, call: Call, one: Location, other: Location) -> list[Record]:
        return self._jobs.run(_between(self._task().for_call(call), one, other, call), call)

    def run_pass(self, call: Call, copy: Copy) -> list[Record]:
        _refuse_an_export(copy.destination)
        self._last_word.pop(copy.key, None)
        self._login.note(copy, [])
        call = replace(call, answer=partial(self._login.answer, copy))
        records = self._ask_agent(replace(call, words=[str(call.variables["order"])]), copy)
        if records is None and call.variables["live"] and self._has_job_to_take_over(copy):
            return self._pass_in_a_job(call, copy)
        if records is None and (pod := self._pod_for(copy)):
            with suppress(NoShellError):
                records = self._in_pod(
                    pod, call.cancel, partial(self._start_agent, pod, call, copy)
                )
        if records is not None and "plain" not in dict(records):
            return records
        if records:
            self._why_plain[copy.destination] = WHY_ALL_IS_READ[dict(records)["plain"]]
            self._pool.end(copy.destination, at_once=False)
        return [*self._pass_in_a_job(call, copy), *self._why_slow(copy)]

    def ask_agent(self, call: Call, copy: Copy) -> list[Record] | None:
        call = replace(call, answer=partial(self._login.answer, copy))
        if copy.key in self._agents:
            return self._ask_agent(call, copy)
        last_word = self._last_word.pop(copy.key, None)
        if last_word and call.words[0] == "check":
            return [*last_word, Record("copy_is_unwatched", "")]
        return [Record("copy_is_unwatched", "")] if self._login.is_quiet(copy) else None

    def give_way(self, call: Call, copy: Copy) -> None:
        if not any(isinstance(side, PvRoot) for side in (copy.source, copy.destination)):
            return
        # From here on only a pod could write to such a source, and the swap looks out for pods.
        if isinstance(copy.source, PvRoot) and (records := self.ask_agent(call, copy)):
            self._last_word[copy.key] = records
        self._agents.release(copy.key)
        self._pool.end(copy.destination, at_once=True)

    def end(self, copy: Copy, *, for_good: bool) -> None:
        self._agents.release(copy.key)
        self._login.drop(copy)
        self._last_word.pop(copy.key, None)
        self._pool.end(copy.destination, at_once=False)
        if for_good:
            self._jobs.runner_for([copy.source, copy.destination]).stop(_job_name(copy))

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        refusals = [
            finding
            for intent in intents
            if isinstance(root := intent.destination, PvRoot)
            for finding in preflight.check_admission(
                intent, root.namespace, self._jobs.runner_for([root])
            )
        ]
        return refusals + preflight.check(self, intents, self._accepted)

    def close(self) -> None:
        self._agents.close()
        self._login.close()
        self._pool.close()
        self._jobs.close()

    def _task(self, like_the_app: Mapping[Location, Sequence[str] | None] | None = None) -> Task:
        def options_for(export: Folder) -> tuple[str, ...]:
            own = (like_the_app or {}).get(export)
            return mount_options.for_a_job(self._options_by_server, export.server, own)

        return Task(options_for)

    def _pod_for(self, copy: Copy) -> StandingPod | None:
        self._are_looks_shared = False
        if uncached := mount_options.that_hide_changes(copy.mount_options or ()):
            self._why_plain[copy.destination] = f"the app mounts it with {uncached}"
        if self._why_no_shell or copy.destination in self._why_plain:
            return None

        def make() -> StandingPod:
            mounts = replace(self._task({copy.source.root: copy.mount_options}), beside=copy.claim)
            mounts.place(copy.source)
            mounts.place(copy.destination, writable=True)
            runner = self._jobs.runner_for([copy.source, copy.destination])
            return StandingPod(self._cluster, runner, _job_name(copy), mounts)

        return self._pool.add(copy.destination, make)

    def _reader_of(self, folder: Folder, own_options: Sequence[str] | None) -> StandingPod:
        mounts = self._task({folder.root: own_options})
        mounts.place(folder)
        runner = self._jobs.runner_for([folder])
        return self._pool.add(
            mounts.mounts[0], lambda: StandingPod(self._cluster, runner, None, mounts)
        )

    def _standing_for(self, call: Call, location: Location) -> StandingPod | None:
        if self._why_no_shell:
            return None
        if call.variables.get("tool") == AGENT_IN_A_POD:
            found = (pod for pod in self._pool.all() if location in pod.reads_for)
            return next((pod for pod in found if pod.is_up), None)
        if call.words[0] not in _READ_NO_CONTENT:
            return None
        if (own := self._pool.get(location)) and own.is_up:
            return own
        mounts = self._task()
        mounts.place(location)
        return self._pool.get(mounts.mounts[0]) if self._are_looks_shared else None

    def _in_pod(
        self, pod: StandingPod, cancel: threading.Event | None, work: Callable[[], Result]
    ) -> Result:
        def attempt() -> Result:
            try:
                self._pool.start(pod, cancel)
            except NoShellError as error:
                self._why_no_shell = error.message.rstrip(".")
                raise
            return work()

        with self._pool.using(pod):
            return Retrying(
                retry=retry_if_exception_type((PodLostError, JobLostError)),
                stop=stop_after_attempt(_ATTEMPTS),
                before_sleep=lambda _state: self._waiter.tell("starting the mover's pod again"),
                reraise=True,
            )(attempt)

    def _session(self, pod: StandingPod, task: Task, call: Call, words: list[str]) -> Session:
        return pod.open_session(
            replace(call, words=words, variables=task.environment),
            self._waiter.timeout,
            lambda ending: failure(task, ending.call.subject, ending.records, ending.stderr),
        )

    def _run_once(self, pod: StandingPod, task: Task, call: Call, words: list[str]) -> list[Record]:
        with closing(self._session(pod, task, call, words)) as session:
            return next(session)

    def _start_agent(self, pod: StandingPod, call: Call, copy: Copy) -> list[Record]:
        is_looked_out_for = self._login.looked_out_for(copy)
        will_leave = isinstance(copy.destination, PvRoot)
        if copy.watch:
            self._pool.keep(pod)
        if copy.watch and will_leave and isinstance(copy.source, Folder) and not is_looked_out_for:
            self._stand_by(copy.source, call, copy)
        task = self._pass_of(pod.mounts, call, copy)
        task.environment |= as_text(
            {
                **agent_variables(),
                "watch": copy.watch,
                "parks": False,
                "looked_out_for": " ".join(is_looked_out_for),
                "key": "copy",
                "run_id": secrets.token_hex(8),
                "peer": "",
            }
        )
        session = self._session(pod, task, call, ["supervise", "pass"])
        records = self._agents.keep(copy.key, session, next(session))
        self._login.note(copy, records)
        return [*records, *self._once(self._login.remark(copy))]

    def _has_job_to_take_over(self, copy: Copy) -> bool:
        return self._jobs.runner_for([copy.source, copy.destination]).is_copying(_job_name(copy))

    def _pass_in_a_job(self, call: Call, copy: Copy) -> list[Record]:
        task = self._pass_of(replace(self._task(), beside=copy.claim), call, copy)
        return self._jobs.run_pass(task, call, _job_name(copy))

    def _stand_by(self, source: Folder, call: Call, copy: Copy) -> None:
        """A pod for the check before the app's start, by when the copy's own has gone."""
        reader = self._reader_of(source, copy.mount_options)
        reader.reads_for.add(source)
        self._pool.keep(reader)
        if call.variables["live"]:
            self._in_pod(reader, call.cancel, lambda: None)
            listing: Variables = {
                "tool": AGENT_IN_A_POD,
                "content": False,
                "since": "",
                "left_out": call.variables["left_out"],
            }
            self.run(Call(call.subject, ["take_fingerprint"], listing, call.cancel), [source])

    def _ask_agent(self, call: Call, copy: Copy) -> list[Record] | None:
        if not (pod := self._pool.get(copy.destination)):
            return None
        with self._pool.using(pod):
            self._login.note(copy, [])
            records = self._agents.ask(copy.key, call)
        self._login.note(copy, records or [])
        return records

    def _pass_of(self, mounts: Task, call: Call, copy: Copy) -> Task:
        source, destination = copy.source, copy.destination
        task = _between(mounts.for_call(call), source, destination, call)
        task.environment |= as_text(
            {
                **acls.tolerated(self._accepted),
                "look_for_acls": not acls.keeps_acls(source, destination, self._accepted),
                "source_name": _export_name(source),
                "destination_name": _export_name(destination),
                "source_is_a_pv": isinstance(source, PvRoot),
                "destination_is_a_pv": isinstance(destination, PvRoot),
            }
        )
        return task

    def _why_slow(self, copy: Copy) -> list[Record]:
        cause = self._why_no_shell or self._why_plain[copy.destination]
        fix = " Allow `pods/exec`, as `migrate manifests --rbac` does." * bool(self._why_no_shell)
        return self._once(
            f"No mover's pod can stay ({cause}). So each pass starts a Job, and the last one reads "
            f"all data while the app is down.{fix}"
        )

    def _once(self, warning: str | None) -> list[Record]:
        if not warning or warning in self._told:
            return []
        self._told.add(warning)
        return [Record("warning", warning)]


def _with_places(task: Task, locations: Sequence[Location], call: Call) -> Task:
    for location in locations:
        task.words += task.place(location, writable=call.writes)
    return task


def _between(task: Task, source: Location, destination: Location, call: Call) -> Task:
    for side, folder, writable in (
        ("source", source, False),
        ("destination", destination, call.writes),
    ):
        root, path = task.place(folder, writable=writable)
        task.environment |= {f"{side}_export": root, side: path}
    return task


def _job_name(copy: Copy) -> str:
    """One name for all that write to a folder, so that two never do at once."""
    return COPY_PREFIX + short_hash(str(copy.destination))


def _export_name(folder: Location) -> str:
    if isinstance(folder, PvRoot):
        return str(folder)
    return f"{folder.server.lower()}:{folder.export.rstrip('/')}"


def _refuse_an_export(folder: Location) -> None:
    """But for one that a server made for a single volume, which is named after its PV."""
    if isinstance(folder, PvRoot):
        return
    is_one_volumes = posixpath.basename(folder.path).startswith("pvc-")
    if folder.relative == "." and not is_one_volumes:
        raise BlockedError(
            f"Refusing to copy into {folder}: it is its export's root.",
            "Give the volume a folder of its own.",
        )
