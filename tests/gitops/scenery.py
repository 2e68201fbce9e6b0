"""A legacy install and writing apps, with the manifests that a repository would hold of them."""

from tests.gitops.repository import as_written
from tests.lab import scenes
from tests.lab.scenes import manifest
from tests.workloads.scenery import NS, replicated

CLASS = f"StorageClass/{scenes.LEGACY_CLASS}"
OLD_PROVISIONER = "Deployment/default/nfs-client-provisioner"


def storage(lab):
    scenes.legacy_install(lab, running=False)
    return [
        as_written(lab, "StorageClass", scenes.LEGACY_CLASS),
        as_written(lab, "Deployment", "nfs-client-provisioner", "default"),
    ]


def claim(name, **metadata):
    spec = {
        "accessModes": ["ReadWriteMany"],
        "storageClassName": scenes.LEGACY_CLASS,
        "resources": {"requests": {"storage": "1Gi"}},
    }
    return manifest("v1", "PersistentVolumeClaim", name, NS, metadata=metadata, spec=spec)


def deployment(name):
    return manifest("apps/v1", "Deployment", name, NS, spec=replicated(name))


def app(lab, name, **claim_metadata):
    """Its PVC is there and bound, since the legacy provisioner binds none any more."""
    scenes.legacy_volume(lab, NS, name)
    return [claim(name, **claim_metadata), deployment(name)]


def folders_of(lab, *claims):
    return [scenes.folder_of(lab, NS, name) for name in claims]


def codes(plan, severity):
    return [(f["code"], f["object"]) for f in plan["findings"] if f["severity"] == severity]


def words(result):
    return " ".join(result.output.split())


def wait_until_healed(lab, name):
    """Shows that the controller does undo a plain scale-down."""
    lab.api.patch("Deployment", name, {"spec": {"replicas": 0}}, NS)
    lab.wait(f"{name} to heal", lambda: lab.api.get("Deployment", name, NS)["spec"]["replicas"])
    scenes.wait_ready(lab, "Deployment", NS, name)
