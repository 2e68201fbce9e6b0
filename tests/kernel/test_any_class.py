"""A pod that stays copies from kernel NFS to its node's disk, with a lookout on the server."""

import pytest

from tests.kernel.journey import sync_back_under_edits, to_new_volumes_under_edits
from tests.kernel.scene import SCENE_TIMEOUT, Scene
from tests.lab import scenes

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(SCENE_TIMEOUT)]


def free_disk_on(lab, node):
    node.run("mkdir -p /var/disk")
    provisioner = "kubernetes.io/no-provisioner"
    lab.api.create(
        scenes.manifest("storage.k8s.io/v1", "StorageClass", "disk", provisioner=provisioner)
    )
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node.name]}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "10Gi"},
        "storageClassName": "disk",
        "local": {"path": "/var/disk"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    lab.api.create(scenes.manifest("v1", "PersistentVolume", "disk", spec=spec))


def test_only_what_the_server_heard_is_copied_in_the_downtime_and_nothing_is_lost(lab):
    """The sync-back makes the old folder equal to the disk, so the judge sees what that lacked."""
    scene = Scene(lab, "newest")
    app = scene.add_app("web", "4.2")
    free_disk_on(lab, scene.nodes[0])
    scene.plan("--to", "class", "--dest-class", "disk", to_an_export=False)

    output = to_new_volumes_under_edits(scene).output

    assert "(watched changes only)" in output.partition("last sync")[2].partition("\n")[0]
    assert "slow way" not in output
    assert scenes.pv_of(lab, "shop", app.claim)["metadata"]["name"] == "disk"
    app.wait_running()
    sync_back_under_edits(scene)
