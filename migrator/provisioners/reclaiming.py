"""Which folder each release of the legacy provisioner's family reclaims."""

import re
from typing import Literal

from migrator.provisioners.legacy import Instance

Target = Literal["whole path", "last part"]
"""What of a PV's path a release looks for under its export's root."""

_EITHER: set[Target] = {"whole path", "last part"}
_LAST_PART = re.compile(
    r"nfs-client-provisioner[\w-]*:v?[123]\.[\w.-]*$"
    r"|external_storage/nfs-client-provisioner(-arm)?(:latest)?$"
    r"|:v?4\.0\.[12]$"
)
_WHOLE_PATH = re.compile(r":v?4\.0\.0$")


def possible_targets(instances: list[Instance]) -> set[Target]:
    """Both, where the build is not known."""
    return {target for instance in instances for target in _targets_of(instance)} or _EITHER


def _targets_of(instance: Instance) -> set[Target]:
    image = instance.image.partition("@")[0]
    if instance.lineage == "in-house":
        return _EITHER
    if _LAST_PART.search(image):
        return {"last part"}
    return {"whole path"} if _WHOLE_PATH.search(image) else _EITHER
