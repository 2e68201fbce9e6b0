"""A new volume of an existing class is large enough, and lies where its pods can run."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from migrator.migration.context import AppMove
from migrator.migration.live import drift
from migrator.migration.storage.creating import create_within_the_quota
from migrator.migration.storage.removal import remove
from migrator.model import kinds
from migrator.model.errors import BlockedError
from migrator.model.findings import errors
from migrator.model.nodes import can_mount, can_run, pinned_to, provisions_on
from migrator.model.objects import Obj, Ref, dig, name_of, uid_of
from migrator.model.plan import Volume
from migrator.model.storage import request_of
from migrator.model.units import format_bytes, listed, parse_quantity
from migrator.model.well_known import SCRATCH_LABEL
from migrator.planning.assessment import Assessment
from migrator.planning.grouping import connected_groups
from migrator.provisioners.any_class import one_node_findings
from migrator.routes import Does
from migrator.transfer.job.image import mover_image
from migrator.transfer.job.objects import PURPOSE
from migrator.workloads.pods import claim_names_in, claim_prefixes_in, is_finished

_GIB = 1 << 30
_HEADROOM = 1.25
_BYTES_AN_INODE = 16384  # What mkfs.ext4 provides.
_NOBODY = 65534


def size_for(move: AppMove, volume: Volume, requested: str) -> str:
    """NFS never held a claim to its request. The PV grows; the claim keeps what it asks for."""
    if volume.sizes:
        return requested
    if (
        volume.last_pass == "copy-all"
    ):  # It cannot be measured, and may be as full as its PV allows.
        return max(requested, volume.capacity or requested, key=parse_quantity)
    size, files = (
        move.measured.sizes.get(volume.pv) or 0,
        move.measured.file_counts.get(volume.pv) or 0,
    )
    needed = _HEADROOM * max(size, files * _BYTES_AN_INODE)
    return requested if needed <= parse_quantity(requested) else f"{math.ceil(needed / _GIB)}Gi"


def report_size(move: AppMove, volume: Volume, claim: Obj) -> None:
    size, requested = move.measured.sizes.get(volume.pv), request_of(claim)
    if volume.last_pass == "copy-all":
        return
    if size is None and volume.does(Does.COPY_DATA):
        raise BlockedError(
            f"{volume.source} could not be measured, so no size is known for {volume.claim_ref}.",
            "Check that a pod's root can read all of it, then run the command again.",
        )
    if (grown := size_for(move, volume, requested)) != requested:
        move.warn(
            f"{volume.claim} asks for {requested} and holds {format_bytes(size)}, so its new PV "
            f"gets {grown}."
        )


@contextmanager
def first_consumers(move: AppMove, claims: list[tuple[Volume, Ref]]) -> Iterator[None]:
    """Pods that have the scheduler bind these volumes' temporary claims."""
    classes = {
        volume.pv: move.run.view().storage_class(volume.dest_class) or {} for volume, _ in claims
    }
    waiting = {
        volume.twin_claim or volume.claim or "": (volume, ref)
        for volume, ref in claims
        if classes[volume.pv].get("volumeBindingMode") == "WaitForFirstConsumer"
    }
    if not waiting:
        yield
        return
    with ExitStack() as removals:
        assessment = drift.assess_now(move.site("new"))
        users = {key: _users_of(assessment, key) for key in waiting}
        for keys in connected_groups({key: [(name,) for name in users[key]] for key in waiting}):
            specs = [spec for key in keys for spec in users[key].values()]
            volumes, refs = zip(*(waiting[key] for key in keys), strict=True)
            manifest = _consumer(move, list(refs), specs, _nodes_for(move, volumes))
            if stale := move.cluster.get(Ref.of(manifest)):
                remove(move.cluster, move.waiter, Ref.of(stale), uid_of(stale))
            pod = create_within_the_quota(
                move.cluster, move.waiter, manifest, move.run.mounts.make_room
            )
            removals.callback(move.cluster.delete, Ref.of(pod), uid_of(pod))
        yield


def _nodes_for(move: AppMove, volumes: Sequence[Volume]) -> list[Obj] | None:
    """Those that can mount both sides of all of them. None where any can."""
    view = move.run.view()
    nodes = fitting = view.snapshot.all(kinds.NODE)
    for volume in volumes:
        old = (
            {}
            if volume.export or volume.twin_claim
            else view.snapshot.get(kinds.PV.ref(volume.pv)) or {}
        )
        storage_class = view.storage_class(volume.dest_class) or {}
        fitting = [
            node for node in fitting if can_mount(node, old) and provisions_on(storage_class, node)
        ]
    return fitting if 0 < len(fitting) < len(nodes) else None


def _users_of(assessment: Assessment, key: str) -> dict[str, Obj]:
    """By a name for each pod that mounts the claim, running or not: its template, with the node
    that it has now under `node`."""
    name, users = key.partition("/")[2], {}
    workloads = assessment.view.consumers.of_claim(key)
    for workload in workloads:
        if workload.is_spent or (workload.is_only_a_template and workloads[1:]):
            continue
        is_own = key.rpartition("-")[0] in claim_prefixes_in(workload.obj)
        pods = (
            pod for pod in workload.pods if name in claim_names_in(pod) and not is_finished(pod)
        )
        node = next(filter(None, (dig(pod, "spec", "nodeName") for pod in pods)), None)
        users[f"{workload.name}-{key.rpartition('-')[2]}" if is_own else workload.name] = (
            workload.pod_spec | {"node": node}
        )
    return users


def _consumer(move: AppMove, claims: list[Ref], specs: list[Obj], nodes: list[Obj] | None) -> Obj:
    """It goes where the app runs now or, for one that is scaled down, where it could."""
    spec = max(specs, key=lambda spec: bool(spec["node"]), default={})
    labels = {SCRATCH_LABEL: PURPOSE}
    apart = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {
        "nodeAffinity": dig(spec, "affinity", "nodeAffinity"),
        "podAntiAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "podAffinityTerm": apart}
            ]
        },
    }
    if spec.get("node") and (nodes is None or spec["node"] in map(name_of, nodes)):
        affinity = pinned_to(spec["node"])
    elif nodes:
        usable = [node for node in nodes if can_run(node, spec)] or nodes
        affinity |= pinned_to(*map(name_of, usable))
    resources = {"cpu": "10m", "memory": "16Mi"}
    container = {
        "name": "place",
        "image": mover_image(move.run.options),
        "command": ["true"],
        "resources": {"requests": resources, "limits": resources},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return {
        "apiVersion": "v1",
        "kind": kinds.POD.name,
        "metadata": {"name": claims[0].name, "namespace": claims[0].namespace, "labels": labels},
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "nodeSelector": spec.get("nodeSelector"),
            "tolerations": spec.get("tolerations"),
            "affinity": affinity,
            "securityContext": {
                "runAsUser": _NOBODY,
                "runAsNonRoot": True,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            "volumes": [
                {"name": f"claim-{index}", "persistentVolumeClaim": {"claimName": claim.name}}
                for index, claim in enumerate(claims)
            ],
        },
    }


def check_nodes(move: AppMove, assessment: Assessment) -> None:
    """Raises unless each pod has a node from which it can mount all of its new volumes."""
    if not move.to_classes:
        return
    nodes = list(move.cluster.items(kinds.NODE))
    pods: dict[str, tuple[Obj, list[Obj]]] = {}
    for volume in move.to_classes:
        pv = move.cluster.require(kinds.PV.ref(move.replacement(volume).pv))
        old = {} if volume.export else move.cluster.require(kinds.PV.ref(volume.pv))
        if not any(can_mount(node, old) and can_mount(node, pv) for node in nodes):
            raise BlockedError(
                f"No node can mount both {volume.source} and {Ref.of(pv)}, which the class "
                f"{volume.dest_class} has made for {volume.claim_ref}.",
                "Give it a class that every node can mount under claim-classes, and run `migrate "
                "plan --refresh --config FILE`.",
            )
        if "ReadWriteMany" not in pv["spec"]["accessModes"]:
            drift.refuse(errors(one_node_findings(volume, assessment.workloads)))
        for name, spec in _users_of(assessment, volume.twin_claim or volume.claim or "").items():
            pods.setdefault(name, (spec, []))[1].append(pv)
    for name, (spec, pvs) in pods.items():
        if not any(
            can_run(node, spec) and all(can_mount(node, pv) for pv in pvs) for node in nodes
        ):
            names = [name_of(pv) for pv in pvs]
            raise BlockedError(
                f"No node on which {name} can be scheduled can mount {listed(names)}.",
                "Compare its selectors and tolerations with `kubectl describe pv "
                f"{names[0]}`, and uncordon that node. To place the volume anew, run `migrate "
                "abort --delete-copies` and plan again.",
            )
