"""The gap that a writing pod sees: under migrate, and under the usual recipes."""

import json
import os
import time
from collections import defaultdict
from statistics import median

from benchmarks.copying import build_tree, change_files
from benchmarks.measuring import LONGEST_COMMAND, MIGRATE, agents_megabytes, usage_of
from tests.lab import scenes, writers
from tests.lab.servers import NEW_EXPORT
from tests.lab.servers_like import FREEZING, make_servers, put_programs

RSYNC = "rsync -aHAXS --numeric-ids --delete"
TO_THE_SAME_SERVER = ("--nfs-path", NEW_EXPORT)
COPY_AGAIN = ("--accept", "copy-changed")
SERVERS = {"": {}, ", ctime may freeze": FREEZING}


def restart(lab, name, while_stopped=lambda: None):
    """Scale to zero, wait until the pod is gone, scale up: the least that any method must do."""
    lab.api.patch("Deployment", name, {"spec": {"replicas": 0}}, "shop")
    while lab.api.list("Pod", "shop", labels=f"app={name}"):
        time.sleep(0.025)
    while_stopped()
    lab.api.patch("Deployment", name, {"spec": {"replicas": 1}}, "shop")
    scenes.wait_ready(lab, "Deployment", "shop", name)


def gap_of(lab, action):
    os.sync()
    # The kubelet looks at its pods once a second; starting off the beat keeps runs independent.
    time.sleep(1 + os.urandom(1)[0] / 256)
    since = time.time()
    action()
    writers.wait_writing(lab, "shop", "data")
    return writers.longest_gap(lab, "shop", "data", since)


def plain_restarts(lab, repeats):
    gaps = [gap_of(lab, lambda: restart(lab, "web")) for _ in range(repeats)]
    return {"plain restart": median(gaps), "plain restart, each": gaps}


def measure_downtime(lab, files, large_bytes, repeats, *, slow_recipes):
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data")
    build_tree(volume.folder, files, large_bytes)
    writers.writing_deployment(lab, "shop", "web", "data")

    def rsync(*flags):
        command = f"{RSYNC} {' '.join(flags)} {volume.nfs_path}/ /srv/nfs/new/by-hand/"
        lab.ssh(command, timeout=LONGEST_COMMAND)

    figures = plain_restarts(lab, 15)
    figures |= under_migrate(
        lab, repeats, change=lambda n: change_files(volume.folder, files, seed=n)
    )
    if slow_recipes:
        figures["stop, then rsync"] = gap_of(lab, lambda: restart(lab, "web", rsync))
        change_files(volume.folder, files, seed=99)
        checksum = gap_of(lab, lambda: restart(lab, "web", lambda: rsync("--checksum")))
        figures["pre-copy, then checksum"] = checksum
    return figures


def _no_write_is_lost(lab, since):
    assert [write for write in writers.lost_writes(lab, "shop", "data") if write.time > since] == []


def under_migrate(
    lab, repeats, options=TO_THE_SAME_SERVER, change=id, judge=_no_write_is_lost, servers=SERVERS
):
    """Migrates shop/web again and again, on each kind of server."""
    each = defaultdict(list)

    def migrate(*arguments):
        usage = usage_of(lab.run, MIGRATE, *arguments, "-o", "json")
        each["peak memory of migrate, MB"].append(usage.megabytes)
        return json.loads(usage.stdout)["apps"][0]

    def app(*arguments):
        return migrate(*arguments, "--only", "shop.web", "--yes")

    def cut_over(server):
        sent = _loopback_bytes(lab)
        with agents_megabytes(each[f"peak memory of the agent{server}, MB"].append):
            each[f"as migrate reports it{server}"].append(app("apply")["outages"][-1]["seconds"])
        each[f"sent during apply{server}, MB"].append((_loopback_bytes(lab) - sent) / 1e6)

    make_servers(lab, {})
    planned = migrate("plan", *options)["estimate"]
    for server, programs in servers.items():
        put_programs(lab.path("/usr/local/bin"), programs)
        for _ in range(repeats):
            with agents_megabytes(each[f"peak memory of the agent{server}, MB"].append):
                since, staged = time.time(), app("apply", "--until", "staged", *COPY_AGAIN)
            each[f"estimated after staging{server}"].append(staged["estimated_downtime_seconds"])
            change(len(each["peak memory of migrate, MB"]))
            each[f"migrate{server}"].append(gap_of(lab, lambda server=server: cut_over(server)))
            judge(lab, since)
            app("rollback", "--discard-new-writes")
    return {
        **{name: max(found) if "peak" in name else median(found) for name, found in each.items()},
        **{f"migrate{server}, each": each[f"migrate{server}"] for server in servers},
        "estimated by plan": planned["downtime_seconds"],
        "first copy with comparison": staged["copy_seconds"],
        "first copy, estimated by plan": planned["copy_seconds"],
    }


def _loopback_bytes(lab):
    """All that the lab's servers, cluster and operator have sent to each other."""
    [line] = [x for x in lab.run(["cat", "/proc/net/dev"]).stdout.splitlines() if " lo:" in x]
    return int(line.partition(":")[2].split()[0])
