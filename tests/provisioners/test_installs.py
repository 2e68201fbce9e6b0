"""What the destinations render, given to real API servers and run with their stand-ins."""

import pytest

from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.provisioners.catalog import DESTINATIONS
from tests.lab.install import DEFAULT_VERSION, OLDEST_VERSION
from tests.lab.scenes import folder_of, manifest, pv_of, wait_bound
from tests.lab.servers import FIRST_SERVER, NEW_EXPORT
from tests.routes.scenarios import BACKING_CLASS, backing_disk
from tests.standins.launch import start_csi, start_ganesha

EXPORT = Folder.at(FIRST_SERVER, NEW_EXPORT, NEW_EXPORT)
GANESHA = {"backing_class": BACKING_CLASS, "backing_size": "10Gi", "mover": "job"}


INSTALLED = ("subdir", "csi", "ganesha")


def installed(lab, options, deletion, mount_options):
    destination, version = DESTINATIONS[options.to], f"v{lab.version}"
    install = destination.install(EXPORT, mount_options, options)
    if not lab.api.get("Namespace", install.namespace):
        labels = {"labels": destination.namespace_labels()}
        lab.api.create(manifest("v1", "Namespace", install.namespace, metadata=labels))
    for obj in destination.manifests(install, options, version):
        # Unlike a plain create, an apply fails on a field that the server does not know.
        lab.api.apply(obj)
    parameters = destination.class_parameters(install, deletion, {}, version)
    fields = {"provisioner": install.provisioner, "parameters": parameters}
    lab.api.create(manifest("storage.k8s.io/v1", "StorageClass", options.to, **fields))


def claim_and_write(lab, name):
    spec = {
        "accessModes": ["ReadWriteMany"],
        "storageClassName": name,
        "resources": {"requests": {"storage": "1Mi"}},
    }
    lab.api.create(manifest("v1", "PersistentVolumeClaim", name, "default", spec=spec))
    wait_bound(lab, "default", name)
    container = {
        "name": "writer",
        "image": "localhost/lab/busybox:1",
        "command": ["touch", "/data/written"],
        "securityContext": {"runAsUser": 1234},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    pod = {"restartPolicy": "Never", "containers": [container], "volumes": volumes}
    lab.api.create(manifest("v1", "Pod", name, "default", spec=pod))


@pytest.mark.parametrize("lab", [DEFAULT_VERSION, OLDEST_VERSION], indirect=True)
@pytest.mark.exhaustive
def test_every_destination_provisions_mounts_and_reclaims(lab):
    start_csi(lab)
    start_ganesha(lab)
    backing_disk(lab)
    secret = {"image_pull_secret": ["mirror"]}
    installed(lab, Options(to="csi", **secret), "archive", [])
    installed(lab, Options(to="subdir", **secret), "archive", ["vers=4.1"])
    installed(lab, Options(to="ganesha", **GANESHA, **secret), "archive", [])
    for name in INSTALLED:
        claim_and_write(lab, name)
    folders = {name: folder_of(lab, "default", name) for name in INSTALLED}
    pvs = [pv_of(lab, "default", name)["metadata"]["name"] for name in INSTALLED]
    assert folders["csi"].name == f"default-csi-{pvs[1]}"
    for name, folder in folders.items():
        lab.wait(f"a write to the {name} volume", (folder / "written").exists)
        lab.api.delete("Pod", name, "default")
        lab.api.delete("PersistentVolumeClaim", name, "default")
    lab.wait("the PVs to go", lambda: not any(lab.api.get("PersistentVolume", pv) for pv in pvs))

    assert not any(folder.exists() for folder in folders.values())
    archived = {
        name
        for name, folder in folders.items()
        if (folder.parent / f"archived-{folder.name}/written").exists()
    }
    assert archived == ({"subdir", "csi"} if lab.minor > 20 else {"subdir"})
