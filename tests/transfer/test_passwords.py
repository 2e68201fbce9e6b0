"""Servers that take only a password, for SSH and for sudo, and one that hides what it takes."""

import os
import pty
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress

import paramiko
import pytest

from migrator.model.errors import UnreachableError
from migrator.transfer.mover import Intent
from migrator.transfer.ssh.config import HostConfig
from migrator.transfer.ssh.connection import Connection
from migrator.transfer.ssh.logins import Login
from tests.transfer.hosts import Host, Volumes, make_key

PASSWORD = 'a "secret" $word'
BY_PASSWORD = "Match User nasuser\n AuthenticationMethods password\n"
AS_THE_USER = {"ssh": "nasuser@box", "sudo": True}


@pytest.fixture
def box(operator, nas, tmp_path, monkeypatch):
    """It has a port of its own, so no password of another test is remembered for it."""
    host = Host("box", tmp_path / "box", operator.key, BY_PASSWORD)
    operator.knows(host, nas)
    monkeypatch.delenv("MIGRATE_SSH_PASSWORD", raising=False)
    monkeypatch.delenv("MIGRATE_SUDO_PASSWORD", raising=False)
    yield host
    host.stop()


def refusal(volumes, mover):
    with pytest.raises(UnreachableError) as error:
        volumes.sync(mover)
    return f"{error.value.message} {error.value.fix}"


def test_one_variable_serves_ssh_and_sudo_and_is_stored_nowhere(box, mover_with, monkeypatch, nas):
    volumes = Volumes(box)
    volumes.edit("touch file; chown 1234 file")
    said = refusal(volumes, mover_with(**AS_THE_USER))
    assert "MIGRATE_SSH_PASSWORD" in said
    assert "--mover job" in said

    monkeypatch.setenv("MIGRATE_SSH_PASSWORD", PASSWORD)
    volumes.sync(mover_with(**AS_THE_USER), final=True)

    volumes.assert_equal()
    assert box.run("grep -rlF secret /var/tmp /run/home || true") == ""
    inbound = Volumes(nas, box, "inbound").copy
    between = mover_with(ssh=["box=nasuser@box"], sudo=True)
    findings = between.preflight([Intent("it", inbound.source, inbound.destination.root, 1, 1)])
    assert ["needs a password" in f.message for f in findings if f.code == "servers-apart"] == [
        True
    ]


def test_a_wrong_password_is_tried_once(box, mover_with, monkeypatch):
    monkeypatch.setenv("MIGRATE_SSH_PASSWORD", "wrong")
    for _ in range(2):
        assert "refused the password" in refusal(Volumes(box), mover_with(**AS_THE_USER))
    assert box.log.read_text().count("Failed password") == 1


def test_a_wrong_password_for_sudo_is_named(box, mover_with, monkeypatch):
    monkeypatch.setenv("MIGRATE_SSH_PASSWORD", PASSWORD)
    monkeypatch.setenv("MIGRATE_SUDO_PASSWORD", "wrong")
    assert "sudo on nasuser@box refused" in refusal(Volumes(box), mover_with(**AS_THE_USER))


def test_a_terminal_is_asked_once_for_each(box):
    program = (
        "from migrator.model.folders import Folder; from tests.transfer.hosts import ssh_mover\n"
        "for _ in range(2):\n"
        f"    print(ssh_mover(**{AS_THE_USER}).inspect([Folder.at('box', '/srv/old')]))"
    )
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", sys.executable, "-c", program]
    screen, answered = "", 0
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs), suppress(OSError):
        os.close(theirs)
        while True:
            screen += os.read(ours, 4096).decode()
            if screen.count("assword of ") > answered:
                answered += 1
                os.write(ours, f"{PASSWORD}\n".encode())
    os.close(ours)
    assert (answered, screen.count("exists=True"), "secret" in screen) == (2, 2, False), screen


class TakesAnyKey(paramiko.ServerInterface):
    def check_auth_publickey(self, username, key):
        return paramiko.AUTH_SUCCESSFUL


class LikeOpenSsh74(paramiko.Transport):
    """A stand-in: it takes rsa-sha2-*, and announces what OpenSSH 7.4 does."""

    def _send_message(self, data):
        if bytes(data).startswith(paramiko.common.cMSG_EXT_INFO):
            data = paramiko.Message().add_byte(paramiko.common.cMSG_EXT_INFO).add_int(1)
            data.add_string("server-sig-algs").add_string("ssh-ed25519,ssh-rsa,ssh-dss")
        super()._send_message(data)


def test_an_rsa_key_logs_in_where_only_sha_1_is_announced(operator, tmp_path):
    host_key = make_key(tmp_path / "host")
    make_key(tmp_path / "rsa", "rsa")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        operator.known_hosts.write_text(f"[127.0.0.1]:{port} {host_key}\n")
        config = operator.config.read_text().replace(f"{operator.folder}/id\n", f"{tmp_path}/rsa\n")
        operator.config.write_text(config)

        def serve():
            server = LikeOpenSsh74(listener.accept()[0])
            server.local_version = "SSH-2.0-OpenSSH_7.4"
            server.add_server_key(paramiko.PKey.from_path(tmp_path / "host"))
            server.start_server(server=TakesAnyKey())

        threading.Thread(target=serve, daemon=True).start()
        with closing(Connection(HostConfig.resolve(Login("old", port=port)))) as connection:
            assert connection.identity.get_name() == "ssh-rsa"
