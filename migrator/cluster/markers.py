"""Inert objects whose only use is to show up in a watch.

The API has no way to ask whether a watch is up to date. But it delivers the changes to one kind in
order, so a watch that shows an object made just now has missed nothing that came before.
"""

from migrator.model import kinds
from migrator.model.objects import Kind, Obj
from migrator.model.well_known import SCRATCH_LABEL, STATE_NAMESPACE

_LABELS = {SCRATCH_LABEL: "marker"}
# No scheduler has this name, so the pod never gets a node, and its image is never pulled.
_POD = {
    "schedulerName": "nfs-migrator-none",
    "automountServiceAccountToken": False,
    "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [
        {
            "name": "none",
            "image": "registry.k8s.io/pause:3.10",
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            },
        }
    ],
}
_NO_REPLICAS = {
    "replicas": 0,
    "selector": {"matchLabels": {SCRATCH_LABEL: "never"}},
    "template": {"metadata": {"labels": {SCRATCH_LABEL: "never"}}, "spec": _POD},
}
_JOB = {"parallelism": 0, "template": {"spec": _POD | {"restartPolicy": "Never"}}}
_NO_TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}
# With an owner that does not exist, the garbage collector deletes one that a crash left behind.
_NO_OWNER = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "name": "none",
    "uid": "00000000-0000-0000-0000-000000000000",
}

MARKER_SPECS: dict[Kind, Obj] = {
    kinds.POD: _POD,
    kinds.DEPLOYMENT: _NO_REPLICAS | {"paused": True},
    kinds.REPLICA_SET: _NO_REPLICAS,
    kinds.STATEFUL_SET: _NO_REPLICAS | {"serviceName": "none"},
    kinds.JOB: _JOB,
    kinds.CRON_JOB: {"suspend": True, "schedule": "0 0 1 1 *", "jobTemplate": {"spec": _JOB}},
    kinds.HPA: {"scaleTargetRef": _NO_TARGET, "maxReplicas": 1},
}


def marker(kind: Kind, api_version: str, name: str) -> Obj:
    metadata = {"name": name, "namespace": STATE_NAMESPACE, "labels": _LABELS}
    return {
        "apiVersion": api_version,
        "kind": kind.name,
        "metadata": metadata | {"ownerReferences": [_NO_OWNER]},
        "spec": MARKER_SPECS[kind],
    }
