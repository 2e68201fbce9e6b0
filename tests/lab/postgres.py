"""Debian's PostgreSQL in a pod, and a client that notes each commit as the writers do."""

from tests.lab import debian, install, scenes, writers
from tests.lab.images import BUSYBOX_IMAGE

UID = 4001
HOME, SOCKETS = "/run/postgres", "/run/postgres-sockets"
BIN = f"{HOME}/usr/lib/postgresql/15/bin"
ENVIRONMENT = {
    "LD_LIBRARY_PATH": f"{HOME}/usr/lib/x86_64-linux-gnu",
    "PGHOST": SOCKETS,
    "PGUSER": "plain",
    "PGDATABASE": "postgres",
    "LC_ALL": "C",
}
# A fast shutdown, as the official image asks for.
SERVER = f"""until [ -e /data/made ]; do sleep 0.2; done
{BIN}/postgres -D /data/pg -k {SOCKETS} -h '' & trap 'kill -INT $!' TERM; wait; wait"""
CLIENT = f"""while sleep 0.05; do
  number=$((number + 1))
  {BIN}/psql -qc "insert into acks values ($number)" 2>/dev/null &&
    echo "$EPOCHREALTIME $number" >>{writers.ACKS_FOLDER}/shop/$0
done"""


class Postgres:
    """A Deployment in `shop`, on a claim that exists."""

    def __init__(self, lab, name, claim=None, node="lab"):
        self._lab, self._claim = lab, claim or name
        lab.run(["sh", "-c", f"mkdir -pm 777 {HOME} {SOCKETS} {writers.ACKS_FOLDER}/shop"])
        packages = ("postgresql-15", "postgresql-client-15", "libpq5")
        lab.mount(install.once("postgresql", packages, debian.unpack_packages), HOME, "--bind")
        pod = _pod(self._claim) | {"nodeSelector": {"kubernetes.io/hostname": node}}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        writers.writing_deployment(lab, "shop", name, self._claim, wait=False, template=template)
        scenes.wait_bound(lab, "shop", self._claim)
        spec = scenes.pv_of(lab, "shop", self._claim)["spec"]
        folder = (spec.get("nfs") or spec["local"])["path"]
        lab.run(["chmod", "777", folder])
        as_owner = ("setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups")
        self.run("initdb", "-A", "trust", "-D", f"{folder}/pg", prefix=as_owner)
        lab.run(["touch", f"{folder}/made"])
        lab.wait("PostgreSQL", self._is_up)
        self.run("psql", "-c", "create table acks (number int)")

    def run(self, program, *arguments, prefix=()):
        command = [*prefix, f"{BIN}/{program}", *arguments]
        return self._lab.run(command, env=ENVIRONMENT, cwd="/", timeout=3600).stdout

    def start_client(self):
        self._lab.spawn(["bash", "-c", CLIENT, self._claim], env=ENVIRONMENT)
        writers.wait_writing(self._lab, "shop", self._claim)

    def assert_nothing_lost(self, since=0.0):
        writers.wait_writing(self._lab, "shop", self._claim)
        acknowledged = writers.acknowledged_writes(self._lab, "shop", self._claim)
        present = set(self.run("psql", "-Atc", "select number from acks").split())
        assert {write.line for write in acknowledged if write.time > since} <= present
        self.run("pg_amcheck", "--install-missing")

    def _is_up(self):
        return not self._lab.run([f"{BIN}/pg_isready"], env=ENVIRONMENT, check=False).code


def _pod(claim):
    """It borrows the machine's libraries."""
    borrowed = {
        "/usr": "/usr",
        "/lib": "/usr/lib",
        "/lib64": "/usr/lib64",
        HOME: HOME,
        SOCKETS: SOCKETS,
    }
    volumes = [{"name": f"v{n}", "hostPath": {"path": p}} for n, p in enumerate(borrowed.values())]
    mounts = [{"name": f"v{n}", "mountPath": path} for n, path in enumerate(borrowed)]
    container = {
        "name": "postgres",
        "image": BUSYBOX_IMAGE,
        "command": ["/bin/sh", "-c", SERVER],
        "env": [{"name": name, "value": value} for name, value in ENVIRONMENT.items()],
        "securityContext": {"runAsUser": UID, "runAsGroup": UID},
        "volumeMounts": [*mounts, {"name": "data", "mountPath": "/data"}],
    }
    data = {"name": "data", "persistentVolumeClaim": {"claimName": claim}}
    return {"containers": [container], "volumes": [*volumes, data]}
