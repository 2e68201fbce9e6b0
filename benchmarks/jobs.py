"""Moves to a class on the node's own disk, whose copies pods make."""

import time
from statistics import median

from benchmarks.copying import MIB, build_tree, change_files
from benchmarks.downtime import RSYNC, plain_restarts, restart, under_migrate
from benchmarks.measuring import LONGEST_COMMAND, seconds_of
from tests.lab import disks, scenes, writers
from tests.lab.standins.toolbox import MOVER_IMAGE
from tests.standins.launch import LOCAL_CLASS, start_local

TO_A_CLASS = ("--to", "class", "--dest-class", LOCAL_CLASS)
WAYS = {"": {}}
"""Through a mount no ctime is trusted, so the kind of server makes no difference."""
PVC, PV = "PersistentVolumeClaim", "PersistentVolume"


def measure_downtime(lab, *options, files=100_000, large_bytes=2048 * MIB, repeats=3):
    start_local(lab)
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data")
    build_tree(volume.folder, files, large_bytes)
    writers.writing_deployment(lab, "shop", "web", "data")

    def change(seed):
        change_files(volume.folder, files, seed=seed)

    figures = plain_restarts(lab, 9)
    return figures | under_migrate(lab, repeats, (*TO_A_CLASS, *options), change, servers=WAYS)


def measure_from_a_disk(lab, storage_class, files=100_000, large_bytes=2048 * MIB, repeats=3):
    disks.start_disks(lab)
    disks.start_nfs_class(lab)
    disks.disk_claim(lab, "shop", "data", size="10Gi")
    writers.writing_deployment(lab, "shop", "web", "data")
    build_tree(folder := scenes.folder_of(lab, "shop", "data"), files, large_bytes)
    options = ("--claim", "shop/data", "--to", "class", "--dest-class", storage_class)

    def change(seed):
        change_files(folder, files, seed=seed)

    return plain_restarts(lab, 9) | under_migrate(lab, repeats, options, change, servers=WAYS)


def measure_with_no_login(lab, **sizes):
    figures = measure_downtime(lab, "--mover", "job", **sizes)
    both = "/srv/nfs/old/* /srv/local/lab/*"
    read = f"for top in {both}; do find $top -type f -print0 | xargs -0 cat >/dev/null & done; wait"
    seconds = median(seconds_of(lambda: lab.run(["sh", "-c", read])) for _ in range(3))
    return figures | {
        "one read": seconds,
        "a restart and one read": figures["plain restart"] + seconds,
    }


def measure_whole_apply(lab, files=2000, large_bytes=34 * MIB, repeats=3):
    """Each run has an app and a plan of its own."""
    start_local(lab)
    scenes.legacy_install(lab, running=False)
    each = {"migrate": [], "by script": []}
    for number in range(repeats):
        for place, (way, move) in enumerate({"migrate": _apply, "by script": _script}.items()):
            name = f"app{number}{place}"
            build_tree(scenes.legacy_volume(lab, "shop", name).folder, files, large_bytes)
            writers.writing_deployment(lab, "shop", name, name)
            each[way].append(move(lab, name))
            writers.wait_writing(lab, "shop", name)
            assert writers.lost_writes(lab, "shop", name) == []
            lab.api.delete("Deployment", name, "shop")
    return {way: median(found) for way, found in each.items()} | {
        f"{way}, each": found for way, found in each.items()
    }


def _apply(lab, name):
    plan = f"plans/{name}.yaml"
    lab.migrate("plan", *TO_A_CLASS, "--claim", f"shop/{name}", "--out", plan)
    seconds = seconds_of(lambda: lab.migrate("apply", plan, "--yes"))
    lab.migrate("finalize", plan, "--yes")
    return seconds


def _script(lab, name):
    """Stop, rsync in a pod, swap, start. It checks nothing, and has no way back."""

    def until(condition):
        deadline = time.monotonic() + LONGEST_COMMAND
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.025)

    def claim(claim_name, **spec):
        spec |= {"storageClassName": LOCAL_CLASS, "accessModes": ["ReadWriteOnce"]}
        spec["resources"] = {"requests": {"storage": "1Gi"}}
        lab.api.create(scenes.manifest("v1", PVC, claim_name, "shop", spec=spec))

    def is_bound():
        if lab.api.get(PVC, name, "shop")["status"]["phase"] == "Bound":
            return True
        # The binder may miss a claim until its next round, 15 s on. An edit makes it look now.
        time.sleep(0.1)
        edit = {"metadata": {"annotations": {"asked-at": str(time.time())}}}
        lab.api.patch(PVC, name, edit, "shop")
        return False

    def copy_and_swap():
        claims = {"old": name, "new": f"{name}-new"}
        claim(claims["new"])
        container = {
            "name": "rsync",
            "image": MOVER_IMAGE,
            "command": [*RSYNC.split(), "/old/", "/new/"],
            "volumeMounts": [{"name": side, "mountPath": f"/{side}"} for side in claims],
        }
        volumes = [
            {"name": k, "persistentVolumeClaim": {"claimName": v}} for k, v in claims.items()
        ]
        spec = {"restartPolicy": "Never", "containers": [container], "volumes": volumes}
        lab.api.create(scenes.manifest("v1", "Pod", "rsync", "shop", spec=spec))
        until(lambda: lab.api.get("Pod", "rsync", "shop")["status"]["phase"] == "Succeeded")
        lab.api.delete("Pod", "rsync", "shop")
        pvs = [lab.api.get(PVC, each, "shop")["spec"]["volumeName"] for each in claims.values()]
        for pv, claim_name in zip(pvs, claims.values(), strict=True):
            lab.api.patch(PV, pv, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
            lab.api.delete(PVC, claim_name, "shop")
        until(lambda: not any(lab.api.get(PVC, each, "shop") for each in claims.values()))
        lab.api.patch(PV, pvs[1], {"spec": {"claimRef": {"name": name, "uid": None}}})
        claim(name, volumeName=pvs[1])
        until(is_bound)

    return seconds_of(lambda: restart(lab, name, copy_and_swap))
