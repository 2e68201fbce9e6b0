"""Real sshds on loopback ports, each in its own mount and pid namespaces, with no cluster."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer.mover import Copy
from migrator.transfer.movers import open_mover
from tests.lab import install
from tests.lab.host import LAB_HOME
from tests.lab.trees import tree_state
from tests.lab.waiting import wait

UNSHARE = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def make_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Host:
    """`name` is both the NFS server's name and its alias in the operator's ssh config."""

    def __init__(self, name, folder, authorized_key, settings=""):
        install.install()
        self.name, self.folder, self.port = name, folder, free_port()
        folder.mkdir()
        self.key = make_key(folder / "host_key")
        self.other_key = make_key(folder / "other_host_key", "ecdsa")
        (folder / "authorized_keys").write_text(authorized_key + "\n")
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nPidFile none\nStrictModes no\n"
            f"HostKey {folder}/host_key\nHostKey {folder}/other_host_key\n"
            f"AuthorizedKeysFile /run/authorized_keys\nAuthenticationMethods publickey\n{settings}"
        )
        script = Path(__file__).with_name("ssh-host.sh")
        with self.log.open("w") as log:
            command = [*UNSHARE, "bash", script, folder, LAB_HOME / "debian"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log, umask=0o22)
        wait("sshd", lambda: "listening" in self.log.read_text() or self._process.poll())
        assert self._process.poll() is None, self.log.read_text()
        self._pid = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text()
        self._pid = self._pid.strip()

    @property
    def log(self):
        return self.folder / "log"

    def path(self, path):
        """A path of the server, as the test reaches it."""
        return Path(f"/proc/{self._pid}/root{path}")

    def run(self, script):
        command = ["nsenter", "--mount", "--pid", "--target", self._pid, "sh", "-ec", script]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def volume(self, path, export=None):
        self.path(path).mkdir(parents=True, exist_ok=True)
        return Folder.at(self.name, path, export)

    def put_program(self, name, script):
        """Puts a shell script before the real program on the server's PATH."""
        program = self.path("/usr/local/bin") / name
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)

    def mount_disk(self, path, kind="xfs", size=320 << 20):
        self.run(
            f"mkdir -p {path}; cd /var/tmp; truncate -s {size} disk; /usr/sbin/mkfs.{kind} -q disk"
            f"; mount -o loop disk {path}; rm disk"
        )

    def export(self, path, options):
        """Adds a line to the table that exportfs keeps. No nfsd runs."""
        with self.path("/var/lib/nfs/etab").open("a") as table:
            print(f"{path}\t*(rw,{options},no_subtree_check)", file=table)

    def rsyncs(self):
        """The ids of its live rsync processes."""
        table = self.run("ps -e -o pid=,stat=,comm=").splitlines()
        rows = [line.split() for line in table]
        return [row[0] for row in rows if row[2] == "rsync" and not row[1].startswith("Z")]

    def leftovers(self):
        return list(self.path("/var/tmp").iterdir())

    def reset(self):
        self.run(
            "grep -o ' /srv/[^ ]*' /proc/mounts | sed 's/.040/\\\\ /g' | sort -r"
            " | xargs -rn1 umount -l"
            "; [ $(grep -c ' /srv ' /proc/mounts) = 1 ] || umount -l /srv"
            "; /usr/bin/find /srv /var/tmp /var/lib/nfs /usr/local/bin /run/home"
            " -mindepth 1 -delete"
            "; mkdir /srv/old /srv/new"
        )

    def stop(self):
        self._process.communicate()
        shutil.rmtree(self.folder)


class Operator:
    """An `ssh` that reads this folder's config and nothing of the machine's."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir(parents=True)
        self.key = make_key(folder / "id")
        self.config, self.known_hosts = folder / "config", folder / "known_hosts"
        ssh = folder / "bin/ssh"
        ssh.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {self.config} "$@"\n')
        ssh.chmod(0o755)

    def knows(self, *hosts, first=""):
        """`first` is config that takes precedence."""
        self.known_hosts.write_text("".join(f"[127.0.0.1]:{h.port} {h.key}\n" for h in hosts))
        self.config.write_text(
            f"{first}\n"
            + "".join(f"Host {host.name}\n Port {host.port}\n" for host in hosts)
            + f"Host *\n HostName 127.0.0.1\n Port 1\n User root\n IdentityFile {self.folder}/id\n"
            f" UserKnownHostsFile {self.known_hosts}\n GlobalKnownHostsFile none\n"
            " IdentityAgent none\n"
        )

    @contextmanager
    def at_work(self):
        path = os.environ["PATH"]
        os.environ["PATH"] = f"{self.folder}/bin:{path}"
        try:
            yield self
        finally:
            os.environ["PATH"] = path


def ssh_mover(timeout=60, **options):
    return open_mover(Options(**options), None, Waiter(timeout), {})


class Volumes:
    """A source, a destination and the copy between them."""

    def __init__(self, here, there=None, name="volume", **flags):
        there, self._here = there or here, here
        folders = here.volume(f"/srv/old/{name}"), there.volume(f"/srv/new/{name}")
        self.copy = Copy(name, *folders, **flags)
        self.source = here.path(self.copy.source.path)
        self.destination = there.path(self.copy.destination.path)

    def sync(self, mover, *, final=False, on_progress=lambda _progress: None, cancel=None):
        cancel = cancel or threading.Event()
        result = mover.sync(self.copy, final=final, on_progress=on_progress, cancel=cancel)
        self.copy = replace(self.copy, source_inode=result.source_inode or self.copy.source_inode)
        return result

    def edit(self, script):
        self._here.run(f"cd {self.copy.source.path}\n{script}")

    def stage(self, mover):
        """A pass that trusts every ctime, which it does not while one is of the present tick."""
        time.sleep(0.07)
        return self.sync(mover)

    def assert_equal(self):
        assert tree_state(self.destination) == tree_state(self.source)
