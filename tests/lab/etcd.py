"""Three real etcd members on legacy volumes, under a budget, with a client that keeps writing."""

import json
import tempfile
import threading
import time
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from http.client import HTTPException
from itertools import count, pairwise
from pathlib import Path

from tests.lab import images, install, scenes
from tests.lab.api import ApiError, exchange

IMAGE = "localhost/lab/etcd:1"
NAMESPACE, NAME = "kv", "etcd"
MEMBERS = range(3)
# The lab has no DNS, so the members share the node's loopback and differ in their ports.
_START = """
n=${POD##*-}
client=http://127.0.0.1:1237$n peer=http://127.0.0.1:1238$n
exec etcd --name "m$n" --data-dir /data/member --log-level warn --logger zap --pre-vote \\
  --listen-client-urls "$client" --advertise-client-urls "$client" \\
  --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" \\
  --initial-cluster m0=http://127.0.0.1:12380,m1=http://127.0.0.1:12381,m2=http://127.0.0.1:12382
"""
_PROBE = 'wget -qO- "http://127.0.0.1:1237${POD##*-}/health" | grep -q true'


def budget(lab, namespace, name, **rule):
    version = "policy/v1" if lab.minor > 20 else "policy/v1beta1"
    spec = {"selector": {"matchLabels": {"app": name}}} | rule
    lab.api.create(scenes.manifest(version, "PodDisruptionBudget", name, namespace, spec=spec))


def start_members(lab):
    if IMAGE not in images.image_names(lab):
        with tempfile.TemporaryDirectory(dir=lab.dir) as folder:
            images.add_busybox(lab, Path(folder))
            images.add_programs(lab, Path(folder), install.TOOLS / "bin/etcd")
            lab.import_image(IMAGE, Path(folder))
    for member in MEMBERS:
        scenes.legacy_volume(lab, NAMESPACE, f"data-{NAME}-{member}")
    container = {
        "name": NAME,
        "image": IMAGE,
        "command": ["sh", "-c", _START],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "readinessProbe": {
            "exec": {"command": ["sh", "-c", _PROBE]},
            "periodSeconds": 1,
            "timeoutSeconds": 5,
        },
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = {
        "replicas": len(MEMBERS),
        "serviceName": NAME,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": {"app": NAME}},
        "template": {
            "metadata": {"labels": {"app": NAME}},
            "spec": {"hostNetwork": True, "containers": [container]},
        },
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    lab.api.create(scenes.manifest("apps/v1", "StatefulSet", NAME, NAMESPACE, spec=spec))
    budget(lab, NAMESPACE, NAME, minAvailable=2)
    scenes.wait_ready(lab, "StatefulSet", NAMESPACE, NAME)


def _ask(lab, member, call, body, timeout=20):
    return json.loads(
        exchange(lab.pid, 12370 + member, "POST", f"/v3/{call}", body, timeout=timeout)
    )


def _text(key):
    return b64encode(key.encode()).decode()


class Client:
    """Tries the next member when one fails, as etcd's own client does."""

    def __init__(self, lab):
        self._lab = lab
        self._done = threading.Event()
        self.acknowledged = {}
        """By key: when."""
        self.most_down = 0

    @contextmanager
    def writing(self):
        self._done.clear()
        threads = [threading.Thread(target=work) for work in (self._write, self._count_members)]
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            self._done.set()
            for thread in threads:
                thread.join()

    def _write(self):
        member = 0
        for number in count():
            key = f"k/{time.time_ns()}-{number}"
            try:
                _ask(self._lab, member, "kv/put", {"key": _text(key), "value": _text(key)}, 0.5)
                self.acknowledged[key] = time.monotonic()
            except (OSError, ApiError, HTTPException):
                member = (member + 1) % len(MEMBERS)
            if self._done.wait(0.02):
                return

    def _count_members(self):
        while not self._done.wait(0.05):
            up = 0
            for member in MEMBERS:
                with self._lab.socket() as probe, suppress(ConnectionError):
                    probe.connect(("127.0.0.1", 12370 + member))
                    up += 1
            self.most_down = max(self.most_down, len(MEMBERS) - up)

    def longest_gap(self, since):
        times = sorted(self.acknowledged.values())
        return max(later - earlier for earlier, later in pairwise(times) if earlier >= since)

    def lost_writes(self, member):
        span = {"key": _text("k/"), "range_end": _text("k0"), "keys_only": True}
        found = _ask(self._lab, member, "kv/range", span)["kvs"]
        return set(self.acknowledged) - {b64decode(entry["key"]).decode() for entry in found}

    def hashes(self):
        """Of the members' keys at one revision, which `lost_writes` has had each catch up to."""
        command = [install.TOOLS / "bin/etcdctl", "endpoint", "hashkv", "-w", "json", "--endpoints"]
        endpoints = ",".join(f"127.0.0.1:{12370 + member}" for member in MEMBERS)
        return [entry["HashKV"]["hash"] for entry in self._lab.run([*command, endpoints]).json]
