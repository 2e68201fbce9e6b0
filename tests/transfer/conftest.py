import os
import shutil
from contextlib import ExitStack, closing

import pytest

from tests.lab.host import why_lab_cannot_run
from tests.lab.servers_like import put_programs
from tests.transfer.hosts import Host, Operator, Volumes, ssh_mover
from tests.transfer.job_mover import MoverInLab
from tests.transfer.relay import Relay


@pytest.fixture(scope="session")
def lab_host():
    """For a test that needs root and GNU's tools, if no lab."""
    if obstacle := why_lab_cannot_run():
        pytest.skip(f"THE LAB CANNOT RUN HERE: {obstacle}")


@pytest.fixture(scope="session")
def ssh_world(tmp_path_factory, lab_host):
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
        yield lambda **options: movers.enter_context(closing(ssh_mover(**options)))


@pytest.fixture
def mover(mover_with):
    return mover_with()


@pytest.fixture
def volumes(nas):
    return Volumes(nas)


@pytest.fixture
def new_mover(lab, monkeypatch, tmp_path_factory):
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(variable, "*")
    programs, keys = tmp_path_factory.mktemp("bin"), lab.dir / "home/.ssh"
    settings = f"-F none -o User=root -i {keys}/id_ed25519 -o UserKnownHostsFile={keys}/known_hosts"
    put_programs(programs, {"ssh": f'exec {shutil.which("ssh")} {settings} "$@"'})
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    movers = []
    yield lambda *args, **options: movers.append(MoverInLab(lab, *args, **options)) or movers[-1]
    for mover in movers:
        mover.close()


@pytest.fixture
def relay(nas, other, operator):
    with closing(Relay(nas.port)) as relay:
        operator.knows(nas, other, first=f"Host nas\n Port {relay.port}\n HostKeyAlias nas")
        with operator.known_hosts.open("a") as known_hosts:
            known_hosts.write(f"nas {nas.key}\n")
        yield relay
