"""`doctor --server`: all that still needs one NFS server."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from migrator.diagnosis.leftovers import Leftover, is_over, unplaced_pvs
from migrator.diagnosis.observed import Gap, Observed
from migrator.model import kinds
from migrator.model.doubts import (
    CLIENT,
    NAMED,
    OBJECTS_UNCHECKED,
    UNCHECKED,
    VOLUME_UNPLACED,
)
from migrator.model.drivers import TRIDENT_BACKENDS, nfs_folder_of
from migrator.model.findings import Code, Finding, by_severity, errors, waive
from migrator.model.folders import server_key
from migrator.model.objects import Kind, Obj, Ref, annotations_of, dig, labels_of, name_of, phase_of
from migrator.model.servers import Client
from migrator.model.storage import NFS_CSI_DRIVER, claim_key_of, folder_of, provisioner_of
from migrator.model.units import format_bytes
from migrator.model.well_known import PLAN_LABEL, USED_BY_ANNOTATION, is_scratch
from migrator.workloads.consumers import is_old_revision
from migrator.workloads.pods import is_finished, volumes_in
from migrator.workloads.recipes import is_finished_job

VOLUME = Code("server-volume", "error", "A PV is on the server.")
INLINE = Code("server-inline", "error", "A pod or a pod template mounts the server by itself.")
CLASS = Code("server-class", "error", "A class makes its volumes on the server.")
PROVISIONER = Code("server-provisioner", "error", "A provisioner mounts the server.")
DATA = Code("server-data", "error", "Data exists only on the server.")
ROLLBACK = Code(
    "server-rollback", "error", "A run that is not finalized needs a folder on the server."
)
PAST_CLIENT = Code("server-past-client", "warning", "An NFSv3 client never unmounted the server.")
OLD_REVISION = Code(
    "server-old-revision", "warning", "An earlier revision of a Deployment mounts the server."
)

_WORD = re.compile(r"\[[0-9a-f:.]+\]|[\w.-]+")
_NOT_A_SOURCE = ("name", "claimRef", "nodeAffinity", "storageClassName")
_NAMES_OF_OBJECTS = (
    "persistentVolumeClaim",
    "configMap",
    "secret",
    "projected",
    "ephemeral",
    "hostPath",
    "local",
)
_NOT_A_USE = ("status", "managedFields", "kubectl.kubernetes.io/last-applied-configuration")
_IN_A_DUMP = {
    kinds.PV: "pv",
    kinds.PVC: "pvc",
    kinds.STORAGE_CLASS: "sc",
    kinds.POD: "pods",
    kinds.DEPLOYMENT: "deploy",
    kinds.STATEFUL_SET: "sts",
    kinds.DAEMON_SET: "ds",
    kinds.JOB: "jobs",
    kinds.CRON_JOB: "cronjobs",
}


@dataclass
class ServerSight:
    """What was seen beside the cluster's objects."""

    names: list[str]
    """The first is the one that was asked about."""
    leftovers: list[Leftover] = field(default_factory=list)
    clients: list[Client] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


class Verdict(BaseModel):
    server: str
    other_names: list[str]
    is_needed: bool
    findings: list[Finding]

    @property
    def gaps(self) -> list[Finding]:
        """What could not be checked, accepted or not."""
        codes = {code.name for code in UNCHECKED}
        return [finding for finding in self.findings if finding.code in codes]


def judge_server(observed: Observed, sight: ServerSight, accepted: Collection[str]) -> Verdict:
    judge = _Judge(observed, sight)
    parts = (
        judge.volumes,
        judge.inline,
        judge.classes,
        judge.provisioners,
        judge.data,
        judge.clients,
        judge.gaps,
    )
    found = [finding for part in parts for finding in part()]
    found += judge.other_objects({finding.object for finding in found})
    findings = by_severity(waive(found, accepted))
    return Verdict(
        server=sight.names[0],
        other_names=sight.names[1:],
        is_needed=bool(errors(findings)),
        findings=findings,
    )


class _Judge:
    def __init__(self, observed: Observed, sight: ServerSight) -> None:
        self._observed, self._view, self._sight = observed, observed.view, sight
        self._names = set(map(server_key, sight.names))
        command = f"migrate plan --from-server {sight.names[0]} --nfs-server NEW --nfs-path PATH"
        self._move = f"Move it: `{command}`."

    def _is_in(self, source: Any) -> bool:
        """Any driver's: it may hold the server in a field of its own, or inside a URL."""
        if isinstance(source, dict):
            if folder := nfs_folder_of(source):
                return server_key(folder.server) in self._names
            skipped = (*_NOT_A_SOURCE, *_NAMES_OF_OBJECTS)
            return any(self._is_in(value) for key, value in source.items() if key not in skipped)
        if isinstance(source, list):
            return any(map(self._is_in, source))
        return self._is_named_in(source)

    def _where_named(self, value: Any) -> str | None:
        """The path of a field that holds one of the server's names."""
        if not isinstance(value, dict | list):
            return "" if self._is_named_in(value) else None
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _NOT_A_USE and (rest := self._where_named(part)) is not None:
                return f".{key}{rest}"
        return None

    def _is_named_in(self, source: Any) -> bool:
        text = source.lower() if isinstance(source, str) else ""
        return not self._names.isdisjoint(map(server_key, (text, *_WORD.findall(text))))

    def _is_there(self, pv: Obj) -> bool:
        sure = (server for server, is_sure in self._view.servers_of(pv).items() if is_sure)
        return self._is_in(pv["spec"]) or not self._names.isdisjoint(map(server_key, sure))

    def volumes(self) -> Iterator[Finding]:
        for pv in self._observed.all(kinds.PV):
            is_a_mount = claim_key_of(pv) in self._view.provisioners.root_claims or is_scratch(pv)
            if is_a_mount or not self._is_there(pv):
                continue
            folder, name = folder_of(pv["spec"]), name_of(pv)
            is_bound = self._view.claim_bound_to(pv) or phase_of(pv) == "Bound"
            message = (
                f"The PVC {claim_key_of(pv)} uses it."
                if is_bound
                else f"It is {phase_of(pv) or 'unbound'}, and its data is there."
            )
            if plan_id := labels_of(pv).get(PLAN_LABEL):
                fix = f"The plan {plan_id} is not finalized: `migrate status` says how to go on."
            elif not is_bound:
                fix = (
                    f"To keep the data, run `migrate restore {name} --as NS/CLAIM` and move that "
                    f"claim. Otherwise run `kubectl delete pv {name}`."
                )
            else:
                fix = self._move if folder else _move_to_a_class(f"--claim {claim_key_of(pv)}")
            if user := annotations_of(pv).get(USED_BY_ANNOTATION):
                message = f"It stands for {user}, which uses its folder."
                fix = "Run this in that cluster. Delete this PV only once that PVC has left."
            origin = provisioner_of(pv) or dig(pv, "spec", "csi", "driver") or "hand-written"
            yield VOLUME.at(
                Ref.of(pv), message, fix, f"{folder or 'its source names the server'}; {origin}"
            )

    def inline(self) -> Iterator[Finding]:
        provisioners = set(self._view.provisioners.refs)
        current: dict[Ref, Obj] = {}
        earlier: dict[Ref, Obj] = {}
        for obj in self._view.snapshot:
            has_ended = is_finished(obj) or is_finished_job(obj) or is_scratch(obj)
            volume = next(filter(self._is_in, volumes_in(obj)), None)
            if volume and not has_ended and Ref.of(obj) not in provisioners:
                found = earlier if is_old_revision(obj) else current
                found.setdefault(Ref.of(self._observed.outermost(obj)), volume)
        for ref, volume in current.items():
            fix = (
                self._move if "nfs" in volume else "Copy the data, and edit the workload yourself."
            )
            evidence = str(folder_of(volume) or "") or None
            yield INLINE.at(
                ref, f"Its volume {volume.get('name')} is on the server.", fix, evidence
            )
        for ref in sorted(earlier.keys() - current.keys()):
            yield OLD_REVISION.at(
                ref, "`kubectl rollout undo` would mount the server again.", "Roll forward instead."
            )

    def classes(self) -> Iterator[Finding]:
        for storage_class in self._observed.classes:
            exports = self._view.provisioners.exports_of(storage_class["provisioner"])
            there = [export for export in exports if server_key(export.server) in self._names]
            if there or self._is_in(storage_class.get("parameters")):
                ref = Ref.of(storage_class)
                is_plain = there or storage_class["provisioner"] == NFS_CSI_DRIVER
                move = self._move if is_plain else _move_to_a_class(f"--source-class {ref.name}")
                yield CLASS.at(
                    ref,
                    "Its new volumes would be on the server.",
                    f"{move} If nothing names it any more, run `kubectl delete {ref.kubectl}`.",
                    f"provisioner {storage_class['provisioner']}",
                )

    def provisioners(self) -> Iterator[Finding]:
        for instance in self._view.provisioners.instances:
            if (
                instance.export
                and server_key(instance.export.server) in self._names
                and not is_finished(instance.obj)
            ):
                ref = Ref.of(instance.obj)
                managers = self._view.holds.managers.describe(instance.obj)
                how = (
                    f"remove it from {managers[0]}"
                    if managers
                    else f"run `kubectl delete {ref.kubectl}`"
                )
                fix = f"Once its classes and PVs have moved, {how}."
                if instance.lineage == "legacy" and not managers:
                    fix = (
                        "`migrate finalize` deletes it, once its classes and PVs have moved. "
                        f"If it serves none, {how}."
                    )
                yield PROVISIONER.at(ref, f"It mounts {instance.export}.", fix)

    def other_objects(self, listed_already: set[str]) -> Iterator[Finding]:
        mounts = self._view.provisioners.root_claims
        for obj in self._view.snapshot:
            if is_over(obj) or claim_key_of(obj) in mounts or not (where := self._where_named(obj)):
                continue
            if (ref := str(Ref.of(self._observed.outermost(obj)))) not in listed_already:
                listed_already.add(ref)
                fix = f"Change or delete it. If it needs no NFS there, add --accept {NAMED.name}."
                if Kind.of(obj) in TRIDENT_BACKENDS:
                    selection = f"--from-server {self._sight.names[0]}"
                    fix = f"{_move_to_a_class(selection, 'Move its volumes')} Then delete it."
                yield NAMED.at(ref, "It names the server.", fix, f"{Ref.of(obj)} has it in {where}")

    def data(self) -> Iterator[Finding]:
        for left in self._sight.leftovers:
            folder, size = shlex.quote(str(left.folder)), f"size {format_bytes(left.bytes)}"
            if left.needed_by:
                fix = f"Finalize the plan {left.needed_by}: `migrate status` says how to go on."
                yield ROLLBACK.at(left.folder, f"It is {left.why}.", fix)
            elif left.kind == "files":
                yield DATA.at(left.folder, f"It holds {left.why}.", "Copy or remove them by hand.")
            elif left.is_unique is None:
                gap = Gap(str(left.folder), f"it is {left.why}", "It may hold unique data.")
                yield _unchecked(gap)
            elif left.is_unique and not left.is_accepted:
                flags = "".join(f" --accept {code}" for code in left.to_accept)
                fix = (
                    f"To keep it, run `migrate restore {folder} --as NS/CLAIM` and move that "
                    f"claim. Otherwise run `migrate prune --delete {folder}{flags}`."
                )
                yield DATA.at(left.folder, f"It is {left.why}.", fix, size)

    def clients(self) -> Iterator[Finding]:
        nodes = {
            entry["address"]: name_of(node)
            for node in self._observed.all(kinds.NODE)
            for entry in dig(node, "status", "addresses", default=[])
        }
        for client in self._sight.clients:
            node = nodes.get(client.address)
            who = f"The node {node}" if node else "A host that is no node of this cluster"
            fix = "Find out whose it is, and unmount it there."
            if node:
                fix = (
                    "If no pod there uses the server, look for a mount of the node's own: "
                    "`findmnt -t nfs,nfs4`."
                )
            code, verb = (CLIENT, "has") if client.is_live else (PAST_CLIENT, "may have")
            yield code.at(
                f"client {client.address}",
                f"{who} {verb} the server mounted.",
                fix,
                client.evidence,
            )

    def gaps(self) -> Iterator[Finding]:
        observed = self._observed
        unseen = [word for kind, word in _IN_A_DUMP.items() if not observed.knows(kind)]
        if observed.is_dump and unseen:
            fix = (
                f"If the cluster has any, add `kubectl get {','.join(unseen)} -A -o json` with "
                "another -f."
            )
            yield _unchecked(Gap(", ".join(unseen), "the dump has none", fix, OBJECTS_UNCHECKED))
        for kind, why in observed.view.snapshot.unreadable.items():
            fix = "Use a login that may list it."
            yield _unchecked(Gap(str(kind), why.reason, fix, OBJECTS_UNCHECKED))
        for pv in (pv for pv in unplaced_pvs(self._view) if not self._is_there(pv)):
            if any(self._view.servers_of(pv).values()):
                continue
            driver = dig(pv, "spec", "csi", "driver") or "its flexVolume driver"
            reason = f"it may be NFS, and holds no address; PVC {claim_key_of(pv) or 'none'}"
            fix = f"Ask {driver} where it is."
            if self._view.claim_bound_to(pv):
                fix += " " + _move_to_a_class(
                    f"--claim {claim_key_of(pv)}", "If it is there, move it"
                )
            yield _unchecked(Gap(str(Ref.of(pv)), reason, fix, VOLUME_UNPLACED))
        yield from map(_unchecked, self._sight.gaps)


def _move_to_a_class(selection: str, lead: str = "Move it") -> str:
    return f"{lead}: `migrate plan {selection} --to class --dest-class CLASS`."


def _unchecked(gap: Gap) -> Finding:
    fix = f"{gap.fix} Once you are sure, add --accept {gap.code.name}.".lstrip()
    return gap.code.at(gap.subject, "Unknown.", fix, gap.reason)
