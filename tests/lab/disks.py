"""Apps whose claims are on the nodes' own disks, and the classes that they can move to."""

from tests.lab import scenes, writers
from tests.lab.scenes import manifest
from tests.lab.servers import NEW_EXPORT
from tests.lab.standins.provisioners import SUBDIR_IMAGE
from tests.standins.launch import start_local
from tests.standins.local import NAME

OLD_DISKS, NFS_CLASS = "old-disks", "nfs-client"


def start_disks(lab):
    """Two classes of the stand-in for a node-local provisioner."""
    start_local(lab)
    settings = {"provisioner": NAME, "volumeBindingMode": "WaitForFirstConsumer"}
    lab.api.create(manifest("storage.k8s.io/v1", "StorageClass", OLD_DISKS, **settings))


def start_nfs_class(lab):
    scenes.legacy_install(
        lab,
        name="subdir",
        image=SUBDIR_IMAGE,
        provisioner="example.com/subdir",
        class_name=NFS_CLASS,
        export=NEW_EXPORT,
    )


def claim_spec(mode="ReadWriteOnce", size="1Gi", storage_class=OLD_DISKS):
    return {
        "accessModes": [mode],
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": size}},
    }


def disk_claim(lab, namespace, name, **spec):
    """It is bound once a pod asks for it."""
    scenes.ensure_namespace(lab, namespace)
    lab.api.create(
        manifest("v1", "PersistentVolumeClaim", name, namespace, spec=claim_spec(**spec))
    )


def fill(lab, namespace, claim, files):
    """Returns its folder."""
    scenes.wait_bound(lab, namespace, claim)
    folder = scenes.folder_of(lab, namespace, claim)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def set_on_disks(lab, namespace, name, replicas=2):
    """A StatefulSet that writes. Returns its claims' names."""
    scenes.ensure_namespace(lab, namespace)
    labels = {"labels": {"app": name}}
    spec = {
        "serviceName": name,
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": labels, "spec": writers.writer_pod(namespace, templates=["data"])},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}],
    }
    lab.api.create(manifest("apps/v1", "StatefulSet", name, namespace, metadata=labels, spec=spec))
    scenes.wait_ready(lab, "StatefulSet", namespace, name)
    claims = [f"data-{name}-{ordinal}" for ordinal in range(replicas)]
    writers.wait_writing(lab, namespace, *claims)
    return claims
