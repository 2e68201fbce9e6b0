from contextlib import ExitStack, closing

import pytest

from tests.lab.host import why_lab_cannot_run
from tests.transfer.hosts import Host, Operator, Volumes, new_mover


@pytest.fixture(scope="session")
def ssh_world(tmp_path_factory):
    if obstacle := why_lab_cannot_run():
        pytest.skip(f"THE LAB CANNOT RUN HERE: {obstacle}")
    folder = tmp_path_factory.mktemp("ssh")
    operator = Operator(folder / "operator")
    with ExitStack() as running:
        hosts = []
        for name in ("nas", "other"):
            hosts.append(Host(name, folder / name, operator.key))
            running.callback(hosts[-1].stop)
        yield operator, *hosts


@pytest.fixture
def operator(ssh_world):
    operator, *hosts = ssh_world
    operator.knows(*hosts)
    with operator.at_work():
        yield operator


@pytest.fixture
def nas(ssh_world, operator):
    yield ssh_world[1]
    ssh_world[1].reset()


@pytest.fixture
def other(ssh_world, operator):
    yield ssh_world[2]
    ssh_world[2].reset()


@pytest.fixture
def mover_with(nas):
    with ExitStack() as movers:
        yield lambda **options: movers.enter_context(closing(new_mover(**options)))


@pytest.fixture
def mover(mover_with):
    return mover_with()


@pytest.fixture
def volumes(nas):
    return Volumes(nas)
