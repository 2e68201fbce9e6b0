"""Chooses the kind of scene that a scenario needs."""

from tests.safety.inline_scene import InlineScene
from tests.safety.rolling_scene import RollingScene
from tests.safety.scene import COPY, INLINE, ROLLING, Scene


def build_scene(lab, names, scenario=COPY, **options):
    kind = {INLINE: InlineScene, ROLLING: RollingScene}.get(scenario, Scene)
    return kind(lab, names, scenario=scenario, **options)
