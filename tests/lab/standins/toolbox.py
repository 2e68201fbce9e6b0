"""Busybox, for apps and pod sandboxes; with rsync, a STAND-IN for the Job mover's image."""

from tests.lab.images import BUSYBOX_IMAGE, IDLE_COMMAND, RSYNC_IMAGE, add_programs, import_image

MOVER_IMAGE = "docker.io/instrumentisto/rsync-ssh:alpine3.23-r3"


def import_images(lab, rootfs):
    import_image(lab, [BUSYBOX_IMAGE], rootfs, cmd=IDLE_COMMAND)
    add_programs(lab, rootfs, "rsync")
    import_image(lab, [RSYNC_IMAGE, MOVER_IMAGE], rootfs, cmd=IDLE_COMMAND)
