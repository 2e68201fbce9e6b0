"""Which image to run, given the operator's overrides."""

from migrator.model.options import MoverOptions

IMAGE_FAULTS = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")


def image_for(name: str, default: str, options: MoverOptions) -> str:
    """`default` starts with its registry, which --registry replaces."""
    if name in options.image:
        return options.image[name]
    if options.registry:
        return f"{options.registry.rstrip('/')}/{default.partition('/')[2]}"
    return default
