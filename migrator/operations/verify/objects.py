"""The objects that test a class, and how they are told from everything else."""

import posixpath
import re

from migrator.model import kinds
from migrator.model.folders import Folder, is_within
from migrator.model.objects import Obj, Ref, annotations_of, dig, name_of
from migrator.model.options import Options
from migrator.model.placement import placed
from migrator.model.storage import class_of, folder_of, provisioner_of
from migrator.model.well_known import SCRATCH_LABEL
from migrator.planning.exports import parameters_of
from migrator.planning.view import View
from migrator.transfer.job.image import mover_image

LABELS = {SCRATCH_LABEL: "verify"}
SELECTOR = f"{SCRATCH_LABEL}=verify"
PREFIX = "nfs-migrator-verify-"
TEST_CLAIM = re.compile(rf"{PREFIX}[0-9a-f]{{8}}-[0-9]")
SIBLING_ANNOTATION = "nfs-migrator/sibling-folder"
"""On a test PV: the folder of another, which may outlive its own PV."""

_PATTERN_KEYS = ("pathpattern", "subdir")
_UNIQUE_TOKENS = ("${.PVC.name}", "${pvc.metadata.name}", "${pv.metadata.name}")
_NOBODY = 65534
_RESOURCES = {"cpu": "100m", "memory": "64Mi"}


def why_a_twin(view: View, storage_class: Obj) -> str | None:
    """Why test claims must not use the class itself."""
    parameters = parameters_of(storage_class)
    for pattern in filter(None, map(parameters.get, _PATTERN_KEYS)):
        # Deleting goes by the last part of the path, so a nested one can hit a stranger's folder.
        nested = "/" in re.sub(r"\$\{[^}]*\}", "", pattern)
        if nested or not any(token in pattern for token in _UNIQUE_TOKENS):
            return f"its folder pattern {pattern} could lead a test claim to others' files"
    for pv in view.snapshot.all(kinds.PV):
        if class_of(pv) == name_of(storage_class) and not dig(pv, "spec", "claimRef"):
            return f"a test claim could take its free PV {name_of(pv)}"
    return None


def twin_of(storage_class: Obj, name: str) -> Obj:
    """The same class with the provisioner's own folder names, and never the default."""
    parameters = storage_class.get("parameters") or {}
    return storage_class | {
        "metadata": {"name": name, "labels": LABELS},
        "parameters": {k: v for k, v in parameters.items() if k.lower() not in _PATTERN_KEYS},
    }


def is_of_a_test_claim(pv: Obj) -> bool:
    return bool(TEST_CLAIM.fullmatch(dig(pv, "spec", "claimRef", "name", default="")))


def was_made_for_its_claim(pv: Obj) -> bool:
    taken = "pv.kubernetes.io/bound-by-controller" in annotations_of(pv)
    uid = dig(pv, "spec", "claimRef", "uid")
    return bool(provisioner_of(pv)) and (not taken or bool(uid and uid in name_of(pv)))


def why_not_its_own(view: View, pv: Obj) -> str | None:
    """Why nothing may be written to this test PV, and nothing of it deleted."""
    if not was_made_for_its_claim(pv):
        return f"{Ref.of(pv)} was there before the test claim that took it"
    folder = folder_of(pv["spec"])
    if folder is None:
        return None
    last = posixpath.basename(folder.path)
    if name_of(pv) not in last and pv["spec"]["claimRef"]["name"] not in last:
        return f"{Ref.of(pv)} was given {folder}, which is not named after it or its claim"
    for other, its_folder in view.folders.overlapping(folder):
        if other != name_of(pv) and is_within(its_folder.path, folder.path):
            return f"{Ref.of(pv)} was given {folder}, which holds the PV {other}"
    return None


def folder_on_export(view: View, pv: Obj) -> Folder | None:
    """None unless the PV is a folder on an export that a mover can reach."""
    is_known = "csi" in pv["spec"] or view.provisioners.export_of(provisioner_of(pv) or "")
    return view.provisioners.locate(pv) if is_known else None


def archive_of(folder: Folder) -> Folder:
    return folder._replace(path=f"{folder.export.rstrip('/')}/archived-{folder.relative}")


def pod_manifest(
    ref: Ref, claims: list[str], script: str | None, options: Options, *, as_root: bool
) -> Obj:
    """With no script it mounts nothing, and only has its claims scheduled."""
    container = {
        "name": "verify",
        "image": mover_image(options),
        "command": ["sh", "-ec", script or "true"],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "claim-0", "mountPath": "/data"}] if script else [],
        "resources": {"requests": _RESOURCES, "limits": _RESOURCES},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    user: Obj = {"runAsUser": 0}
    if not as_root:
        user = {"runAsUser": _NOBODY, "runAsNonRoot": True} | (
            {"fsGroup": _NOBODY} if script else {}
        )
    no_sidecars = {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"}
    pod: Obj = {
        "apiVersion": "v1",
        "kind": kinds.POD.name,
        "metadata": {
            "name": ref.name,
            "namespace": ref.namespace,
            "labels": LABELS,
            "annotations": no_sidecars,
        },
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "imagePullSecrets": [{"name": secret} for secret in options.image_pull_secret],
            "securityContext": user | {"seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
            "volumes": [
                {"name": f"claim-{index}", "persistentVolumeClaim": {"claimName": claim}}
                for index, claim in enumerate(claims)
            ],
        },
    }
    return pod | {"spec": placed(pod["spec"], options)}
