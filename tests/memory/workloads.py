"""The controllers that make and delete pods, and the garbage collector."""

import hashlib
import json

from tests.memory import kinds
from tests.memory.kinds import (
    CLAIM,
    is_finished,
    is_ready,
    is_terminating,
    labels,
    name,
    namespace,
    owners,
    uid,
)

_REVISION = "controller-revision-hash"


def collect_garbage(store):
    objects = store.everything()
    owned = [obj for obj in objects if "ownerReferences" in obj["metadata"]]
    present = {uid(obj) for obj in objects}
    for parent in objects:
        if is_terminating(parent) and "orphan" in kinds.finalizers(parent):
            for obj in owned:
                _disown(store, obj, parent)
            store.drop_finalizer(parent, "orphan")
            return
    for obj in owned:
        if not is_terminating(obj) and not any(owner["uid"] in present for owner in owners(obj)):
            store.remove(obj)


def run_deployments(store):
    for deployment in _active(store.list("Deployment")):
        spec, digest = deployment["spec"], _digest(deployment)
        sets = _children(store, "ReplicaSet", deployment)
        pods = [pod for found in sets for pod in _children(store, "Pod", found)]
        fresh = [pod for pod in pods if labels(pod)["pod-template-hash"] == digest]
        newest = next((found for found in sets if name(found).endswith(digest)), None)
        is_recreated = spec["strategy"]["type"] == "Recreate"
        if is_recreated or sum(map(is_ready, _active(fresh))) >= spec["replicas"]:
            for found in sets:
                if found is not newest:
                    _scale(store, found, 0)
        if not is_recreated or all(pod in fresh or is_finished(pod) for pod in pods):
            _scale(store, newest or _replica_set(store, deployment, digest), spec["replicas"])
        _report(store, deployment, _active(pods), updatedReplicas=len(_active(fresh)) or None)


def run_replica_sets(store):
    for found in _active(store.list("ReplicaSet")):
        _report(store, found, _keep_pods(store, found, found["spec"]["replicas"]))


def run_daemon_sets(store):
    for found in _active(store.list("DaemonSet")):
        wanted = sum(fits(found["spec"]["template"], node) for node in store.list("Node"))
        ready = sum(map(is_ready, _keep_pods(store, found, wanted)))
        _set_status(store, found, desiredNumberScheduled=wanted, numberReady=ready)


def run_jobs(store):
    for job in _active(store.list("Job")):
        if any(map(is_finished, _active(_children(store, "Pod", job)))):
            done = [{"type": "Complete", "status": "True"}]
            store.change(job, status={"active": None, "succeeded": 1, "conditions": done})
        elif "succeeded" not in job["status"]:
            wanted = 0 if job["spec"].get("suspend") else job["spec"]["parallelism"]
            store.change(job, status={"active": len(_keep_pods(store, job, wanted)) or None})


def fire_cron_jobs(store):
    """As if each one's time had come."""
    for cron in _active(store.list("CronJob")):
        if not cron["spec"]["suspend"]:
            _make(store, cron, "batch/v1/Job", cron["spec"]["jobTemplate"])


def run_stateful_sets(store):
    for found in _active(store.list("StatefulSet")):
        spec, revision = found["spec"], f"{name(found)}-{_digest(found)}"
        for pod in _active(store.list("Pod", namespace(found))):
            if not owners(pod) and spec["selector"]["matchLabels"].items() <= labels(pod).items():
                store.change(pod, metadata={"ownerReferences": [_as_owner(found)]})
        pods = {int(name(p).rpartition("-")[2]): p for p in _children(store, "Pod", found)}
        for ordinal, pod in pods.items():
            _apply_retention(store, found, ordinal, pod)
        _take_a_step(store, found, pods, revision)
        updated = sum(labels(pod)[_REVISION] == revision for pod in pods.values())
        current = revision if updated == len(pods) else found["status"].get("currentRevision")
        revisions = {"currentRevision": current, "updateRevision": revision}
        _report(store, found, pods.values(), updatedReplicas=updated or None, **revisions)


def fits(pod, node):
    return pod["spec"].get("nodeSelector", {}).items() <= labels(node).items()


def _take_a_step(store, found, pods, revision):
    spec = found["spec"]
    in_order = spec["podManagementPolicy"] == "OrderedReady"
    for ordinal in range(spec["replicas"]):
        if ordinal not in pods:
            _make_member(store, found, ordinal, revision)
        if in_order and not (ordinal in pods and _is_up(pods[ordinal])):
            return
    for ordinal in sorted((o for o in pods if o >= spec["replicas"]), reverse=True):
        store.remove(pods[ordinal])
        if in_order:
            return
    outdated = [ordinal for ordinal, pod in pods.items() if labels(pod)[_REVISION] != revision]
    is_rolled = spec["updateStrategy"]["type"] == "RollingUpdate"
    if outdated and is_rolled and all(map(_is_up, pods.values())):
        store.remove(pods[max(outdated)])


def _claim_templates(found, ordinal):
    templates = found["spec"].get("volumeClaimTemplates", ())
    return {f"{name(template)}-{name(found)}-{ordinal}": template for template in templates}


def _make_member(store, found, ordinal, revision):
    volumes, template = [], found["spec"]["template"]
    for claim, model in _claim_templates(found, ordinal).items():
        metadata = {"name": claim, "namespace": namespace(found)}
        metadata["labels"] = labels(model) | found["spec"]["selector"]["matchLabels"]
        manifest = {"apiVersion": "v1", "kind": CLAIM, "metadata": model["metadata"] | metadata}
        live = store.get(CLAIM, claim, namespace(found)) or store.create(model | manifest)
        if is_terminating(live):
            return
        volumes.append({"name": name(model), "persistentVolumeClaim": {"claimName": claim}})
    own_name = f"{name(found)}-{ordinal}"
    if not store.get("Pod", own_name, namespace(found)):
        marks = {_REVISION: revision, "statefulset.kubernetes.io/pod-name": own_name}
        metadata = template["metadata"] | {"name": own_name, "labels": labels(template) | marks}
        spec = template["spec"] | {"volumes": volumes + template["spec"].get("volumes", [])}
        _make(store, found, "v1/Pod", {"metadata": metadata, "spec": spec})


def _apply_retention(store, found, ordinal, pod):
    """Only for an ordinal that has a pod, so a set at zero keeps what it had."""
    policy = found["spec"]["persistentVolumeClaimRetentionPolicy"]
    if policy["whenScaled"] == "Delete" and ordinal >= found["spec"]["replicas"]:
        wanted = [_as_owner(pod)]
    else:
        wanted = [_as_owner(found)] if policy["whenDeleted"] == "Delete" else []
    for claim in _claim_templates(found, ordinal):
        if live := store.get(CLAIM, claim, namespace(found)):
            others = [owner for owner in owners(live) if owner["uid"] not in (uid(found), uid(pod))]
            if others + wanted != owners(live):
                store.change(live, metadata={"ownerReferences": others + wanted})


def _replica_set(store, deployment, digest):
    spec, mark = deployment["spec"], {"pod-template-hash": digest}
    marks = labels(spec["template"]) | mark
    template = spec["template"] | {"metadata": spec["template"]["metadata"] | {"labels": marks}}
    selector = {"matchLabels": spec["selector"]["matchLabels"] | mark}
    model = {
        "metadata": {"name": f"{name(deployment)}-{digest}", "labels": marks},
        "spec": {"replicas": 0, "selector": selector, "template": template},
    }
    return _make(store, deployment, "apps/v1/ReplicaSet", model)


def _keep_pods(store, parent, wanted):
    pods = [pod for pod in _active(_children(store, "Pod", parent)) if not is_finished(pod)]
    for pod in pods[wanted:]:
        store.remove(pod)
    for _ in range(len(pods), wanted):
        _make(store, parent, "v1/Pod", parent["spec"]["template"])
    return pods


def _make(store, parent, kind, model):
    version, _, kind = kind.rpartition("/")
    metadata = model.get("metadata", {}) | {
        "generateName": f"{name(parent)}-",
        "namespace": namespace(parent),
        "ownerReferences": [_as_owner(parent)],
    }
    return store.create(model | {"apiVersion": version, "kind": kind, "metadata": metadata})


def _as_owner(obj):
    identity = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": name(obj)}
    return identity | {"uid": uid(obj), "controller": True, "blockOwnerDeletion": True}


def _disown(store, obj, parent):
    others = [owner for owner in owners(obj) if owner["uid"] != uid(parent)]
    store.change(obj, metadata={"ownerReferences": others})


def _children(store, kind, parent):
    own = uid(parent)
    return [obj for obj in store.list(kind) for owner in owners(obj) if owner["uid"] == own]


def _active(objects):
    return [obj for obj in objects if not is_terminating(obj)]


def _is_up(pod):
    return is_ready(pod) and not is_terminating(pod)


def _digest(workload):
    text = json.dumps(workload["spec"]["template"], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _scale(store, found, replicas):
    if found["spec"]["replicas"] != replicas:
        store.change(found, spec={"replicas": replicas})


def _report(store, workload, pods, **more):
    ready = sum(map(is_ready, pods)) or None
    counts = {"replicas": len(pods), "readyReplicas": ready, "availableReplicas": ready}
    _set_status(store, workload, **counts, **more)


def _set_status(store, workload, **status):
    status["observedGeneration"] = workload["metadata"]["generation"]
    if any(workload["status"].get(key) != value for key, value in status.items()):
        store.change(workload, status=status)
