"""Downtime of Debian's PostgreSQL under pgbench, as a client that keeps committing sees it."""

import os

from benchmarks.downtime import plain_restarts, under_migrate
from benchmarks.jobs import TO_A_CLASS, WAYS
from tests.lab import scenes
from tests.lab.postgres import BIN, ENVIRONMENT, Postgres
from tests.standins.launch import start_local

SCALE = 140
LOAD = f"while :; do {BIN}/pgbench -n -c 2 -R 200 -T 3600 &>/dev/null; sleep 0.5; done"


def measure_postgres(lab, repeats=3, to_a_class=False):
    def judge(_lab, since):
        postgres.assert_nothing_lost(since)

    def checkpoint(_round):
        """A shutdown writes all pages changed since the last one, so without this the downtime
        would depend on how long the staging took."""
        postgres.run("psql", "-c", "checkpoint")

    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data")
    postgres = Postgres(lab, "web", "data")
    postgres.run("pgbench", "-iq", "-I", "dtGvp", "-s", str(SCALE))
    postgres.run("psql", "-c", "checkpoint")
    lab.spawn(["bash", "-c", LOAD], env=ENVIRONMENT)
    postgres.start_client()
    size = sum(os.lstat(path).st_size for path in volume.folder.rglob("*"))
    figures = plain_restarts(lab, 7) | {"size, GiB": size / (1 << 30)}
    if to_a_class:
        start_local(lab)
        return figures | under_migrate(lab, repeats, TO_A_CLASS, checkpoint, judge, WAYS)
    return figures | under_migrate(lab, repeats, change=checkpoint, judge=judge)
