"""python -m benchmarks [NAME...] [--chart FILE]"""

import argparse
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks import (
    copying,
    downtime,
    jobs,
    large_file,
    many_apps,
    namespace,
    planning,
    postgres,
    rolling,
    twins,
    watching,
)
from benchmarks.audit import Audit
from benchmarks.chart import downtime_chart
from tests.lab import disks
from tests.lab.lifecycle import temporary_lab

GIB = 1 << 30


def in_lab(measure, controller_flags="", api_flags="", **arguments):
    with (
        patch.dict(os.environ, LAB_CONTROLLER_FLAGS=controller_flags, LAB_API_FLAGS=api_flags),
        temporary_lab(f"bench-{os.getpid()}") as lab,
    ):
        return measure(lab, **arguments)


def in_audited_lab(measure, controller_flags=""):
    with TemporaryDirectory() as folder:
        audit = Audit(Path(folder))
        return in_lab(measure, controller_flags, audit.api_flags(), audit=audit)


_downtime = partial(in_lab, downtime.measure_downtime, large_bytes=2 * GIB)
BENCHMARKS = {
    "start": partial(in_lab, planning.measure_start),
    "downtime": partial(_downtime, files=100_000, repeats=3, slow_recipes=True),
    "copying": copying.measure_copying,
    "reflink": copying.measure_reflink,
    "adoption": partial(in_lab, many_apps.measure_adoption),
    "parallel": partial(in_audited_lab, many_apps.measure_parallelism),
    "throttled": partial(
        in_audited_lab, many_apps.measure_throttled, f"--kube-api-qps={many_apps.HALVED_RATE}"
    ),
    "namespace": partial(namespace.measure_namespace, in_lab),
    "planning": partial(in_lab, planning.measure_live_plan, planning.NO_CONTROLLERS),
    "large-file": partial(in_lab, large_file.measure_large_file),
    "clone": partial(in_lab, large_file.measure_large_file, clones=True),
    "two-servers": partial(
        in_lab, large_file.measure_large_file, options=large_file.TO_ANOTHER_SERVER
    ),
    "postgres": partial(in_lab, postgres.measure_postgres),
    "class": partial(in_lab, jobs.measure_downtime),
    "no-login": partial(in_lab, jobs.measure_with_no_login),
    "class-postgres": partial(in_lab, postgres.measure_postgres, to_a_class=True),
    "class-apply": partial(in_lab, jobs.measure_whole_apply),
    "disk-to-nfs": partial(in_lab, jobs.measure_from_a_disk, storage_class=disks.NFS_CLASS),
    "disk-to-disk": partial(in_lab, jobs.measure_from_a_disk, storage_class=jobs.LOCAL_CLASS),
    "another-cluster": partial(in_lab, twins.measure_another_cluster),
    "watching": watching.measure_watching,
    "rolling": partial(in_lab, rolling.measure_rolling),
    "million": partial(_downtime, files=1_000_000, repeats=1, slow_recipes=False),
}


def _downtime_against(baseline, cases=downtime.SERVERS):
    return [
        pair
        for server in cases
        for pair in (
            (f"migrate{server}", baseline),
            (f"estimated after staging{server}", f"as migrate reports it{server}"),
        )
    ]


RATIOS = {
    "downtime": [
        *_downtime_against("plain restart"),
        ("migrate", "pre-copy, then checksum"),
        ("migrate", "stop, then rsync"),
    ],
    "copying": [
        ("migrate", "rsync"),
        ("migrate", "rsync, until it is on the disk"),
        ("final pass with no watcher", "rsync with no change"),
    ],
    "reflink": [("rsync", "migrate")],
    "parallel": [
        ("--parallel 8", "--parallel 1"),
        ("--parallel 8", "the binder's rate limit"),
        ("--parallel 8", "plain restarts, 8 at a time"),
    ],
    "throttled": [("--parallel 8", "the binder's rate limit")],
    "namespace": [
        tuple(f"{figure} among {size}" for size in reversed(namespace.SIZES))
        for figure in ("an app", "MB read for an app")
    ],
    "planning": [("plan", "kubectl get -o json")],
    "large-file": _downtime_against("a restart and one read"),
    "clone": _downtime_against("plain restart"),
    "two-servers": _downtime_against("a restart and one read"),
    "postgres": _downtime_against("plain restart"),
    "class": _downtime_against("plain restart", [""]),
    "no-login": _downtime_against("a restart and one read", [""]),
    "class-postgres": _downtime_against("plain restart", [""]),
    "disk-to-nfs": _downtime_against("plain restart", [""]),
    "disk-to-disk": _downtime_against("plain restart", [""]),
    "another-cluster": [(route, "plain restart") for route in twins.ROUTES],
    "class-apply": [("migrate", "by script")],
    "rolling": [("migrate", "kubectl rollout restart")],
    "million": _downtime_against("plain restart"),
}


def report(name, figures):
    print(f"\n{name} (seconds, unless the name says otherwise)")
    for label, value in figures.items():
        values = value if isinstance(value, list) else [value] * (value is not None)
        print(f"  {label:<58} {' '.join(f'{round(each, 2):g}' for each in values)}")
    for one, other in RATIOS.get(name, []):
        print(f"  {f'{one} / {other}':<58} {figures[one] / figures[other]:.2f} x", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--chart", type=Path, help="write the downtime chart to this SVG file")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {unknown.pop()}")
    for name in arguments.names or BENCHMARKS:
        figures = BENCHMARKS[name]()
        report(name, figures)
        if name == "downtime" and arguments.chart:
            arguments.chart.write_text(downtime_chart(figures))


main()
