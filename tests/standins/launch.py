"""Imports a stand-in's images and starts its process, which the next reset ends."""

import sys
import tempfile
from pathlib import Path

from tests.lab import images
from tests.lab.host import CHECKOUT
from tests.lab.scenes import manifest

CSI_IMAGES = (
    *("nfsplugin:v4.13.4", "nfsplugin:v4.1.0", "csi-provisioner:v6.3.0", "csi-provisioner:v3.2.0"),
    *("csi-node-driver-registrar:v2.17.0", "csi-node-driver-registrar:v2.5.1"),
    *("livenessprobe:v2.19.0", "livenessprobe:v2.7.0", "csi-resizer:v2.2.0"),
)
LOCAL_CLASS = "node-local"
GANESHA_IMAGE = "nfs-provisioner:v4.0.8"

_IDLE = """#!/bin/sh
trap 'exit 0' TERM
for word; do
  case $word in --health-port=* | --http-endpoint=*) httpd -p "${word##*[=:]}" -h /www ;; esac
done
sleep 2147483647 & wait
"""


def start_csi(lab):
    return _start(lab, "csi")


def start_ganesha(lab, node=None):
    """With a guest `node`, the server is the real one. Import the images before that boots."""
    return _start(lab, "ganesha", *([node.address] if node else []))


def start_local(lab):
    """With its class."""
    lab.api.create(
        manifest(
            "storage.k8s.io/v1",
            "StorageClass",
            LOCAL_CLASS,
            provisioner="example.com/node-local",
            volumeBindingMode="WaitForFirstConsumer",
        )
    )
    return lab.spawn([sys.executable, "-m", "tests.standins.local"], cwd=CHECKOUT)


def _start(lab, module, *arguments):
    import_idle_images(lab)
    return lab.spawn([sys.executable, "-m", f"tests.standins.{module}", *arguments], cwd=CHECKOUT)


def import_idle_images(lab):
    imported = lab.dir / "idle-standins.imported"
    if not imported.exists():
        with tempfile.TemporaryDirectory(dir=lab.dir) as folder:
            rootfs = Path(folder)
            images.add_busybox(lab, rootfs)
            (rootfs / "www").mkdir()
            (rootfs / "www/healthz").write_text("ok")
            (rootfs / "idle").write_text(_IDLE)
            (rootfs / "idle").chmod(0o755)
            (rootfs / "nfsplugin").symlink_to("idle")
            tags = [f"registry.k8s.io/sig-storage/{tag}" for tag in (*CSI_IMAGES, GANESHA_IMAGE)]
            images.import_image(lab, tags, rootfs, entrypoint=["/idle"])
        imported.touch()
