"""`Lab`: the handle through which tests drive a running lab, from outside its namespaces."""

import os
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

import yaml

from tests.lab import images, install
from tests.lab.api import Api
from tests.lab.namespaces import socket_within
from tests.lab.process import Process
from tests.lab.reset import reset
from tests.lab.second_cluster import reset_second_cluster
from tests.lab.servers import FIRST_SERVER, Servers
from tests.lab.waiting import wait

MIGRATE = Path(sys.executable).with_name("migrate")
# These would lead a command to the user's own agent, cluster or settings.
WITHHELD_VARIABLES = ("SSH_AUTH_SOCK", "KUBERNETES_", "XDG_", "HELM_", "MIGRATE_")


class Lab:
    in_memory = False
    wait = staticmethod(wait)
    helm = staticmethod(install.helm)

    def __init__(self, folder, pid):
        self.name = folder.name
        self.dir = self.cluster_dir = folder
        self.pid = pid
        self.version = (folder / "version").read_text()
        self.minor = int(self.version.split(".")[1])
        self.home = folder / "home"
        self.kubeconfig = self.home / ".kube/config"
        self.workdir = folder / "work"
        self.api = Api(pid, folder / "pki")
        self.servers = Servers(folder, pid)
        self._processes = []

    def spawn(self, argv, *, input=None, env=None, cwd=None, capture=True):
        """Starts a command inside. `env` adds variables; a value of None removes one."""
        variables = self._environment() | (env or {})
        variables = {name: str(value) for name, value in variables.items() if value is not None}
        process = Process(
            self.pid, argv, env=variables, cwd=cwd or self.workdir, input=input, capture=capture
        )
        self._processes[:] = [*(p for p in self._processes if p.running), process]
        return process

    def run(self, argv, *, check=True, timeout=300, **options):
        result = self.spawn(argv, **options).wait(timeout)
        return result.expect(0) if check else result

    def kubectl(self, *args, **options):
        return self.run([install.TOOLS / "bin/kubectl", *args], **options)

    def ssh(self, command, *, host=FIRST_SERVER, user="root", **options):
        """Runs a shell command, or a list of words, on one of the file servers."""
        command = command if isinstance(command, str) else shlex.join(map(str, command))
        return self.run(["ssh", f"{user}@{host}", command], **options)

    def spawn_migrate(self, *args, **options):
        return self.spawn([MIGRATE, *map(str, args)], **options)

    def migrate(self, *args, expect=0, timeout=300, **options):
        """Runs the real CLI. `expect` is an exit code, a tuple of them, or None for any."""
        result = self.spawn_migrate(*args, **options).wait(timeout)
        if "Traceback (most recent call last)" in result.output:
            raise AssertionError(f"migrate crashed: {result}")
        if expect is None:
            return result
        return result.expect(*expect) if isinstance(expect, tuple) else result.expect(expect)

    def socket(self):
        """A TCP socket on the lab's network, for a proxy or a webhook that a test serves."""
        return socket_within(self.pid)

    def path(self, path, server=None):
        """A file of the lab as seen from outside. /srv/nfs2 means the second server."""
        return self.servers.path(path, server)

    def export(self, export, disk, server=FIRST_SERVER):
        """Serves the folder `disk` (under /srv) by another path, as fsid=0 or a NAS does."""
        self.servers.add_export(export, disk, server)

    def mount(self, source, target, *options):
        """mount(8) inside the lab, seen by both servers and undone by the next reset."""
        if Path(target).is_relative_to("/srv"):
            target = self.servers.backing_folder(target)
            target.mkdir(parents=True, exist_ok=True)
        self.run(["mount", *options, source, target])
        with (self.dir / "mounts").open("a") as mounts:
            print(target, file=mounts)

    def small_disk(self, path, size="8m", inodes=10_000):
        """Puts a small file system (tmpfs) at `path`, to be filled up."""
        self.mount("tmpfs", path, "-t", "tmpfs", "-o", f"size={size},nr_inodes={inodes},mode=755")

    def xfs_disk(self, path, size="512M"):
        """Puts a file system that can reflink at `path`. It takes a loop device."""
        image = self.servers.backing_folder("/srv") / f"{str(path).replace('/', '-')}.xfs"
        self.run(["truncate", "-s", size, image])
        self.run(["mkfs.xfs", "-q", "-m", "reflink=1", image])
        self.mount(image, path, "-o", "loop")

    def import_image(self, tag, rootfs, entrypoint=(), *, cmd=()):
        """Makes a folder an image. It replaces `tag` for new containers, and outlives resets."""
        images.import_image(self, [tag], rootfs, entrypoint=entrypoint, cmd=cmd)

    def kubeconfig_for(self, account, namespace="default"):
        """A kubeconfig with the rights of a service account, which is made if it is missing."""
        metadata = {"name": account, "namespace": namespace}
        self.api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        grant = self.api.request("POST", path, {"spec": {"expirationSeconds": 86400}})
        config = yaml.safe_load(self.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": grant["status"]["token"]}
        file = self.home / f".kube/{namespace}.{account}"
        file.touch(0o600)
        file.write_text(yaml.safe_dump(config))
        return file

    @contextmanager
    def api_server_down(self):
        """Kills the API server; it is ready again when the block ends."""
        hold = self.cluster_dir / "apiserver.hold"
        hold.touch()
        try:
            self.run(["kill", "-KILL", (self.cluster_dir / "apiserver.pid").read_text().strip()])
            wait("the API server to stop", lambda: not self.api.is_ready())
            yield
        finally:
            hold.unlink()
            wait("the API server to be ready again", self.api.is_ready, 120)

    def restart_api_server(self):
        with self.api_server_down():
            pass

    def reset(self):
        """Back to an empty cluster and empty exports."""
        self.end_commands()
        reset(self)
        reset_second_cluster(self)

    def end_commands(self):
        for process in self._processes:
            process.kill()

    def _environment(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(WITHHELD_VARIABLES)}
        search = [MIGRATE.parent, install.TOOLS / "bin", "/usr/sbin:/usr/bin", os.environ["PATH"]]
        return inherited | {
            "PATH": ":".join(map(str, search)),
            "HOME": self.home,
            "KUBECONFIG": self.kubeconfig,
            "LAB_DIR": self.dir,
            "no_proxy": "*",
            "NO_PROXY": "*",
        }
