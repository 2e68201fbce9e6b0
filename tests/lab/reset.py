"""Returns a used lab to the state it booted in.

Objects are deleted straight from etcd. The API server's watchers see ordinary deletions, but no
finalizer, webhook or terminating namespace can hold anything back.
"""

import json
import re
import shutil
from base64 import b64decode, b64encode
from contextlib import suppress
from itertools import groupby, zip_longest

from tests.lab.api import exchange
from tests.lab.waiting import wait

EVENTS = "/registry/events/"
SYSTEM_NAMESPACE = "(default|kube-system|kube-public|kube-node-lease)"
# The control plane makes these in its own time, so they may be missing from the baseline.
SELF_MADE = re.compile(
    rf"/registry/(serviceaccounts/{SYSTEM_NAMESPACE}/default$"
    rf"|secrets/{SYSTEM_NAMESPACE}/default-token-"
    rf"|configmaps/{SYSTEM_NAMESPACE}/kube-root-ca.crt$"
    r"|configmaps/kube-system/(extension-apiserver|kube-apiserver)"
    r"|leases/(kube-node-lease/lab$|kube-system/apiserver-)"
    r"|csinodes/lab$|masterleases/|peerserverleases/|ranges/)"
)


def record_baseline(lab):
    node = lab.api.get("Node", "lab")["metadata"]
    baseline = {"keys": _stored_keys(lab), "labels": node["labels"]}
    (lab.dir / "baseline.json").write_text(json.dumps(baseline))


def reset(lab):
    baseline = json.loads((lab.dir / "baseline.json").read_text())
    keep = set(baseline["keys"])

    def is_clean():
        # Controllers and the kubelet may act once more on what they last saw: go round again.
        found = [_delete_objects(lab, keep), _kill_processes(lab)]
        return not any(found)

    _undo_mounts(lab)
    wait("the last test's objects and processes to go", is_clean)
    _restore_node_and_default_namespace(lab, baseline["labels"])
    _restore_files(lab)
    _remove_guests(lab)
    lab.api.forget_custom_kinds()


def _etcd(lab, call, body):
    return json.loads(exchange(lab.pid, 2379, "POST", f"/v3/kv/{call}", body))


def _encoded(key):
    return b64encode(key.encode()).decode()


def _stored_keys(lab):
    span = {"key": _encoded("/registry/"), "range_end": _encoded("/registry0"), "keys_only": True}
    return [b64decode(entry["key"]).decode() for entry in _etcd(lab, "range", span)["kvs"]]


def _delete_objects(lab, keep):
    """True when there was anything to delete, events aside: those trickle in for a while."""
    doomed = [key for key in _stored_keys(lab) if key not in keep and not SELF_MADE.match(key)]
    events = [key for key in doomed if key.startswith(EVENTS)]
    objects = [key for key in doomed if not key.startswith(EVENTS)]
    for keys in filter(None, [*_one_of_each_kind(objects), events]):
        deletions = [{"request_delete_range": {"key": _encoded(key)}} for key in keys]
        _etcd(lab, "txn", {"success": deletions})
    return bool(objects)


def _one_of_each_kind(keys):
    """A watch that ends within a transaction resumes after it, and never learns of the rest."""
    kinds = [list(group) for _, group in groupby(keys, lambda key: key.split("/")[2])]
    return [list(filter(None, row)) for row in zip_longest(*kinds)]


def _kill_processes(lab):
    """Ends containers, SSH sessions and orphans. True when there were any.

    The lab's daemons stay in the session they were booted in, which reads as 0 inside.
    """
    doomed = []
    for stat in lab.path("/proc").glob("[0-9]*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):
            state, _parent, _group, session = stat.read_bytes().rpartition(b")")[2].split()[:4]
            if session != b"0" and state != b"Z":
                doomed.append(stat.parent.name)
    if doomed:
        lab.run(["kill", "-KILL", *doomed], check=False)
    return bool(doomed)


def _undo_mounts(lab):
    mounts = lab.dir / "mounts"
    if mounts.exists():
        for target in reversed(mounts.read_text().splitlines()):
            lab.run(["umount", "--lazy", target], check=False)
        mounts.unlink()


def _restore_node_and_default_namespace(lab, node_labels):
    def set_labels(kind, name, labels):
        patch = [{"op": "add", "path": "/metadata/labels", "value": labels}]
        lab.api.patch(kind, name, patch, type="json")

    set_labels("Namespace", "default", {})
    set_labels("Node", "lab", node_labels)
    lab.api.patch("Node", "lab", {"spec": {"unschedulable": None, "taints": None}})


def _restore_files(lab):
    scratch = [lab.dir / "srv", lab.dir / "srv2", lab.workdir, lab.dir / "log/var/acks"]
    for pattern in ("*/root", "*/tmp", "*/home/*"):
        scratch += (lab.dir / "hosts").glob(pattern)
    contents = [entry for folder in scratch if folder.exists() for entry in folder.iterdir()]
    lab.run(["rm", "-rf", "--one-file-system", lab.home / ".ssh", *contents])
    shutil.copytree(lab.dir / "pki/operator-ssh", lab.home / ".ssh")
    lab.servers.restore_exports()


def _remove_guests(lab):
    """Their emulators have ended with the other processes."""
    if (lab.dir / "guests").exists():
        lab.run(["ip", "link", "delete", "guests"], check=False)
        shutil.rmtree(lab.dir / "guests")
