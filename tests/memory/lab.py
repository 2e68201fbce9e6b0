"""`MemoryLab`: the part of `tests.lab.control.Lab` that scenes, writers and judges use."""

import hashlib
import json
import os
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tests.lab.api import Api
from tests.lab.scenes import manifest
from tests.lab.second_cluster import NEW_CONTEXT
from tests.memory import disks, node, rest, volumes, workloads
from tests.memory.clock import Clock
from tests.memory.command import SECOND_SERVER, SERVER, Command
from tests.memory.kinds import name
from tests.memory.provisioners import run_provisioners
from tests.memory.store import Store
from tests.safety.launcher import KILLED

_CONTROLLERS = (
    workloads.run_deployments,
    workloads.run_replica_sets,
    workloads.run_stateful_sets,
    workloads.run_daemon_sets,
    workloads.run_jobs,
    volumes.bind_claims,
    volumes.lift_protection,
    volumes.release_volumes,
    node.schedule,
    workloads.collect_garbage,
)
_OF_NO_CONTROLLER = ("ConfigMap", "Secret", "Lease")
_MOST_ROUNDS = 100
_SHORTEST_PAUSE = 0.25
"""A longer pause than was asked for spares a wait most of its polls."""


class Moment(NamedTuple):
    """All that outlives a process."""

    seconds: float
    clusters: list
    """Each one's objects, and where its pods write."""
    files: disks.Saved


class _Api(Api):
    def __init__(self, lab):
        self._lab, self._resources = lab, {}

    def text(self, method, path, body=None, content_type="application/json"):
        if not (request := rest.parse(method, path)):
            return json.dumps(rest.discover(path))
        if content_type.startswith("application/apply"):
            if not self._lab.store.get(request.resource.kind, request.name, request.namespace):
                request = request._replace(verb="create")
        else:
            assert content_type in ("application/json", "application/merge-patch+json")
        reply = rest.answer(self._lab.store, request, body)
        if request.is_a_write:
            self._lab.run_controllers()
        return json.dumps(reply)


class MemoryLab:
    in_memory = True

    def __init__(self, folder, first=None):
        """With `first`, this is a second cluster of that lab."""
        self.dir, self.workdir, self.home = folder, folder / "work", folder / "home"
        for made in (self.workdir, self.home):
            made.mkdir(exist_ok=True)
        self.clock = first.clock if first else Clock()
        self.context, self.server = (NEW_CONTEXT, SECOND_SERVER) if first else ("memory", SERVER)
        self.store = Store(self.clock, self.context)
        self.servers = first.servers if first else disks.Disks(folder)
        self.clusters = first.clusters if first else []
        self.clusters.append(self)
        self.is_reachable = True
        self.path = self.servers.path
        self.kubelet = node.Kubelet(self.store, self.servers)
        self.api = _Api(self)
        self.is_prompt = True
        """Whether the controllers act on each write at once, or only when the command waits.
        The kubelet always takes its time."""
        self.environment = {
            "HOME": str(self.home),
            "KUBECONFIG": str(self._kubeconfig(rest.ADMIN)),
            "PATH": os.environ["PATH"],
            "USER": "operator",
            "no_proxy": "*",
        }
        self._at_rest = None
        self.store.create(node.node_manifest())
        self.store.create(manifest("storage.k8s.io/v1", "CSINode", node.NODE, spec={"drivers": []}))
        for namespace in ("default", "kube-system"):
            self.api.create(manifest("v1", "Namespace", namespace))

    def add_second_cluster(self):
        return MemoryLab(self.dir, self)

    def launch(self, args, env=None, on_point=lambda _point: None, kills=None):
        """Runs a command. `kills` is as for the lab's `Launch`, but any actor's point counts."""
        fatal, last_moments = [point for some in (kills or {}).values() for point in some], []

        def passing(point):
            on_point(point)
            if point in fatal:
                last_moments.append(self.save())

        self.clock.seconds += 2
        self.run_controllers()
        result = Command(self, passing).run(args, env)
        if not last_moments:
            return result
        self.restore(last_moments[0])
        return replace(result, code=KILLED)

    def migrate(self, *args, expect=0, env=None):
        result = self.launch(args, env)
        return result if expect is None else result.expect(expect)

    def wait(self, what, predicate, timeout=60):
        for _ in range(_MOST_ROUNDS):
            if value := predicate():
                return value
            self.pass_time()
        raise AssertionError(f"waited for {what}")

    def kubeconfig_for(self, account, namespace="default"):
        return self._kubeconfig(f"{namespace}:{account}")

    def pass_time(self, seconds=0.0):
        self.clock.seconds += max(seconds, _SHORTEST_PAUSE)
        for cluster in self.clusters:
            cluster.run_controllers()
            cluster.kubelet.step()
            cluster.run_controllers()

    def settle(self):
        """Lets time pass until only the writers are at work."""
        revisions = []

        def is_still():
            revisions.append([cluster.store.revision for cluster in self.clusters])
            return revisions[-2:-1] == revisions[-1:]

        self.wait("the cluster to settle", is_still)

    def fire_cron_jobs(self):
        workloads.fire_cron_jobs(self.store)
        self.settle()

    def react_to(self, kind):
        """To a command's write."""
        if self.is_prompt and kind not in _OF_NO_CONTROLLER:
            self.run_controllers()

    def run_controllers(self):
        store = self.store
        for _ in range(_MOST_ROUNDS):
            if self._at_rest == store.revision:
                return
            self._at_rest = store.revision
            for found in store.list("Namespace"):
                if not store.get("ServiceAccount", "default", name(found)):
                    store.create(manifest("v1", "ServiceAccount", "default", name(found)))
            for controller in _CONTROLLERS:
                controller(store)
            run_provisioners(store, self.servers)
        raise AssertionError("the controllers do not come to rest")

    def save(self):
        clusters = [(cluster.store.save(), cluster.kubelet.logs) for cluster in self.clusters]
        return Moment(self.clock.seconds, clusters, disks.save(self.dir))

    def restore(self, moment):
        """Restoring what was saved in mid-command is as if the process had been killed then."""
        self.clock.seconds = moment.seconds
        for cluster, (objects, logs) in zip(self.clusters, moment.clusters, strict=True):
            cluster.kubelet.logs, cluster._at_rest = logs, None
            cluster.store.restore(objects)
        disks.restore(self.dir, moment.files, disks.save(self.dir))

    def token(self, number):
        """In place of a random one."""
        return hashlib.sha256(f"{self.store.revision} {number}".encode()).hexdigest()

    def _kubeconfig(self, user):
        config = {
            "clusters": [
                {"name": c.context, "cluster": {"server": c.server}} for c in self.clusters
            ],
            "users": [{"name": "memory", "user": {"token": user}}],
            "contexts": [
                {"name": c.context, "context": {"cluster": c.context, "user": "memory"}}
                for c in self.clusters
            ],
        }
        file = self.home / f"kubeconfig-{user.replace(':', '.')}"
        file.write_text(json.dumps(config | {"current-context": "memory"}))
        return file


@contextmanager
def memory_lab():
    """In RAM where the machine has a place for that, since the journal flushes each commit."""
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="migrate-quick-", dir=parent) as folder:
        yield MemoryLab(Path(folder).resolve())
