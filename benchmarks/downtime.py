"""The gap that a writing pod sees: under migrate, and under the usual recipes."""

import json
import os
import time
from statistics import median

from benchmarks.copying import build_tree, change_files
from benchmarks.measuring import LONGEST_COMMAND, MIGRATE, seconds_of, usage_of
from tests.lab import scenes, writers

RSYNC = "rsync -aHAXS --numeric-ids --delete"


def restart(lab, name, while_stopped=lambda: None):
    """Scale to zero, wait until the pod is gone, scale up: the least that any method must do."""
    lab.api.patch("Deployment", name, {"spec": {"replicas": 0}}, "shop")
    while lab.api.list("Pod", "shop", labels=f"app={name}"):
        time.sleep(0.025)
    while_stopped()
    lab.api.patch("Deployment", name, {"spec": {"replicas": 1}}, "shop")
    scenes.wait_ready(lab, "Deployment", "shop", name)


def _gap(lab, action):
    os.sync()
    # The kubelet looks at its pods once a second; starting off the beat keeps runs independent.
    time.sleep(2 + os.urandom(1)[0] / 256)
    since = time.time()
    action()
    writers.wait_writing(lab, "shop", "data")
    return writers.longest_gap(lab, "shop", "data", since)


def measure_downtime(lab, files, large_bytes, repeats, *, slow_recipes):
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data")
    build_tree(volume.folder, files, large_bytes)
    writers.writing_deployment(lab, "shop", "web", "data")

    def rsync(*flags):
        command = f"{RSYNC} {' '.join(flags)} {volume.nfs_path}/ /srv/nfs/new/by-hand/"
        lab.ssh(command, timeout=LONGEST_COMMAND)

    restarts = [_gap(lab, lambda: restart(lab, "web")) for _ in range(2 * repeats + 1)]
    figures = {"plain restart": median(restarts), "plain restart, each": restarts}
    figures |= _under_migrate(lab, volume, files, repeats)
    if slow_recipes:
        figures["stop, then rsync"] = _gap(lab, lambda: restart(lab, "web", rsync))
        change_files(volume.folder, files, seed=99)
        checksum = _gap(lab, lambda: restart(lab, "web", lambda: rsync("--checksum")))
        figures["pre-copy, then checksum"] = checksum
    else:
        # Against migrate's own copy, which spares making a third.
        [copy] = (path.name for path in lab.path("/srv/nfs/new").glob("shop-*"))
        command = f"{RSYNC} {volume.nfs_path}/ /srv/nfs/new/{copy}/"
        passes = [seconds_of(lambda: lab.ssh(command, timeout=LONGEST_COMMAND)) for _ in range(4)]
        figures["rsync with no change"] = median(passes[1:])
    return figures


def _under_migrate(lab, volume, files, repeats):
    def migrate(*arguments):
        return usage_of(lab.run, MIGRATE, *arguments, "-o", "json")

    def app(*arguments):
        usage = migrate(*arguments, "--only", "shop.web", "--yes")
        peaks.append(usage.megabytes)
        return json.loads(usage.stdout)["apps"][0]

    planned = json.loads(migrate("plan", "--nfs-path", "/srv/nfs/new").stdout)["apps"][0][
        "estimate"
    ]
    peaks, gaps, estimates, reported = [], [], [], []
    for round_number in range(repeats):
        staged = app("apply", "--until", "staged")
        estimates.append(staged["estimated_downtime_seconds"])
        change_files(volume.folder, files, seed=round_number)
        gaps.append(_gap(lab, lambda: reported.append(app("apply")["downtime_seconds"])))
        if round_number == 0:
            assert writers.lost_writes(lab, "shop", "data") == []
        app("rollback", "--discard-new-writes")
    return {
        "migrate": median(gaps),
        "migrate, each": gaps,
        "downtime as migrate reports it": median(reported),
        "downtime, estimated by plan": planned["downtime_seconds"],
        "downtime, estimated after staging": median(estimates),
        "first copy with comparison": staged["copy_seconds"],
        "first copy, estimated by plan": planned["copy_seconds"],
        "peak memory of apply, MB": max(peaks),
    }
