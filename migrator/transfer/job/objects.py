"""The Job that runs a task, and the PV and claim that carry mount options to it."""

from collections.abc import Container, Mapping

from migrator.model.folders import Folder
from migrator.model.locations import Location
from migrator.model.objects import Obj
from migrator.model.options import Options
from migrator.model.placement import placed
from migrator.model.well_known import SCRATCH_LABEL
from migrator.transfer.job.image import mover_image
from migrator.transfer.job.task import Task, mount_point

PURPOSE = "mover"
EVERYTHING = f"{SCRATCH_LABEL}={PURPOSE}"
JOB_LABEL = "nfs-migrator/job"
"""On a Job and all that belongs to it. The value is the Job's name."""
TASK_ANNOTATION = "nfs-migrator/task"

# What a faithful copy needs. The Pod Security level `baseline` allows each.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "MKNOD", "SETFCAP"]
_STAYS_FOR_A_POST_MORTEM = 10
_TOKEN_SIZE = {"storage": "1Mi"}


def job(
    name: str,
    task: Task,
    claims: Mapping[Location, str],
    options: Options,
    placement: Obj,
    read_only_pvs: Container[Location] = (),
) -> Obj:
    """`claims` names the claim of each export that is not mounted inline. `read_only_pvs`
    are those PVs that may be mounted so."""
    exports = list(dict.fromkeys(mount.export for mount in task.mounts))
    # A read-only NFS mount does not share the cache of the app's. In the container it still is one.
    written = {
        export
        for export, writable, _ in task.mounts
        if writable or (task.stays if isinstance(export, Folder) else export not in read_only_pvs)
    }
    volumes = [
        {"name": f"export-{index}"} | _source(export, claims.get(export), export not in written)
        for index, export in enumerate(exports)
    ]
    mounts = [
        {
            "name": f"export-{exports.index(mount.export)}",
            "mountPath": mount_point(index),
            "readOnly": not mount.writable,
        }
        for index, mount in enumerate(task.mounts)
    ]
    container = {
        "name": PURPOSE,
        "image": mover_image(options),
        # The kubelet expands $(NAME) and turns $$ into $.
        "command": [word.replace("$", "$$") for word in task.command],
        "env": [
            {"name": key, "value": value.replace("$", "$$")}
            for key, value in task.environment.items()
        ],
        "volumeMounts": [*mounts, {"name": "scratch", "mountPath": "/scratch"}],
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
        "securityContext": {
            "runAsUser": 0,
            "runAsGroup": 0,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"], "add": _CAPABILITIES},
        },
    }
    other_movers = {
        "labelSelector": {"matchLabels": {SCRATCH_LABEL: PURPOSE}},
        "topologyKey": "kubernetes.io/hostname",
    }
    spread = [{"weight": 100, "podAffinityTerm": other_movers}]
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 5,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "affinity": {
            "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": spread}
        },
        "imagePullSecrets": [{"name": secret} for secret in options.image_pull_secret],
        "containers": [container],
        "volumes": [*volumes, {"name": "scratch", "emptyDir": {}}],
    }
    undisturbed = {
        "sidecar.istio.io/inject": "false",
        "linkerd.io/inject": "disabled",
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": name,
            "namespace": options.install_namespace,
            "labels": labels_for(name),
            "annotations": {TASK_ANNOTATION: task.digest},
        },
        "spec": {
            "backoffLimit": 0,
            # For when no later run comes to tidy up.
            "ttlSecondsAfterFinished": _STAYS_FOR_A_POST_MORTEM if task.stays else 86400,
            "template": {
                "metadata": {"labels": labels_for(name), "annotations": undisturbed},
                "spec": pod | placement if placement else placed(pod, options),
            },
        },
    }


def export_volume(
    name: str, job_name: str, namespace: str, export: Folder, mount_options: list[str]
) -> tuple[Obj, Obj]:
    """A PV on an export and its claim: an inline nfs volume takes no mount options."""
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    metadata = {"name": name, "labels": labels_for(job_name)}
    pv = shared | {
        "capacity": _TOKEN_SIZE,
        "persistentVolumeReclaimPolicy": "Retain",
        "claimRef": {"namespace": namespace, "name": name},
        "mountOptions": mount_options,
        "nfs": {"server": export.server, "path": export.path},
    }
    claim = shared | {"volumeName": name, "resources": {"requests": _TOKEN_SIZE}}
    return (
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": pv},
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": metadata | {"namespace": namespace},
            "spec": claim,
        },
    )


def labels_for(job_name: str) -> dict[str, str]:
    return {SCRATCH_LABEL: PURPOSE, JOB_LABEL: job_name}


def _source(export: Location, claim: str | None, read_only: bool) -> Obj:
    if claim:
        return {"persistentVolumeClaim": {"claimName": claim, "readOnly": read_only}}
    assert isinstance(export, Folder), "a PV is mounted through a claim"
    return {"nfs": {"server": export.server, "path": export.path, "readOnly": read_only}}
