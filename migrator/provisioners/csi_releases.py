"""The releases of csi-driver-nfs that migrate installs, and what each can do."""

import re
from dataclasses import dataclass

from migrator.model.errors import UsageError
from migrator.model.images import image_for
from migrator.model.options import Options
from migrator.model.snapshot import minor_version

_REGISTRY = "registry.k8s.io/sig-storage"
_FIRST_THAT_ARCHIVES = (4, 5)
_FIRST_THAT_OBEYS_ITS_UMASK = (4, 2)


@dataclass(frozen=True)
class Release:
    chart_version: str
    oldest_kubernetes: int
    tags: dict[str, str]
    """Each image's tag, by the name that --image knows it by."""
    health_flag: str
    sidecar_flags: tuple[str, ...] = ()

    def images(self, options: Options) -> dict[str, str]:
        return {
            name: image_for(name, f"{_REGISTRY}/{IMAGES[name][0]}:{tag}", options)
            for name, tag in self.tags.items()
        }

    @property
    def archives(self) -> bool:
        return can_archive(self.tags["driver"])

    @property
    def modes_from_class(self) -> bool:
        return takes_modes_from_class(self.tags["driver"])


IMAGES = {
    "driver": ("nfsplugin", "nfs"),
    "provisioner": ("csi-provisioner", "csiProvisioner"),
    "resizer": ("csi-resizer", "csiResizer"),
    "registrar": ("csi-node-driver-registrar", "nodeDriverRegistrar"),
    "liveness": ("livenessprobe", "livenessProbe"),
}
"""Each image's repository, and its key in the chart's values."""

RELEASES = (
    Release(
        "4.13.4",
        21,
        {
            "driver": "v4.13.4",
            "provisioner": "v6.3.0",
            "resizer": "v2.2.0",
            "registrar": "v2.17.0",
            "liveness": "v2.19.0",
        },
        "--http-endpoint=localhost:",
        ("--feature-gates=VolumeAttributesClass=false",),
    ),
    Release(
        "v4.1.0",
        20,
        {"driver": "v4.1.0", "provisioner": "v3.2.0", "registrar": "v2.5.1", "liveness": "v2.7.0"},
        "--health-port=",
    ),
)


def release_for(version: str | None) -> Release:
    """The newest that supports a Kubernetes version."""
    minor = minor_version(version)
    for release in RELEASES:
        if minor is None or minor >= release.oldest_kubernetes:
            return release
    raise UsageError(
        f"The last csi-driver-nfs for Kubernetes {version} resets a volume's mode at every mount.",
        "Use --to subdir, or upgrade the cluster to 1.21 first.",
    )


def can_archive(image: str) -> bool:
    return not _is_older(image, _FIRST_THAT_ARCHIVES)


def takes_modes_from_class(image: str) -> bool:
    """Such a driver gives a new folder exactly the class's mountPermissions, 000 included. Unless
    its flag sets a mode too, it changes nothing that it mounts."""
    return _is_older(image, _FIRST_THAT_OBEYS_ITS_UMASK)


def _is_older(image: str, version: tuple[int, int]) -> bool:
    """Judges by the tag. One that is no version is taken for a recent release."""
    match = re.search(r"(?:^|:)v(\d+)\.(\d+)\.", image)
    return match is not None and (int(match[1]), int(match[2])) < version
