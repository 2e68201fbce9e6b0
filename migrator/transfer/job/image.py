"""The image that the mover's Jobs run."""

from migrator.model.images import image_for
from migrator.model.options import MoverOptions

# Alpine with Python and rsync, for six architectures. The tag is that of the Ansible in it,
# which is not used.
DEFAULT_IMAGE = "docker.io/alpine/ansible:2.20.0"


def mover_image(options: MoverOptions) -> str:
    return image_for("mover", DEFAULT_IMAGE, options)
