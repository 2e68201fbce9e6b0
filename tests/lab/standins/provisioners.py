"""STAND-INS for the legacy and the subdir provisioner; provisioner.sh plays both."""

import shutil
from pathlib import Path

from tests.lab.images import add_programs

LEGACY_IMAGE = "quay.io/external_storage/nfs-client-provisioner:latest"
SUBDIR_IMAGE = "registry.k8s.io/sig-storage/nfs-subdir-external-provisioner:v4.0.2"


def import_images(lab, rootfs):
    add_programs(lab, rootfs, "curl", "jq")
    shutil.copy(Path(__file__).with_name("provisioner.sh"), rootfs / "provisioner")
    (rootfs / "provisioner").chmod(0o755)
    lab.import_image(LEGACY_IMAGE, rootfs, ["/provisioner", "legacy"])
    lab.import_image(SUBDIR_IMAGE, rootfs, ["/provisioner", "subdir"])
