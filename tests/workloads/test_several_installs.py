"""Two classes on two servers, in one plan."""

import pytest

from tests.lab import scenes
from tests.workloads.scenery import NS

SECOND = {
    "provisioner": "nfs",
    "class_name": "kept",
    "server": "127.0.0.2",
    "export": "/srv/nfs2/data",
    "reclaim_policy": "Retain",
    "mount_options": ("vers=3",),
}


@pytest.mark.exhaustive
def test_each_volume_stays_on_its_server_with_its_own_settings(lab):
    installs = {
        "one": scenes.legacy_install(lab, running=False),
        "two": scenes.legacy_install(lab, name="two", running=False, **SECOND),
    }
    old = {
        name: scenes.legacy_volume(lab, NS, name, install=install, files={"kept": name})
        for name, install in installs.items()
    }

    lab.migrate("plan", "--no-measure")
    lab.migrate("apply", "--yes")
    lab.migrate("finalize", "--yes")

    for name, install in installs.items():
        spec = scenes.pv_of(lab, NS, name)["spec"]
        assert spec["nfs"]["server"] == install.server
        assert spec["nfs"]["path"].startswith(f"{install.export}/")
        assert spec["nfs"]["path"] != old[name].nfs_path
        assert spec["storageClassName"] == install.class_name
        assert spec["persistentVolumeReclaimPolicy"] == install.reclaim_policy
        assert tuple(spec.get("mountOptions", ())) == install.mount_options
        assert (scenes.folder_of(lab, NS, name) / "kept").read_text() == name
