"""Runs a task as a Job, follows it, and removes it."""

import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.model.errors import MigrateError
from migrator.model.folders import Folder
from migrator.model.kinds import JOB, NAMESPACE, POD, PV, PVC, SERVICE_ACCOUNT
from migrator.model.locations import Location, PvRoot
from migrator.model.objects import (
    Obj,
    Ref,
    annotations_of,
    dig,
    is_terminating,
    labels_of,
    name_of,
    owners_of,
    phase_of,
    uid_of,
)
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.model.well_known import MOVER_PREFIX
from migrator.transfer.job import objects, startup
from migrator.transfer.job.image import mover_image
from migrator.transfer.job.task import STAYS, Task
from migrator.transfer.job.volumes import VolumeAccess, Volumes
from migrator.transfer.job.yielding import yield_to_apps

COPY_PREFIX = f"{MOVER_PREFIX}copy-"
_LOG_LINES = 50_000
_TIDY_SECONDS = 30
_LOOKS_TO_MAKE_ROOM = 6
_GIVE_IT_TIME = "Remove the cause, or give a longer --timeout."
_IN_HAND: set[str] = set()
"""The Jobs that any runner of this process follows, which no other may tidy away."""


class JobLostError(MigrateError):
    """Someone else removed or replaced a Job's pod. Every task can simply be run again."""


class _Looks:
    """Paces what costs more than a poll."""

    def __init__(self) -> None:
        self.number = 0
        self._last = time.monotonic()

    def is_due(self) -> bool:
        if time.monotonic() - self._last < 0.5:
            return False
        self.number, self._last = self.number + 1, time.monotonic()
        return True


def remove_at_once(cluster: Cluster, pod: Obj) -> None:
    """Only for one whose Job is gone, and in which nothing writes."""
    with suppress(ApiError):  # It may be gone already.
        if pod["metadata"].get("finalizers"):
            cluster.patch(Ref.of(pod), {"metadata": {"finalizers": None}}, uid=uid_of(pod))
        cluster.delete(Ref.of(pod), uid_of(pod), at_once=True)


class Runner:
    def __init__(
        self,
        options: Options,
        cluster: Cluster,
        waiter: Waiter,
        namespace_labels: Mapping[str, str],
    ) -> None:
        self._options = options
        self._cluster = cluster
        self._waiter = waiter
        self._namespace = options.install_namespace
        self._namespace_labels = dict(namespace_labels)
        self._volumes = Volumes(cluster)
        self._preparing = threading.Lock()
        self._prepared = False
        self._has_acted = False
        self._yielding: dict[str, threading.Event] = {}

    @retry(retry=retry_if_exception_type(JobLostError), stop=stop_after_attempt(3), reraise=True)
    def run(
        self,
        task: Task,
        *,
        name: str | None = None,
        adopt: bool = False,
        on_log: Callable[[bytes], object] | None = None,
        cancel: threading.Event | None = None,
        make_room: Callable[[], None] = lambda: None,
    ) -> bytes:
        """A `name` is a lock: an earlier Job of that name is adopted, or ends before this starts.

        Returns the pod's log, or else why it has none.
        """
        waiter = replace(self._waiter, cancel=cancel) if cancel else self._waiter
        job, pod = self._begin(task, name, waiter, make_room, adopt=adopt)
        try:
            return self._follow(job, pod, task, waiter, on_log)
        finally:
            self.let_go(name_of(job))

    def start(
        self,
        task: Task,
        name: str | None,
        cancel: threading.Event | None,
        make_room: Callable[[], None],
    ) -> tuple[str, Ref]:
        """For a task that stays until `let_go`. Returns its Job's name, and its running pod."""
        waiter = replace(self._waiter, cancel=cancel) if cancel else self._waiter
        job, pod = self._begin(task, name, waiter, make_room, adopt=False)
        return name_of(job), Ref.of(pod)

    def let_go(self, name: str, *, at_once: bool = False) -> None:
        """`at_once` does not wait for the kubelet, so that the pod's claims are free now."""
        _IN_HAND.discard(name)
        self._yielding.pop(name, threading.Event()).set()
        # With the lock lost or the cluster away this fails, and the next run tidies up.
        with suppress(MigrateError):
            for pod in self._remove(name):
                if at_once:
                    remove_at_once(self._cluster, pod)

    def _begin(
        self,
        task: Task,
        name: str | None,
        waiter: Waiter,
        make_room: Callable[[], None],
        *,
        adopt: bool,
    ) -> tuple[Obj, Obj]:
        self._has_acted = True
        self._prepare_namespace(waiter)
        job = self._adoptable(name, task) if name and adopt else None
        if name and not job:
            self.stop(name, waiter)
        name = name or f"{MOVER_PREFIX}{task.label}-{secrets.token_hex(4)}"
        _IN_HAND.add(name)
        try:
            job = job or self._create(name, task, waiter)
            if any(isinstance(mount.export, PvRoot) for mount in task.mounts):
                leave = partial(self._remove, name)
                self._yielding[name] = yield_to_apps(self._cluster, job, leave)
            return job, self._wait_for_pod(job, task, waiter, make_room)
        except BaseException:
            self.let_go(name)
            raise

    def is_copying(self, name: str) -> bool:
        """Whether a command that has ended left such a Job at work."""
        job = self._cluster.get(self._job(name))
        return job is not None and not is_terminating(job) and _is_running_copy(job)

    def try_pod(self, task: Task) -> None:
        """Raises if admission would refuse the task's pod. Changes nothing."""
        name = f"{MOVER_PREFIX}dry-run"
        pod = objects.job(name, task, {}, self._options, {})["spec"]["template"]
        metadata = pod["metadata"] | {"name": name, "namespace": self._namespace}
        self._cluster.create(
            {"apiVersion": "v1", "kind": POD.name, "metadata": metadata, "spec": pod["spec"]},
            dry_run=True,
        )

    def stop(self, name: str, waiter: Waiter | None = None) -> None:
        """Returns once no pod of that Job can write any more."""
        self._has_acted = True

        def obstacle() -> str | None:
            pods = [pod for pod in self._remove(name) if not _has_ended(pod)]
            if pods:
                node = dig(pods[0], "spec", "nodeName", default="no node")
                return f"pod {name_of(pods[0])} is still on {node}"
            return "it is being deleted" if self._cluster.get(self._job(name)) else None

        (waiter or self._waiter).until(
            f"the earlier {self._job(name)} to end",
            obstacle,
            "Check that node. Do not force the pod away: it could still be writing.",
        )

    def close(self) -> None:
        if self._has_acted:
            self.tidy()

    def tidy(self) -> None:
        """Removes what this and crashed runs left, but for copies that a resume can adopt."""
        with suppress(MigrateError):
            found = self._find(objects.EVERYTHING)
            busy = _IN_HAND | {name_of(obj) for obj in found if _is_running_copy(obj)}
            left = [obj for obj in found if labels_of(obj).get(objects.JOB_LABEL) not in busy]
            self._delete(left)

            def obstacle() -> str | None:
                while left and self._cluster.is_gone(Ref.of(left[-1]), uid_of(left[-1])):
                    left.pop()
                return f"{Ref.of(left[-1])} is still there" if left else None

            waiter = self._waiter.uninterruptible().at_most(_TIDY_SECONDS)
            waiter.until("the mover's Jobs to go", obstacle, "")

    def _prepare_namespace(self, waiter: Waiter) -> None:
        with self._preparing:
            if not self._prepared and not self._cluster.get(NAMESPACE.ref(self._namespace)):
                metadata = {"name": self._namespace, "labels": self._namespace_labels}
                self._cluster.create(
                    {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
                )
                # A Job made before the account exists would sit out the controller's back-off.
                account = SERVICE_ACCOUNT.ref("default", self._namespace)
                waiter.until(
                    str(account),
                    lambda: None if self._cluster.get(account) else "it does not exist yet",
                    "Check the controller manager.",
                )
            self._prepared = True

    def _adoptable(self, name: str, task: Task) -> Obj | None:
        job = self._cluster.get(self._job(name))
        if not job or is_terminating(job) or dig(job, "status", "failed"):
            return None
        image = job["spec"]["template"]["spec"]["containers"][0]["image"]
        same_task = annotations_of(job).get(objects.TASK_ANNOTATION) == task.digest
        return job if same_task and image == mover_image(self._options) else None

    def _create(self, name: str, task: Task, waiter: Waiter) -> Obj:
        claims: dict[Location, str] = {}
        reached: dict[Location, VolumeAccess] = {}
        for export, options in {m.export: m.options for m in task.mounts[::-1]}.items():
            if isinstance(export, PvRoot):
                own = {"name": f"{name}-{secrets.token_hex(3)}", "labels": objects.labels_for(name)}
                reached[export] = self._volumes.reach(export, own, waiter)
                claims[export] = reached[export].claim
                if claims[export] == own["name"]:
                    self._wait_until_bound(PVC.ref(claims[export], self._namespace), waiter)
            elif options:
                claims[export] = self._bind(name, export, list(options), waiter)
        volumes = list(reached.values())
        placement = volumes and self._volumes.placement(self._namespace, volumes, task.beside)
        read_only = {root for root, access in reached.items() if access.may_be_read_only}
        manifest = objects.job(name, task, claims, self._options, placement or {}, read_only)
        job = self._cluster.create(manifest)
        if annotations_of(job).get(objects.TASK_ANNOTATION) != task.digest:
            raise _lost(Ref.of(job), "another command took its name")
        return job

    def _bind(self, job_name: str, export: Folder, options: list[str], waiter: Waiter) -> str:
        name = f"{job_name}-{secrets.token_hex(3)}"
        pv, claim = objects.export_volume(name, job_name, self._namespace, export, options)
        self._cluster.create(pv)
        self._wait_until_bound(Ref.of(self._cluster.create(claim)), waiter)
        return name

    def _wait_until_bound(self, ref: Ref, waiter: Waiter) -> None:
        def obstacle() -> str | None:
            live = self._cluster.get(ref)
            if not live or is_terminating(live):
                raise _lost(ref, "it was deleted")
            if phase_of(live) == "Bound":
                return None
            # Untouched, a claim that lost the race with its PV waits for the next 15 s resync.
            touch = {"nfs-migrator/touched": str(time.time())}
            self._cluster.patch(ref, {"metadata": {"annotations": touch}})
            return "it is not Bound"

        waiter.until(str(ref), obstacle, f"See `kubectl describe {ref.kubectl}`.")

    def _wait_for_pod(
        self, job: Obj, task: Task, waiter: Waiter, make_room: Callable[[], None]
    ) -> Obj:
        pod: Obj = {}
        reason, looks = "it is starting", _Looks()

        def not_started() -> str | None:
            nonlocal pod, reason
            pod = self._only_pod(job, pod)
            if pod and (_has_ended(pod) or "running" in startup.container_state(pod)):
                return None
            if looks.is_due():
                if pod:
                    reason = startup.why_not_running(self._cluster, pod, task.exports)
                elif self._cluster.is_gone(Ref.of(job), uid_of(job)):
                    raise _lost(Ref.of(job), "it was deleted")
                else:
                    reason = startup.why_no_pod(self._cluster, job)
                if startup.lacks_room(reason) and looks.number % _LOOKS_TO_MAKE_ROOM == 0:
                    make_room()
            return reason

        waiter.until(f"{Ref.of(job)} to start", not_started, _GIVE_IT_TIME)
        return pod

    def _follow(
        self,
        job: Obj,
        pod: Obj,
        task: Task,
        waiter: Waiter,
        on_log: Callable[[bytes], object] | None,
    ) -> bytes:
        looks = _Looks()

        def not_ended() -> str | None:
            nonlocal pod
            pod = self._only_pod(job, pod)
            if _has_ended(pod):
                return None
            if on_log and looks.is_due():
                with suppress(MigrateError):
                    on_log(self._cluster.log_bytes(Ref.of(pod), 20, objects.PURPOSE))
            return f"it is at work on {task.exports}"

        if task.walks:
            waiter = replace(waiter, timeout=inf, tell=lambda _message: None)
        waiter.until(f"{Ref.of(job)} to finish", not_ended, _GIVE_IT_TIME)
        return self._log_of(job, pod)

    def _log_of(self, job: Obj, pod: Obj) -> bytes:
        ended = startup.container_state(pod).get("terminated", {})
        if ended.get("reason") not in ("Completed", "Error"):
            status = ended or pod["status"]
            return f"{status.get('reason', 'Failed')}: {status.get('message', '')}".encode()
        try:
            return self._cluster.log_bytes(Ref.of(pod), _LOG_LINES, objects.PURPOSE)
        except MigrateError:
            self._only_pod(job, pod)
            raise

    def _only_pod(self, job: Obj, known: Obj) -> Obj:
        """The Job's pod, or {} before it has one. A second writer voids what the first checked."""
        selector = f"{objects.JOB_LABEL}={name_of(job)}"
        own: Obj = {}
        for pod in self._cluster.items(POD, self._namespace, labels=selector):
            is_ours = any(owner["uid"] == uid_of(job) for owner in owners_of(pod))
            if is_ours and not own and (not known or uid_of(pod) == uid_of(known)):
                own = pod
            elif not _has_ended(pod):
                raise _lost(Ref.of(job), f"a second pod, {name_of(pod)}, appeared")
        if (known and not own) or (own and is_terminating(own)):
            raise _lost(Ref.of(job), "its pod was deleted")
        return own

    def _remove(self, name: str) -> list[Obj]:
        """Asks for the deletion of a Job and its parts; returns the pods that it had."""
        found = self._find(f"{objects.JOB_LABEL}={name}")
        self._delete(found)
        return [obj for obj in found if obj["kind"] == POD.name]

    def _find(self, labels: str) -> list[Obj]:
        kinds = (JOB, POD, PVC)
        found = [o for k in kinds for o in self._cluster.items(k, self._namespace, labels=labels)]
        return found + [
            pv
            for pv in self._cluster.items(PV, labels=labels)
            if dig(pv, "spec", "claimRef", "namespace") == self._namespace
        ]

    def _delete(self, found: list[Obj]) -> None:
        for obj in found:
            if not is_terminating(obj):
                self._cluster.delete(Ref.of(obj), uid_of(obj))

    def _job(self, name: str) -> Ref:
        return JOB.ref(name, self._namespace)


def _has_ended(pod: Obj) -> bool:
    return "terminated" in startup.container_state(pod) or phase_of(pod) in ("Succeeded", "Failed")


def _is_running_copy(obj: Obj) -> bool:
    ended = dig(obj, "status", "succeeded") or dig(obj, "status", "failed")
    is_a_copy = obj["kind"] == JOB.name and name_of(obj).startswith(COPY_PREFIX)
    return is_a_copy and not ended and annotations_of(obj).get(objects.TASK_ANNOTATION) != STAYS


def _lost(ref: Ref, cause: str) -> JobLostError:
    return JobLostError(
        f"{ref} could not do its work: {cause}.",
        "Find out what removes or evicts the mover's pods, then run the command again.",
    )
