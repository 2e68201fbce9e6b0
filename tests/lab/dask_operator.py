"""The real operator of dask-kubernetes, as a process on the lab's kubeconfig."""

import subprocess
import sys
from contextlib import contextmanager

import yaml

from tests.lab.host import UV
from tests.lab.install import once

CLUSTER = "kubernetes.dask.org/v1/DaskCluster"
WORKER_GROUP = "kubernetes.dask.org/v1/DaskWorkerGroup"
_PACKAGES = ("dask-kubernetes==2026.3.0", "kopf==1.45.2", "kr8s==0.20.15")
_CRDS = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds"
_DASHBOARD_PORT = 8787


def install():
    """Into a folder of its own for each Python, apart from the project's environment."""

    def fetch(packages, prefix):
        target = ("--python", sys.executable, "--target", prefix, "--link-mode", "copy")
        subprocess.run([UV, "pip", "install", "--quiet", *target, *packages], check=True)

    return once(f"dask-{sys.implementation.cache_tag}", _PACKAGES, fetch)


def cluster_spec(scheduler, worker):
    """Of two pod specs. With no port for Dask's own protocol, the operator does not try it."""
    port = {"name": "http-dashboard", "port": _DASHBOARD_PORT, "protocol": "TCP"}
    service = {"type": "ClusterIP", "selector": {"dask.org/component": "scheduler"}}
    return {
        "scheduler": {"spec": scheduler, "service": service | {"ports": [port]}},
        "worker": {"replicas": 1, "spec": worker},
    }


@contextmanager
def running(lab, namespace, *clusters):
    """The pods run no Dask. The operator asks a scheduler which workers to retire, and chooses by
    itself if that answers with an error: so the schedulers' names lead to an empty web server."""
    home = install()
    for file in sorted((home / _CRDS).iterdir()):
        lab.api.create(yaml.load(file.read_text(), yaml.CSafeLoader))
    hosts, empty = lab.workdir / "hosts", lab.workdir / "empty"
    names = " ".join(f"{name}-scheduler.{namespace}" for name in clusters)
    hosts.write_text(f"{lab.run(['cat', '/etc/hosts']).stdout}127.0.0.1 {names}\n")
    lab.mount(hosts, "/etc/hosts", "--bind")
    empty.mkdir()
    server = lab.spawn(["busybox", "httpd", "-f", "-p", f"127.0.0.1:{_DASHBOARD_PORT}"], cwd=empty)
    kopf = (sys.executable, "-S", "-m", "kopf", "run", "--standalone", "--all-namespaces")
    operator = lab.spawn(
        [*kopf, "-m", "dask_kubernetes.operator.controller"], env={"PYTHONPATH": home}
    )
    try:
        yield
        assert operator.running, "the operator died"
    finally:
        print(operator.kill().output[-6000:])
        server.kill()
