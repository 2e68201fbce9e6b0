"""Busybox, for apps and pod sandboxes. With rsync and Python, a STAND-IN for the mover's image."""

from tests.lab.images import (
    BUSYBOX_IMAGE,
    IDLE_COMMAND,
    RSYNC_IMAGE,
    add_programs,
    add_python,
    import_image,
)

MOVER_IMAGE = "docker.io/alpine/ansible:2.20.0"


def import_images(lab, rootfs):
    import_image(lab, [BUSYBOX_IMAGE], rootfs, cmd=IDLE_COMMAND)
    add_programs(lab, rootfs, "rsync")
    import_image(lab, [RSYNC_IMAGE], rootfs, cmd=IDLE_COMMAND)
    add_python(lab, rootfs)
    import_image(lab, [MOVER_IMAGE], rootfs, cmd=IDLE_COMMAND)
