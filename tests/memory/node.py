"""One node: its scheduler, and a kubelet whose pods do what those of `tests.lab.writers` do."""

import os
from typing import NamedTuple

from tests.lab.writers import WRITES_FILE
from tests.memory import kinds
from tests.memory.kinds import CLAIM, PV, is_terminating, name, namespace, phase, uid
from tests.memory.volumes import SELECTED_NODE, waits_for_a_pod
from tests.memory.workloads import fits

NODE = "lab"


class Log(NamedTuple):
    """Where a writer appends, as that was mounted at its start."""

    file: str
    acknowledgements: str


def node_manifest():
    marks = {"kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": NODE, "labels": marks | {"kubernetes.io/arch": "amd64"}},
        "spec": {},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }


def schedule(store):
    for pod in store.list("Pod"):
        if "nodeName" in pod["spec"] or is_terminating(pod):
            continue
        claims = [store.get(CLAIM, claim, namespace(pod)) for claim in kinds.claims_of(pod)]
        if not fits(pod, store.get("Node", NODE)):
            _leave_pending(store, pod, "1 node(s) didn't match Pod's node affinity/selector")
        elif all(map(_is_usable, claims)):
            store.change(pod, spec={"nodeName": NODE}, status={"conditions": None})
        else:
            _leave_pending(store, pod, "pod has unbound immediate PersistentVolumeClaims")
            for claim in claims:
                if claim and "volumeName" not in claim["spec"] and waits_for_a_pod(store, claim):
                    store.change(claim, metadata={"annotations": {SELECTED_NODE: NODE}})


def _leave_pending(store, pod, message):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    store.change(pod, status={"conditions": [condition | {"message": message}]})


def _is_usable(claim):
    return claim and phase(claim) == "Bound" and not is_terminating(claim)


class Kubelet:
    def __init__(self, store, disks):
        self._store, self._disks = store, disks
        self.logs = {}
        """By the uid of each pod that runs."""
        self.is_healthy = lambda folders: True
        """Whether a pod that has mounted these gets Ready. It writes either way."""

    def step(self):
        """A pod takes one step to start. It takes two to go, and writes until the first."""
        store = self._store
        pods = [pod for pod in store.list("Pod") if "nodeName" in pod["spec"]]
        self.logs = {uid(pod): self.logs[uid(pod)] for pod in pods if uid(pod) in self.logs}
        self.write()
        for pod in pods:
            if is_terminating(pod) and phase(pod) == "Running":
                self.finish(pod)
            elif is_terminating(pod):
                store.remove(pod, gracePeriodSeconds=0)
            elif phase(pod) == "Pending" and (folders := self._mount(pod)) is not None:
                self._start(pod, folders)

    def write(self):
        """Each writer appends one line to each of its volumes."""
        for pod, logs in self.logs.items():
            for log in logs:
                moment = self._store.clock.next_ns()
                try:
                    _append(log.file, f"{pod} {moment}\n")
                except FileNotFoundError:
                    continue
                os.utime(log.file, ns=(moment, moment))
                _append(log.acknowledgements, f"{moment / 1e9} {pod} {moment}\n")

    def finish(self, pod):
        self.logs = {key: logs for key, logs in self.logs.items() if key != uid(pod)}
        self._report(pod, "Succeeded", False, {"terminated": {"reason": "Completed"}})

    def _mount(self, pod):
        """Each volume's folder, or None while one cannot be mounted."""
        folders = {}
        for volume in pod["spec"].get("volumes", ()):
            source = volume
            if "persistentVolumeClaim" in volume:
                wanted = volume["persistentVolumeClaim"]["claimName"]
                if not _is_usable(claim := self._store.get(CLAIM, wanted, namespace(pod))):
                    return None
                source = self._store.get(PV, claim["spec"]["volumeName"])["spec"]
            if folder := self._disks.folder_of(source):
                if "hostPath" in source:
                    folder.mkdir(parents=True, exist_ok=True)
                if not folder.is_dir():
                    return None
                folders[volume["name"]] = folder
        return folders

    def _start(self, pod, folders):
        logs = []
        for container in pod["spec"]["containers"]:
            if container["name"] == "writer":
                mounts = {m["mountPath"]: folders[m["name"]] for m in container["volumeMounts"]}
                for mount, claim in (word.split(":") for word in container["command"][4:]):
                    record = mounts["/acks"] / claim.replace("@", name(pod))
                    logs.append(Log(str(mounts[mount] / WRITES_FILE), str(record)))
        self.logs = self.logs | {uid(pod): logs}
        is_healthy = not logs or bool(self.is_healthy(folders.values()))
        self._report(pod, "Running", is_healthy, {"running": {}})

    def _report(self, pod, new_phase, is_ready, state):
        since = self._store.clock.stamp()
        conditions = [{"type": "Ready", "status": str(is_ready), "lastTransitionTime": since}]
        containers = [
            {"name": c["name"], "image": c["image"], "ready": is_ready, "state": state}
            for c in pod["spec"]["containers"]
        ]
        status = {"phase": new_phase, "conditions": conditions, "containerStatuses": containers}
        self._store.change(pod, status=status)


def _append(path, line):
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    os.write(descriptor, line.encode())
    os.close(descriptor)
