"""LAB_IMAGES, on the lab's own node and on a guest."""

import gzip
import os
import shutil

import pytest

from tests.kernel.scene import SCENE_TIMEOUT
from tests.lab import guests, images, install, lifecycle
from tests.lab.host import LAB_HOME
from tests.lab.scenes import manifest
from tests.lab.standins.provisioners import LEGACY_IMAGE, SUBDIR_IMAGE

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(SCENE_TIMEOUT)]


def output_of(lab, node, image):
    name = f"{node}-{len(lab.api.list('Pod'))}"
    containers = [{"name": "main", "image": image}]
    spec = {"nodeName": node, "restartPolicy": "Never", "containers": containers}
    lab.api.create(manifest("v1", "Pod", name, "default", spec=spec))

    def has_ended():
        return lab.api.get("Pod", name, "default")["status"]["phase"] in ("Succeeded", "Failed")

    lab.wait(f"pod {name} to end", has_ended, guests.PATIENCE)
    return lab.kubectl("logs", name).stdout


@pytest.mark.usefixtures("lab_of_version")  # skips where no lab can run
def test_archives_replace_the_stand_ins(tmp_path, monkeypatch):
    archives = {LEGACY_IMAGE: tmp_path / "legacy.tar", SUBDIR_IMAGE: tmp_path / "subdir.tar.gz"}
    install.install()
    (root := tmp_path / "root").mkdir()
    shutil.copy(LAB_HOME / "debian/bin/busybox", root / "echo")
    for image, path in archives.items():
        content = images.image_archive([image], root, cmd=["/echo", path.name])
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    monkeypatch.setenv("LAB_IMAGES", os.pathsep.join(map(str, archives.values())))

    with lifecycle.temporary_lab(f"supplied-{os.getpid()}") as supplied:
        (guest,) = guests.boot(supplied).nodes
        for node in ("lab", guest.name):
            for image, path in archives.items():
                assert output_of(supplied, node, image) == f"{path.name}\n"
