"""The `lab` fixture, and the rule that only a machine which cannot run the lab may skip a test."""

import os
from contextlib import ExitStack, suppress
from functools import cache

import pytest

from tests.lab import diagnosis, lifecycle
from tests.lab.api import ApiError
from tests.lab.host import why_lab_cannot_run
from tests.lab.install import DEFAULT_VERSION
from tests.memory.lab import memory_lab
from tests.safety.kinds_of_scene import build_scene

obstacle = cache(why_lab_cannot_run)
MEMORY = "memory"


def pytest_configure(config):
    pytest.register_assert_rewrite("tests.safety.sweep", "tests.quick.sweeping")
    config.addinivalue_line("markers", "kubernetes(version): run `lab` on this version")
    config.addinivalue_line(
        "markers", "in_memory_too: `lab` is in memory on each commit, and real with the slow tests"
    )


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("in_memory_too"):
        real = pytest.param(None, id="lab", marks=pytest.mark.exhaustive)
        metafunc.parametrize("lab", [MEMORY, real], indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker boots each other version. The longest go first, and quick ones fill the end."""
    for item in items:
        if _has_guests(item):
            item.add_marker(pytest.mark.xdist_group("kernel"))
        if (version := _version_for(item)) not in (None, MEMORY, DEFAULT_VERSION):
            item.add_marker(pytest.mark.xdist_group(version))
    items.sort(key=_turn)


def _turn(item):
    if _has_guests(item):
        return (0, False)
    return (1 if _needs_a_real_lab(item) else 2, not _is_long(item))


def _needs_a_real_lab(item):
    if item.get_closest_marker("twin"):
        return True
    return "lab" in item.fixturenames and _version_for(item) != MEMORY


def _has_guests(item):
    return item.path.parent.name == "kernel"


def _is_long(item):
    folders = ("safety", "versions", "workloads", "gitops", "operations", "cluster")
    return item.path.parent.name in folders


def _version_for(item):
    marker = item.get_closest_marker("kubernetes")
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("lab", marker.args[0] if marker else None)


@pytest.fixture(scope="session")
def lab_of_version():
    """Gives this process's lab of a version, as the last test left it. Boots it on first use."""
    if obstacle():
        pytest.skip(f"THE LAB CANNOT RUN HERE: {obstacle()}")
    labs = {}
    if name := os.environ.get("LAB_NAME"):
        reused = lifecycle.attach(name)
        labs[reused.version] = reused
    usual = next(iter(labs), os.environ.get("LAB_VERSION", DEFAULT_VERSION))

    with ExitStack() as usual_lab, ExitStack() as other_lab:

        def get(version=None):
            version = version or usual
            if version not in labs:
                # Idle clusters cost CPU, so at most one other version stays up.
                stack = usual_lab if version == usual else other_lab
                stack.close()
                lab = lifecycle.temporary_lab(f"pytest-{os.getpid()}-{version}", version)
                labs[version] = stack.enter_context(lab)
                stack.callback(labs.pop, version)
            return labs[version]

        yield get


@pytest.fixture
def lab(request):
    """An empty cluster with empty exports.

    For another version, mark the test `kubernetes("1.20.3")` or parametrize `lab` indirectly.
    """
    version = _version_for(request.node)
    if version == MEMORY:
        with memory_lab() as lab:
            yield lab
        return
    lab = request.getfixturevalue("lab_of_version")(version)
    lab.reset()
    yield lab
    lab.end_commands()
    if not os.environ.get("LAB_NAME"):  # a reused lab keeps the scene, to be looked at
        lab.reset()


@pytest.fixture
def scene_of(lab):
    """Builds a scene. Another call clears the lab for the next."""
    built = []

    def build(*names, **options):
        if built:
            built.pop().close()
            lab.reset()
        built.append(build_scene(lab, names, **options))
        return built[0]

    yield build
    for scene in built:
        scene.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    lab = getattr(item, "funcargs", {}).get("lab")
    if report.failed and lab and not lab.in_memory:
        with suppress(OSError, ApiError):
            if stuck := diagnosis.describe(lab):
                report.sections.append(("Not ready in the lab", stuck))
    return _fail_needless_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_needless_skip((yield))


def _fail_needless_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and not obstacle():
        report.outcome = "failed"
        report.longrepr = f"This machine can run every test, so a skip fails: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter):
    if terminalreporter.stats.get("skipped") and obstacle():
        terminalreporter.write_sep("!", f"LAB TESTS DID NOT RUN: {obstacle()}", red=True)
