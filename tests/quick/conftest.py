from contextlib import ExitStack, closing

import pytest

from tests.memory.lab import memory_lab
from tests.safety.kinds_of_scene import build_scene


@pytest.fixture
def memory():
    with memory_lab() as lab:
        yield lab


@pytest.fixture(params=["memory", pytest.param("lab", marks=pytest.mark.twin)])
def either(request):
    """The lab in memory, and then the real one."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def scene_in_either(either):
    with ExitStack() as scenes:
        yield lambda *names, **more: scenes.enter_context(
            closing(build_scene(either, names, **more))
        )


def pytest_terminal_summary(terminalreporter):
    passed = (dict(report.user_properties) for report in terminalreporter.getreports("passed"))
    if counts := [said["points in memory"] for said in passed if "points in memory" in said]:
        terminalreporter.write_line(
            f"In memory, {sum(counts)} crashes in {len(counts)} cells passed."
        )
