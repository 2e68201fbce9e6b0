"""Apps that keep writing to their volumes, and the record of what they were told is written.

A writer appends a unique line to writes.log on each claim, 20 times a second. After each append it
notes the line and the time in a file on the node, which outlives the pod and the volume.
"""

from dataclasses import dataclass
from itertools import pairwise

from tests.lab.images import BUSYBOX_IMAGE
from tests.lab.scenes import (
    DEFAULT_INSTALL,
    ensure_namespace,
    folder_of,
    legacy_volume,
    manifest,
    wait_ready,
)

WRITES_FILE = "writes.log"
ACKS_FOLDER = "/var/log/acks"
# Arguments are MOUNT:CLAIM; an @ in CLAIM stands for the pod's name.
WRITER_SCRIPT = f"""
trap 'exit 0' TERM
life=$HOSTNAME@$EPOCHREALTIME number=0
while :; do
  number=$((number + 1))
  for volume; do
    claim=${{volume#*:}}
    echo "$life $number" >>"${{volume%:*}}/{WRITES_FILE}" &&
      echo "$EPOCHREALTIME $life $number" >>"/acks/${{claim/@/$HOSTNAME}}"
  done
  sleep 0.05
done
"""


@dataclass(frozen=True)
class Write:
    time: float  # comparable with time.time()
    line: str


def writer_pod(namespace, claims=(), *, templates=()):
    """A pod spec for any kind of workload. Claims are mounted at /data, /data1, /data2..."""
    volumes = [
        {"name": f"volume{index}", "persistentVolumeClaim": {"claimName": claim}}
        for index, claim in enumerate(claims)
    ]
    targets = [(template, f"{template}-@") for template in templates]
    targets += [(f"volume{index}", claim) for index, claim in enumerate(claims)]
    mounts, arguments = [{"name": "acks", "mountPath": "/acks"}], []
    for index, (volume, claim) in enumerate(targets):
        mounts.append({"name": volume, "mountPath": f"/data{index or ''}"})
        arguments.append(f"/data{index or ''}:{claim}")
    acks = {"path": f"{ACKS_FOLDER}/{namespace}", "type": "DirectoryOrCreate"}
    container = {
        "name": "writer",
        "image": BUSYBOX_IMAGE,
        "command": ["sh", "-c", WRITER_SCRIPT, "writer", *arguments],
        "volumeMounts": mounts,
    }
    return {"containers": [container], "volumes": [*volumes, {"name": "acks", "hostPath": acks}]}


def slow_down(pod):
    """To five writes a second, as a dozen writers at the usual pace would fill a core."""
    command = pod["containers"][0]["command"]
    command[2] = command[2].replace("sleep 0.05", "sleep 0.2")


def writing_deployment(lab, namespace, name, claims, *, replicas=1, wait=True, **spec):
    """A Deployment on existing claims (one name or several). `spec` adds to its spec."""
    claims = [claims] if isinstance(claims, str) else claims
    spec = {"strategy": {"type": "Recreate"}} | spec
    pod = writer_pod(namespace, claims)
    created = _create_workload(lab, "Deployment", namespace, name, replicas, pod, spec)
    if wait and replicas:
        wait_ready(lab, "Deployment", namespace, name)
        wait_writing(lab, namespace, *claims)
    return created


def writing_statefulset(
    lab, namespace, name, *, replicas=2, install=DEFAULT_INSTALL, wait=True, **spec
):
    """A StatefulSet and its legacy volumes, data-NAME-0 and so on, which it returns."""
    modes, labels = ["ReadWriteOnce"], {"app": name}
    claims = [f"data-{name}-{ordinal}" for ordinal in range(replicas)]
    volumes = [
        legacy_volume(lab, namespace, claim, install=install, access_modes=modes, labels=labels)
        for claim in claims
    ]
    claim_spec = {
        "accessModes": modes,
        "storageClassName": install.class_name,
        "resources": {"requests": {"storage": "1Gi"}},
    }
    template = {"metadata": {"name": "data"}, "spec": claim_spec}
    spec = {"serviceName": name, "volumeClaimTemplates": [template]} | spec
    pod = writer_pod(namespace, templates=["data"])
    _create_workload(lab, "StatefulSet", namespace, name, replicas, pod, spec)
    if wait:
        wait_ready(lab, "StatefulSet", namespace, name)
        wait_writing(lab, namespace, *claims)
    return volumes


def acknowledged_writes(lab, namespace, claim):
    """Every write to this claim that succeeded, by any pod, oldest first."""
    record = lab.path(f"{ACKS_FOLDER}/{namespace}/{claim}")
    whole_lines = record.read_text().split("\n")[:-1] if record.exists() else []
    entries = (line.split(" ", 1) for line in whole_lines)
    return [Write(float(time), line) for time, line in entries]


def lost_writes(lab, namespace, claim, folder=None):
    """Acknowledged writes that the claim's present folder lacks. Writers may be running."""
    acknowledged = acknowledged_writes(lab, namespace, claim)
    if not acknowledged:
        raise AssertionError(f"nothing was ever written to {namespace}/{claim}")
    log = (folder or folder_of(lab, namespace, claim)) / WRITES_FILE
    present = set(log.read_text().splitlines()) if log.exists() else set()
    return [write for write in acknowledged if write.line not in present]


def longest_gap(lab, namespace, claim, since=0.0):
    """The downtime that the pods saw: most seconds between two writes, the later after `since`."""
    times = sorted(write.time for write in acknowledged_writes(lab, namespace, claim))
    return max(later - earlier for earlier, later in pairwise(times) if later >= since)


def wait_writing(lab, namespace, *claims):
    """Waits for a new write to each claim."""
    before = {claim: len(acknowledged_writes(lab, namespace, claim)) for claim in claims}
    lab.wait(
        f"new writes to {', '.join(claims)} in {namespace}",
        lambda: all(len(acknowledged_writes(lab, namespace, c)) > n for c, n in before.items()),
        120,
    )


def _create_workload(lab, kind, namespace, name, replicas, pod, extra_spec):
    ensure_namespace(lab, namespace)
    labels = {"labels": {"app": name}}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": labels, "spec": pod},
    }
    workload = manifest("apps/v1", kind, name, namespace, metadata=labels, spec=spec | extra_spec)
    return lab.api.create(workload)
