"""Tests a class with test claims and pods. The sweep removes them, however this ends."""

import re
import secrets
import time
from collections.abc import Callable, Iterator
from math import inf

from migrator.cluster.errors import ApiError
from migrator.cluster.scheduling import refuse_if_unplaceable
from migrator.diagnosis.checks.images import pull_failure
from migrator.diagnosis.checks.selflink import SELFLINK_ERROR
from migrator.diagnosis.observed import Observed, container_statuses
from migrator.migration.storage.provisioning import (
    make_test_claim,
    wait_until_provisioned,
)
from migrator.migration.storage.removal import remove, wait_until_gone
from migrator.model import kinds
from migrator.model.errors import InterruptError, MigrateError
from migrator.model.folders import Folder
from migrator.model.objects import Obj, Ref, dig, name_of, phase_of, uid_of
from migrator.model.storage import reclaim_policy_of
from migrator.model.units import format_duration
from migrator.operations.verify import objects
from migrator.operations.verify.bench import Bench
from migrator.operations.verify.results import Check, failed, passed, skipped
from migrator.planning.exports import deletion_of_class, export_of_class
from migrator.workloads.pods import is_finished, trouble_of

_AT_ONCE = 3
_READ_LOGS_EVERY = 2.0
_DOCTOR = "Run `migrate doctor`."


class Trial:
    def __init__(self, bench: Bench, storage_class: Obj) -> None:
        self._bench = bench
        self._cluster = bench.cluster
        self._class = storage_class
        self._name = objects.PREFIX + secrets.token_hex(4)
        self._namespace = bench.options.install_namespace
        self._used_class = name_of(storage_class)
        self._volumes: dict[Ref, Obj] = {}
        self._first, *self._others = (
            kinds.PVC.ref(f"{self._name}-{index}", self._namespace) for index in range(_AT_ONCE + 1)
        )
        observed = Observed(bench.view, is_dump=False)
        hosts = observed.hosts.get(storage_class["provisioner"], [])
        self._provisioner_pods = [pod for host in hosts for pod in observed.pods_of(host)]
        self._logs_read = -inf

    def run(self) -> Iterator[Check]:
        subject = Ref.of(self._class)
        stages: dict[str, Callable[[], str]] = {
            "one claim": self._one_claim,
            "several at once": self._several,
            "write": self._write,
            "read": self._read,
            "reclaim": self._reclaim,
        }
        broken = False
        for name, stage in stages.items():
            if broken:
                yield skipped(name, subject, "not tried")
                continue
            if self._bench.waiter.cancel.is_set():
                raise InterruptError()
            self._bench.reporter.step(subject.name, f"Testing: {name}")
            try:
                yield passed(name, subject, stage())
            except InterruptError:
                raise
            except MigrateError as error:
                broken = True
                yield failed(name, subject, error.message, error.fix)

    def _one_claim(self) -> str:
        why = objects.why_a_twin(self._bench.view, self._class)
        if why:
            self._used_class = name_of(
                self._cluster.create(objects.twin_of(self._class, self._name))
            )
        took = self._provision([self._first])
        return f"bound in {took}" + (f", through a copy of the class: {why}" if why else "")

    def _several(self) -> str:
        return f"{_AT_ONCE} bound in {self._provision(self._others)}, each to its own volume"

    def _provision(self, claims: list[Ref]) -> str:
        began = time.monotonic()
        shared = export_of_class(self._bench.view, self._class)
        for claim in claims:
            make_test_claim(
                self._cluster, claim, objects.LABELS, self._used_class, is_shared=bool(shared)
            )
        consumer = None
        if self._class.get("volumeBindingMode") == "WaitForFirstConsumer":
            consumer = self._start_pod(claims, None)
        for claim in claims:
            self._volumes[claim] = pv = self._wait_for_volume(claim, consumer)
            if why := objects.why_not_its_own(self._bench.view, pv):
                raise MigrateError(
                    f"{why}. Nothing was written there, and nothing there is deleted.",
                    "Check the class's parameters: each volume needs a folder of its own.",
                )
        took = format_duration(time.monotonic() - began)
        if consumer:
            remove(self._cluster, self._bench.waiter, Ref.of(consumer), uid_of(consumer))
        return took

    def _wait_for_volume(self, claim: Ref, consumer: Obj | None) -> Obj:
        def why_pending(live: Obj) -> str:
            self._refuse_selflink(claim)
            warning = self._cluster.last_warning(live)
            return warning or (consumer and self._cluster.last_warning(consumer)) or "it is Pending"

        what = f"{self._class['provisioner']} to provision a test claim"
        return wait_until_provisioned(
            self._require, self._bench.waiter, claim, what, _DOCTOR, why_pending
        )

    def _refuse_selflink(self, claim: Ref) -> None:
        """That failure raises no event, and no wait would cure it."""
        if time.monotonic() - self._logs_read < _READ_LOGS_EVERY:
            return
        self._logs_read = time.monotonic()
        for pod in self._provisioner_pods:
            try:
                log = self._cluster.logs(
                    Ref.of(pod), container=pod["spec"]["containers"][0]["name"]
                )
            except ApiError:
                continue
            if found := re.search(f"{claim.name}.*({SELFLINK_ERROR})", log):
                raise MigrateError(f"{Ref.of(pod)} cannot provision: {found[1]}.", _DOCTOR)

    def _write(self) -> str:
        self._run_pod(f"echo {self._name} | dd of=/data/test conv=fsync", "write")
        if not (folder := self._folder(self._first)):
            return "a pod wrote a file"
        if not self._holds_data(folder):
            raise MigrateError(
                f"A pod wrote to {folder}, but {self._bench.mover.describe(folder.server)} shows "
                "no file there.",
                "If the export's path is not its path on the server's disk, pass --path-map.",
            )
        return "a pod wrote a file, and the server shows it"

    def _read(self) -> str:
        self._run_pod(f"grep -x {self._name} /data/test", "read back")
        return "a re-created pod read it back"

    def _start_pod(self, claims: list[Ref], script: str | None) -> Obj:
        ref, names = kinds.POD.ref(self._name, self._namespace), [claim.name for claim in claims]

        def create(*, as_root: bool) -> Obj:
            options = self._bench.options
            return self._cluster.create(
                objects.pod_manifest(ref, names, script, options, as_root=as_root)
            )

        try:
            return create(as_root=True)
        except ApiError:
            # Admission, such as Pod Security at `restricted`, may refuse root.
            return create(as_root=False)

    def _run_pod(self, script: str, verb: str) -> None:
        ref = Ref.of(self._start_pod([self._first], script))

        def obstacle() -> str | None:
            pod = self._require(ref)
            if status := pull_failure(pod):
                raise MigrateError(
                    f"The node cannot pull the test pod's image {status['image']}.",
                    "Give --registry, --image mover=REF or --image-pull-secret.",
                )
            if is_finished(pod):
                return None
            refuse_if_unplaceable(self._cluster, pod)
            return self._cluster.last_warning(pod) or f"it {trouble_of(pod)}"

        fix = "Check that the nodes can mount the volume."
        self._bench.waiter.until(f"a test pod to {verb} a file", obstacle, fix)
        pod = self._require(ref)
        if phase_of(pod) != "Succeeded":
            status = next(iter(container_statuses(pod)), None)
            said = dig(status, "state", "terminated", "message") or dig(pod, "status", "message")
            raise MigrateError(
                f"A pod could not {verb} a file: {' '.join((said or 'it failed').split())}.",
                "Check that the export is writable and has room, and the mode of new folders.",
            )
        remove(self._cluster, self._bench.waiter, ref, uid_of(pod))

    def _reclaim(self) -> str:
        pv, folder = self._volumes[self._first], self._folder(self._first)
        ref, policy = Ref.of(pv), self._class.get("reclaimPolicy") or "Delete"
        if reclaim_policy_of(pv) != policy:
            raise MigrateError(
                f"The class says {policy}, but its PV was made {reclaim_policy_of(pv)}.",
                "Upgrade the provisioner: it ignores reclaimPolicy.",
            )
        if folder:
            note = {"metadata": {"annotations": {objects.SIBLING_ANNOTATION: folder.path}}}
            self._cluster.patch(Ref.of(self._volumes[self._others[0]]), note)
        remove(self._cluster, self._bench.waiter, self._first, pv["spec"]["claimRef"]["uid"])
        if policy == "Delete":
            wait_until_gone(self._cluster, self._bench.waiter, ref, uid_of(pv))
            happened = "the PV was deleted"
        else:
            self._bench.waiter.until(
                f"{ref} to be Released",
                lambda: None if phase_of(self._require(ref)) == "Released" else "it is Bound",
                "Check the controller manager.",
            )
            happened = "the PV was retained"
        if not folder:
            return f"{happened}; what is behind it was not looked at"
        expected = deletion_of_class(self._bench.view, self._class)
        fate = self._check_folder(folder, expected if policy == "Delete" else "retain")
        return f"{happened}, {fate}"

    def _check_folder(self, folder: Folder, expected: str | None) -> str:
        archive = objects.archive_of(folder)
        facts = self._bench.mover.inspect([folder, archive])
        if unknown := next((seen for seen in facts.values() if seen.exists is None), None):
            raise MigrateError(f"Cannot see what became of {folder}: {unknown.problem}", _DOCTOR)
        actual = "delete"
        if facts[folder].exists or facts[archive].exists:
            actual = "retain" if facts[folder].exists else "archive"
        words = {"delete": "removed", "archive": "archived", "retain": "kept"}
        if expected and actual != expected:
            raise MigrateError(
                f"The class says that a folder is {words[expected]}, but it was {words[actual]}.",
                "Check the provisioner's version, and that it mounts the export that it names.",
            )
        return f"and its folder {words[actual]}"

    def _folder(self, claim: Ref) -> Folder | None:
        return objects.folder_on_export(self._bench.view, self._volumes[claim])

    def _holds_data(self, folder: Folder) -> bool:
        facts = self._bench.mover.inspect([folder])[folder]
        if facts.exists is None:
            raise MigrateError(f"Cannot look at {folder}: {facts.problem}", "Try --sudo.")
        return facts.exists and not facts.empty

    def _require(self, ref: Ref) -> Obj:
        if found := self._cluster.get(ref):
            return found
        raise MigrateError(f"{ref} was deleted in mid-test.", "Run one `migrate verify` at a time.")
