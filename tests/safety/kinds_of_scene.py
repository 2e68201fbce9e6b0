"""Chooses the kind of scene that a scenario needs."""

from tests.safety.hand_written_scene import HandWrittenScene
from tests.safety.inline_scene import InlineScene
from tests.safety.rolling_scene import RollingScene
from tests.safety.scene import COPY, HAND_WRITTEN, INLINE, ROLLING, Scene

_KINDS = {INLINE: InlineScene, ROLLING: RollingScene, HAND_WRITTEN: HandWrittenScene}


def build_scene(lab, names, scenario=COPY, **options):
    kind = _KINDS.get(scenario, Scene)
    return kind(lab, names, scenario=scenario, **options)
