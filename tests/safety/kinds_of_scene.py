"""Chooses the kind of scene that a scenario needs."""

from tests.safety.disk_scene import DiskScene
from tests.safety.hand_written_scene import HandWrittenScene
from tests.safety.inline_scene import InlineScene
from tests.safety.rolling_scene import RollingScene
from tests.safety.scene import (
    COPY,
    DISK_TO_DISK,
    DISK_TO_NFS,
    HAND_WRITTEN,
    INLINE,
    ONE_POD_TO_NFS,
    ROLLING,
    TWIN_SCENARIOS,
    Scene,
)
from tests.safety.twin_scene import TwinScene

_KINDS = {INLINE: InlineScene, ROLLING: RollingScene, HAND_WRITTEN: HandWrittenScene}
_KINDS |= dict.fromkeys((DISK_TO_DISK, DISK_TO_NFS, ONE_POD_TO_NFS), DiskScene)
_KINDS |= dict.fromkeys(TWIN_SCENARIOS.values(), TwinScene)


def build_scene(lab, names, scenario=COPY, **options):
    kind = _KINDS.get(scenario, Scene)
    return kind(lab, names, scenario=scenario, **options)
