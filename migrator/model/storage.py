"""What PVs, claims and classes say about themselves."""

import re
from math import inf

from migrator.model.folders import Folder
from migrator.model.kinds import PVC
from migrator.model.objects import Obj, Ref, annotations_of, dig

BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
BETA_MOUNT_OPTIONS = "volume.beta.kubernetes.io/mount-options"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
DEFAULT_CLASS_FLAGS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
NFS_CSI_DRIVER = "nfs.csi.k8s.io"


def class_of(obj: Obj) -> str:
    """The class of a PV, claim or claim template. The beta annotation wins, as in Kubernetes."""
    beta = dig(obj, "metadata", "annotations", BETA_CLASS)
    return str(dig(obj, "spec", "storageClassName", default="") if beta is None else beta)


def request_of(claim: Obj | None) -> str:
    """The size that a claim or a claim template asks for."""
    return str(dig(claim, "spec", "resources", "requests", "storage", default="0"))


def is_for_one_pod(obj: Obj | None) -> bool:
    """Of a PV or a claim."""
    return "ReadWriteOncePod" in dig(obj, "spec", "accessModes", default=[])


def is_for_many_nodes(obj: Obj | None) -> bool:
    modes = dig(obj, "spec", "accessModes", default=[])
    return "ReadWriteMany" in modes or "ReadOnlyMany" in modes


def claims_of(pod: Obj) -> list[str]:
    """Those that it names in `persistentVolumeClaim` volumes."""
    volumes = dig(pod, "spec", "volumes", default=[])
    return [name for v in volumes if (name := dig(v, "persistentVolumeClaim", "claimName"))]


def is_default_class(storage_class: Obj) -> bool:
    return any(annotations_of(storage_class).get(flag) == "true" for flag in DEFAULT_CLASS_FLAGS)


def provisioner_of(pv: Obj) -> str | None:
    return annotations_of(pv).get(PROVISIONED_BY)


def reclaim_policy_of(pv: Obj) -> str:
    return str(dig(pv, "spec", "persistentVolumeReclaimPolicy", default="Retain"))


def split_mount_options(items: list[str]) -> list[str]:
    return [option.strip() for item in items for option in item.split(",") if option.strip()]


def mount_options_of(pv: Obj) -> list[str]:
    beta = annotations_of(pv).get(BETA_MOUNT_OPTIONS)
    return split_mount_options([beta] if beta else dig(pv, "spec", "mountOptions", default=[]))


def claim_key_of(pv: Obj) -> str | None:
    claim = dig(pv, "spec", "claimRef")
    return f"{claim.get('namespace')}/{claim.get('name')}" if claim else None


def claim_ref(key: str) -> Ref:
    namespace, _, name = key.partition("/")
    return PVC.ref(name, namespace)


def folder_of(source: Obj, export: str | None = None) -> Folder | None:
    """The NFS folder of a PV's spec or of a pod's volume; None for other storage."""
    if nfs := source.get("nfs"):
        return Folder.at(nfs["server"], nfs["path"], export)
    if dig(source, "csi", "driver") != NFS_CSI_DRIVER:
        return None
    given = dig(source, "csi", "volumeAttributes", default={})
    attributes = {key.lower(): value for key, value in given.items()}
    share, subdir = attributes.get("share", "/"), attributes.get("subdir", "")
    return Folder.at(attributes.get("server", ""), f"{share}/{subdir}", share if subdir else export)


def export_in(storage_class: Obj) -> Folder | None:
    """The export that a class of csi-driver-nfs names."""
    given = {key.lower(): value for key, value in (storage_class.get("parameters") or {}).items()}
    server, share = given.get("server"), given.get("share")
    is_known = storage_class["provisioner"] == NFS_CSI_DRIVER and server and share
    return Folder.at(str(server), str(share), share) if is_known else None


def serves_alike(one: Obj, other: Obj) -> bool:
    """Whether two classes have one provisioner and, where that serves many exports, one export."""
    return (one["provisioner"], export_in(one)) == (other["provisioner"], export_in(other))


def nfs_version_of(options: list[str]) -> float:
    """Where none is named, the client takes the newest that the server has."""
    named = re.findall(r"\b(?:nfsvers=|vers=|v)([234](?:\.\d)?)\b", ",".join(options))
    minor = re.findall(r"\bminorversion=(\d)", ",".join(options))
    if minor:
        return float(f"4.{minor[-1]}")
    return {"4": 4.2}.get(named[-1], float(named[-1])) if named else inf
