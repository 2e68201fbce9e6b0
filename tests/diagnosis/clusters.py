"""Made-up cluster objects, for dumps."""

from tests.lab.scenes import RBAC, manifest
from tests.lab.standins.provisioners import LEGACY_IMAGE, SUBDIR_IMAGE

NAME = "example.com/nfs"
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def node(version="v1.29.4"):
    return manifest("v1", "Node", "n1", status={"nodeInfo": {"kubeletVersion": version}})


def storage_class(name="nfs", provisioner=NAME, *, default=True, **fields):
    notes = {"storageclass.kubernetes.io/is-default-class": "true"} if default else {}
    fields = {"provisioner": provisioner, "parameters": {"archiveOnDelete": "true"}} | fields
    metadata = {"annotations": notes}
    return manifest("storage.k8s.io/v1", "StorageClass", name, metadata=metadata, **fields)


def provisioner(image=SUBDIR_IMAGE, name=NAME, *, status=READY, pod="provisioner"):
    settings = {"PROVISIONER_NAME": name, "NFS_SERVER": "127.0.0.1", "NFS_PATH": "/k8s"}
    env = [{"name": key, "value": value} for key, value in settings.items()]
    spec = {"serviceAccountName": "nfs", "containers": [{"name": "p", "image": image, "env": env}]}
    return manifest("v1", "Pod", pod, "storage", spec=spec, status=status)


def healthy():
    return [node(), storage_class(), provisioner()]


def legacy(version="v1.29.4", image=LEGACY_IMAGE, **class_fields):
    return [node(version), storage_class(**class_fields), provisioner(image)]


def claim(name="data", phase="Pending", size="1Gi", **spec):
    spec = {
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": size}},
        "storageClassName": "nfs",
    } | spec
    body = {"metadata": {"uid": f"uid-{name}"}, "spec": spec, "status": {"phase": phase}}
    return manifest("v1", "PersistentVolumeClaim", name, "shop", **body)


def volume(name="static", phase="Available", metadata=None, **spec):
    spec = {
        "accessModes": ["ReadWriteMany"],
        "capacity": {"storage": "1Gi"},
        "nfs": {"server": "127.0.0.1", "path": f"/k8s/{name}"},
    } | spec
    spec = {key: value for key, value in spec.items() if value is not None}
    body = {"metadata": metadata, "spec": spec, "status": {"phase": phase}}
    return manifest("v1", "PersistentVolume", name, **body)


def bound(name="data", path=None, size="1Gi", **spec):
    """A provisioned PV and its claim."""
    pv = f"pvc-{name}"
    spec = {
        "claimRef": {"namespace": "shop", "name": name, "uid": f"uid-{name}"},
        "nfs": {"server": "127.0.0.1", "path": path or f"/k8s/shop-{name}-{pv}"},
        "persistentVolumeReclaimPolicy": "Delete",
        "storageClassName": "nfs",
    } | spec
    made_by = {"annotations": {"pv.kubernetes.io/provisioned-by": NAME}}
    return [volume(pv, "Bound", made_by, **spec), claim(name, "Bound", size, volumeName=pv)]


def grant(subject, rules):
    role = {"kind": "ClusterRole", "name": "nfs"}
    return [
        manifest(f"{RBAC}/v1", "ClusterRole", "nfs", rules=rules),
        manifest(f"{RBAC}/v1", "ClusterRoleBinding", "nfs", roleRef=role, subjects=[subject]),
    ]


def waiting(reason, image="x", **more):
    status = {"name": "p", "image": image, "state": {"waiting": {"reason": reason}}} | more
    return {"phase": "Pending", "containerStatuses": [status]}
