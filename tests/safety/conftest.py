import pytest

from tests.safety.scene import Scene

pytest.register_assert_rewrite("tests.safety.sweep")


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    counts = [dict(report.user_properties).get("crash points") for report in reports]
    for line in sorted(filter(None, counts)):
        terminalreporter.write_line(line)


@pytest.fixture
def scene_of(lab):
    """Builds a scene. Another call clears the lab for the next."""
    built = []

    def build(*names, **options):
        if built:
            built.pop().close()
            lab.reset()
        built.append(Scene(lab, names, **options))
        return built[0]

    yield build
    for scene in built:
        scene.close()
