"""Logging in as the operator's ssh would."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from migrator.model.errors import UnreachableError
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.well_known import JOB_VARIABLE
from migrator.transfer.ssh.config import HostConfig
from migrator.transfer.ssh.logins import Logins
from tests.lab.host import LAB_HOME
from tests.lab.waiting import wait
from tests.transfer.hosts import Host, Volumes, free_port, make_key

EXPORT = Folder.at("nas", "/srv/old", "/srv/old")


def reaches(mover):
    return mover.inspect([EXPORT])[EXPORT].exists


def refusal(mover):
    with pytest.raises(UnreachableError) as error:
        reaches(mover)
    return f"{error.value.message} {error.value.fix}"


def use_key(operator, path):
    config = operator.config.read_text()
    operator.config.write_text(config.replace(f"{operator.folder}/id\n", f"{path}\n"))


@contextmanager
def agent_with(key, socket):
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            wait("the agent", socket.exists)
            add = ["env", f"SSH_AUTH_SOCK={socket}", "ssh-add", "-q", key]
            wait("the key", lambda: subprocess.run(add).returncode == 0)
            yield
        finally:
            agent.terminate()


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("", "is not in known_hosts. Run `ssh nas true`"),
        ("{name} {stranger}", "differs from the one in known_hosts"),
        ("{name} {key}\n@revoked * {key}", "revoked"),
        ("@cert-authority * {stranger}", "cannot check host certificates"),
    ],
)
def test_an_untrusted_host_key_is_refused(mover, nas, other, operator, lines, said):
    operator.knows(nas, first="StrictHostKeyChecking no")
    name = f"[127.0.0.1]:{nas.port}"
    operator.known_hosts.write_text(lines.format(name=name, key=nas.key, stranger=other.key) + "\n")
    assert said in refusal(mover)


@pytest.mark.parametrize("form", ["hashed", "wildcard", "second-type"])
def test_known_hosts_is_read_as_ssh_reads_it(mover, nas, other, operator, form):
    name = "[127.0.0.?]:*" if form == "wildcard" else f"[127.0.0.1]:{nas.port}"
    key = nas.other_key if form == "second-type" else nas.key
    operator.known_hosts.write_text(f"@cert-authority * {other.key}\n{name} {key}\n")
    if form == "hashed":
        subprocess.run(["ssh-keygen", "-Hf", operator.known_hosts], check=True, capture_output=True)
    assert reaches(mover)


def test_include_and_a_chain_of_jumps(mover, nas, other, operator, tmp_path):
    (tmp_path / "included").write_text(
        f"Host nas\n ProxyJump other,root@inner:{other.port}\nHost inner\n HostKeyAlias inner\n"
    )
    operator.knows(nas, other, first=f"Include {tmp_path}/included")
    assert "host key of inner" in refusal(mover)

    with operator.known_hosts.open("a") as known_hosts:
        known_hosts.write(f"inner {other.key}\n")
    logins = other.log.read_text().count("Accepted publickey")
    assert reaches(mover)
    assert other.log.read_text().count("Accepted publickey") == logins + 2


def test_a_proxy_command(mover_with, nas, operator):
    operator.knows(nas, first=f"ProxyCommand {LAB_HOME}/debian/bin/busybox nc %h %p")
    assert reaches(mover_with())
    operator.knows(nas, first="ProxyCommand sh -c 'echo no tunnel today >&2'")
    assert "no tunnel today" in refusal(mover_with())


def test_a_key_in_the_agent_serves_both_servers(mover, nas, other, operator, tmp_path):
    operator.knows(nas, other, first=f"IdentityAgent {tmp_path}/agent")
    use_key(operator, tmp_path / "absent")
    volumes = Volumes(nas, other)
    volumes.edit("touch file")
    with agent_with(operator.folder / "id", tmp_path / "agent"):
        volumes.sync(mover)
    volumes.assert_equal()


@pytest.mark.parametrize(("passphrase", "fix"), [("", "ssh-copy-id nas"), ("secret", "ssh-add ")])
def test_a_refused_key_names_the_fix(mover, operator, tmp_path, passphrase, fix):
    make_key(tmp_path / "key", passphrase=passphrase)
    use_key(operator, tmp_path / "key")
    assert fix in refusal(mover)


def test_a_closed_port_and_a_login_with_no_shell(mover_with):
    assert "Connection refused" in refusal(mover_with(ssh=f"nas:{free_port()}"))
    assert "--mover job" in refusal(mover_with(ssh="closed@nas"))


def test_a_certificate_and_a_server_that_allows_two_sessions(mover, operator, tmp_path):
    authority = make_key(tmp_path / "authority")
    make_key(tmp_path / "key", "rsa")
    sign = ["ssh-keygen", "-qs", tmp_path / "authority", "-I", "test", "-n", "root"]
    subprocess.run([*sign, tmp_path / "key.pub"], check=True)
    (tmp_path / "banner").write_text("Authorised use only\n")
    settings = f"MaxSessions 2\nBanner {tmp_path}/banner\n"
    host = Host("nas", tmp_path / "host", f"cert-authority {authority}", settings)
    try:
        operator.knows(host)
        use_key(operator, tmp_path / "key")
        with ThreadPoolExecutor(12) as threads:
            assert all(threads.map(reaches, [mover] * 24))
    finally:
        host.stop()


def test_a_connection_is_kept_warm(mover, nas):
    logins = nas.log.read_text().count("Accepted publickey")
    assert all(reaches(mover) for _ in range(12))
    assert nas.log.read_text().count("Accepted publickey") == logins + 1


def test_the_job_needs_no_openssh_where_the_runtime_gives_its_uid_a_name(monkeypatch, tmp_path):
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/config").write_text("Host nas\n Port 2222\n")
    for name, value in (("PATH", tmp_path), ("HOME", tmp_path), (JOB_VARIABLE, "uid")):
        monkeypatch.setenv(name, str(value))
    assert HostConfig.resolve(Logins(Options()).of("nas")).port == 2222
