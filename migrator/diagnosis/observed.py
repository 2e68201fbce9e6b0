"""All that `doctor` has seen of a cluster, and what it could not see."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

from migrator.diagnosis.leftovers import RunFolders
from migrator.model import kinds
from migrator.model.doubts import DATA_UNCHECKED
from migrator.model.findings import Code
from migrator.model.folders import Folder
from migrator.model.objects import (
    Kind,
    Obj,
    Ref,
    annotations_of,
    condition_of,
    controller_of,
    dig,
    is_terminating,
    key_of,
    name_of,
    namespace_of,
    owner_ref,
    phase_of,
)
from migrator.model.storage import NFS_CSI_DRIVER, class_of
from migrator.model.units import count, listed
from migrator.model.well_known import is_scratch
from migrator.planning.view import View
from migrator.provisioners.legacy import Instance
from migrator.workloads.pods import is_finished, pod_spec_of

_RBAC = "rbac.authorization.k8s.io"
ROLE, ROLE_BINDING = Kind(_RBAC, "Role"), Kind(_RBAC, "RoleBinding")
CLUSTER_ROLE, CLUSTER_ROLE_BINDING = Kind(_RBAC, "ClusterRole"), Kind(_RBAC, "ClusterRoleBinding")
RBAC_KINDS = (CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING)

ASKED_OF = "volume.beta.kubernetes.io/storage-provisioner"
"""On a claim, once Kubernetes has asked a provisioner to serve it."""

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_LONGEST_QUOTE = 240
_LONGEST_CHAIN = 10
# As long as the kubelet takes to forget a back-off.
_RECOVERED_AFTER = timedelta(minutes=10)


@dataclass
class Disk:
    """What the NFS servers showed. A folder that is in none of these is unknown."""

    real_paths: dict[Folder, str] = field(default_factory=dict)
    missing: set[Folder] = field(default_factory=set)
    children: list[Folder] = field(default_factory=list)
    sizes: dict[Folder, int | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Gap:
    """Something that could not be looked at."""

    subject: str
    reason: str
    fix: str
    code: Code = DATA_UNCHECKED
    """The one that accepts it, where it forbids something."""


@dataclass
class Observed:
    view: View
    is_dump: bool
    logs: dict[Ref, str] = field(default_factory=dict)
    disk: Disk = field(default_factory=Disk)
    gaps: list[Gap] = field(default_factory=list)
    lock_holder: str | None = None
    open_cutovers: list[tuple[str, str]] = field(default_factory=list)
    """Each one's plan and app."""
    records_unread: str | None = None
    """Why the records of runs could not be read."""
    runs: RunFolders = field(default_factory=RunFolders)

    def all(self, kind: Kind) -> list[Obj]:
        return self.view.snapshot.all(kind)

    def knows(self, kind: Kind) -> bool:
        """Whether an object of this kind that was not seen does not exist."""
        return bool(self.all(kind)) if self.is_dump else kind not in self.view.snapshot.unreadable

    @cached_property
    def classes(self) -> list[Obj]:
        return [found for found in self.all(kinds.STORAGE_CLASS) if not is_scratch(found)]

    @cached_property
    def claims(self) -> list[Obj]:
        return [claim for claim in self.all(kinds.PVC) if not is_scratch(claim)]

    @cached_property
    def pending(self) -> list[Obj]:
        return [
            claim
            for claim in self.claims
            if (phase_of(claim) == "Pending" or not dig(claim, "spec", "volumeName"))
            and not is_terminating(claim)
        ]

    def awaits_a_pod(self, claim: Obj) -> bool:
        """Pending by design: its class binds when a pod is scheduled."""
        mode = dig(self.view.storage_class(class_of(claim)), "volumeBindingMode")
        return mode == "WaitForFirstConsumer" and _SELECTED_NODE not in annotations_of(claim)

    def provisioner_for(self, claim: Obj) -> str:
        return str(dig(self.view.storage_class(class_of(claim)), "provisioner", default=""))

    def waiting_for(self, provisioner: str) -> list[Obj]:
        return [
            claim
            for claim in self.pending
            if self.provisioner_for(claim) == provisioner
            and not dig(claim, "spec", "volumeName")
            and not self.awaits_a_pod(claim)
        ]

    def is_nfs(self, provisioner: str) -> bool:
        return provisioner == NFS_CSI_DRIVER or bool(self.view.provisioners.lineage_of(provisioner))

    def instances_of(self, provisioner: str) -> list[Instance]:
        """One that takes its name from a Secret may be that of any class of the family."""
        family = self.view.provisioners
        return family.serving(provisioner) or (
            family.unnamed if family.lineage_of(provisioner) else []
        )

    @cached_property
    def hosts(self) -> dict[str, list[Obj]]:
        """For each class's provisioner, the outermost objects that seem to run it."""
        found: dict[str, dict[Ref, Obj]] = {}
        for name in {storage_class["provisioner"] for storage_class in self.classes}:
            hosts = [instance.obj for instance in self.instances_of(name)]
            hosts = hosts or [top for top, words in self._words if name in words]
            found[name] = {Ref.of(host): host for host in hosts}
        return {name: list(found[name].values()) for name in sorted(found)}

    @cached_property
    def _words(self) -> list[tuple[Obj, set[str]]]:
        """A provisioner is told its name by an argument or a variable, if at all."""
        found = []
        for obj in (*self.all(kinds.DEPLOYMENT), *self.all(kinds.STATEFUL_SET), *self._pods):
            containers = pod_spec_of(obj).get("containers") or []
            if any("provision" in f"{name_of(obj)} {one.get('image')}" for one in containers):
                words = {word for one in containers for word in _settings_of(one)}
                found.append((self.outermost(obj), words))
        return found

    @cached_property
    def _pods(self) -> list[Obj]:
        return [pod for pod in self.all(kinds.POD) if not is_finished(pod) and not is_scratch(pod)]

    @cached_property
    def _pods_by_host(self) -> dict[Ref, list[Obj]]:
        grouped: dict[Ref, list[Obj]] = {}
        for pod in self._pods:
            grouped.setdefault(Ref.of(self.outermost(pod)), []).append(pod)
        return grouped

    def pods_of(self, host: Obj) -> list[Obj]:
        return self._pods_by_host.get(Ref.of(host), [])

    def outermost(self, obj: Obj) -> Obj:
        snapshot = self.view.snapshot
        for _ in range(_LONGEST_CHAIN):
            owner = controller_of(obj)
            parent = snapshot.get(owner_ref(obj, owner)) if owner else None
            if owner and not parent and owner["kind"] == kinds.REPLICA_SET.name:
                # Dumps often leave ReplicaSets out.
                name = owner["name"].rpartition("-")[0]
                parent = snapshot.get(kinds.DEPLOYMENT.ref(name, namespace_of(obj)))
            if parent is None:
                break
            obj = parent
        return obj

    def crashing_containers(self, pod: Obj) -> list[Obj]:
        statuses = [] if is_finished(pod) else container_statuses(pod)
        return [status for status in statuses if _is_crashing(status, self._seen_at)]

    @cached_property
    def _seen_at(self) -> datetime:
        """A dump is dated by its nodes, which report every five minutes."""
        nodes = self.all(kinds.NODE) if self.is_dump else []
        beats = (_moment(condition_of(node, "Ready").get("lastHeartbeatTime")) for node in nodes)
        return max(filter(None, beats), default=datetime.now(UTC))

    def suspects(self, claim: Obj) -> set[str]:
        """The objects on which an error would explain why the claim is Pending."""
        hosts = self.hosts.get(self.provisioner_for(claim), [])
        refs = (Ref.of(claim), kinds.STORAGE_CLASS.ref(class_of(claim)), *map(Ref.of, hosts))
        return set(map(str, refs))

    def logged(self, pods: list[Obj], pattern: str) -> str | None:
        """The newest line that matches in the log of one of the pods."""
        for pod in pods:
            for line in reversed(self.logs.get(Ref.of(pod), "").splitlines()):
                if match := re.search(pattern, line):
                    start = max(0, match.end() - _LONGEST_QUOTE)
                    return ("..." if start else "") + line[start : match.end()].strip()
        return None

    @cached_property
    def _events(self) -> dict[tuple[str, str, str], list[Obj]]:
        grouped: dict[tuple[str, str, str], list[Obj]] = {}
        for event in sorted(self.all(kinds.EVENT), key=lambda e: str(e.get("lastTimestamp") or "")):
            kind, namespace, name = (
                str(dig(event, "involvedObject", key, default=""))
                for key in ("kind", "namespace", "name")
            )
            grouped.setdefault((kind, namespace, name), []).append(event)
        return grouped

    def last_event(self, obj: Obj, reason: str | None = None) -> str | None:
        """The newest one of that reason, or else the newest warning."""
        for event in reversed(self._events.get((obj["kind"], namespace_of(obj), name_of(obj)), [])):
            if event.get("reason") == reason if reason else event.get("type") == "Warning":
                message = " ".join(str(event.get("message", "")).split())
                return f"event {event.get('reason')}: {message[-_LONGEST_QUOTE:]}"
        return None


def _settings_of(container: Obj) -> Iterator[str]:
    for word in (*(container.get("command") or []), *(container.get("args") or [])):
        yield str(word).rpartition("=")[2]
    for variable in container.get("env") or []:
        yield str(variable.get("value"))


def container_statuses(pod: Obj) -> list[Obj]:
    keys = ("initContainerStatuses", "containerStatuses")
    return [status for key in keys for status in dig(pod, "status", key, default=[])]


def _is_crashing(status: Obj, now: datetime) -> bool:
    if ended := dig(status, "state", "terminated"):
        return bool(dig(ended, "exitCode"))
    if not dig(status, "lastState", "terminated", "exitCode"):
        return False
    # With no probe, a container is Ready from each start until the next crash.
    started = _moment(dig(status, "state", "running", "startedAt"))
    return now - started < _RECOVERED_AFTER if started else not status.get("ready")


def _moment(timestamp: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(timestamp)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def pending_phrase(claims: list[Obj]) -> str:
    if not claims:
        return "No claim is waiting now, but the next new one will stay Pending."
    verb = "are" if claims[1:] else "is"
    return f"{count(len(claims), 'claim')} {verb} Pending: {listed(list(map(key_of, claims)), 3)}."
