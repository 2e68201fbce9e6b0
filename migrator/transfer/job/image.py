"""The image that the mover's Jobs run."""

from migrator.model.images import image_for
from migrator.model.options import MoverOptions

# Alpine with rsync, for seven architectures. Its makers never move an -rN tag.
DEFAULT_IMAGE = "docker.io/instrumentisto/rsync-ssh:alpine3.23-r3"


def mover_image(options: MoverOptions) -> str:
    return image_for("mover", DEFAULT_IMAGE, options)
