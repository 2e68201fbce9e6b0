"""Downtime of Debian's PostgreSQL under pgbench, as a client that keeps committing sees it."""

import os

from benchmarks.downtime import plain_restarts, under_migrate
from benchmarks.jobs import TO_A_CLASS, WAYS
from benchmarks.measuring import LONGEST_COMMAND
from tests.lab import debian, install, scenes, writers
from tests.lab.images import BUSYBOX_IMAGE
from tests.standins.launch import start_local

SCALE = 140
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
SERVER = f"{BIN}/postgres -D /data/pg -k {SOCKETS} -h '' & trap 'kill -INT $!' TERM; wait; wait"
LOAD = f"while :; do {BIN}/pgbench -n -c 2 -R 200 -T 3600 &>/dev/null; sleep 0.5; done"
CLIENT = f"""while sleep 0.05; do
  number=$((number + 1))
  {BIN}/psql -qc "insert into acks values ($number)" 2>/dev/null &&
    echo "$EPOCHREALTIME $number" >>{writers.ACKS_FOLDER}/shop/data
done"""


def measure_postgres(lab, repeats=3, to_a_class=False):
    def run(program, *arguments, prefix=()):
        command = [*prefix, f"{BIN}/{program}", *arguments]
        return lab.run(command, env=ENVIRONMENT, cwd="/", timeout=LONGEST_COMMAND).stdout

    def judge(lab, since):
        acknowledged = writers.acknowledged_writes(lab, "shop", "data")
        present = set(run("psql", "-Atc", "select number from acks").split())
        assert {write.line for write in acknowledged if write.time > since} <= present
        run("pg_amcheck", "--install-missing")

    lab.run(["sh", "-c", f"mkdir -pm 777 {HOME} {SOCKETS} {writers.ACKS_FOLDER}/shop"])
    packages = ("postgresql-15", "postgresql-client-15", "libpq5")
    lab.mount(install.once("postgresql", packages, debian.unpack_packages), HOME, "--bind")
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data")
    as_owner = ("setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups")
    run("initdb", "-A", "trust", "-D", f"{volume.nfs_path}/pg", prefix=as_owner)
    template = {"metadata": {"labels": {"app": "web"}}, "spec": _pod()}
    writers.writing_deployment(lab, "shop", "web", "data", wait=False, template=template)
    lab.wait(
        "PostgreSQL", lambda: not lab.run([f"{BIN}/pg_isready"], env=ENVIRONMENT, check=False).code
    )
    run("pgbench", "-iq", "-I", "dtGvp", "-s", str(SCALE))
    run("psql", "-c", "create table acks (number int)", "-c", "checkpoint")
    for script in (LOAD, CLIENT):
        lab.spawn(["bash", "-c", script], env=ENVIRONMENT)
    writers.wait_writing(lab, "shop", "data")

    size = sum(os.lstat(path).st_size for path in volume.folder.rglob("*"))
    figures = plain_restarts(lab, 7) | {"size, GiB": size / (1 << 30)}
    if to_a_class:
        start_local(lab)
        return figures | under_migrate(lab, repeats, TO_A_CLASS, judge=judge, servers=WAYS)
    return figures | under_migrate(lab, repeats, judge=judge)


def _pod():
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
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    return {"containers": [container], "volumes": [*volumes, claim]}
