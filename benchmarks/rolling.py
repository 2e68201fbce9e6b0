"""What a client of three etcd members sees of a rolling move, beside a rolling restart."""

import time
from functools import partial
from statistics import median

from tests.lab import etcd, scenes
from tests.lab.servers import NEW_EXPORT

REPEATS = 9


def measure_rolling(lab):
    scenes.legacy_install(lab, running=False)
    etcd.start_members(lab)
    lab.migrate("plan", "--rolling", "--nfs-path", NEW_EXPORT)
    apply = partial(lab.migrate, "apply", "--yes", "--only", "kv.etcd")

    def restart():
        for verb in ("restart", "status"):
            lab.kubectl("rollout", verb, "-n", etcd.NAMESPACE, f"statefulset/{etcd.NAME}")

    methods = {
        "kubectl rollout restart": restart,
        "migrate, staging": partial(apply, "--until", "staged"),
        "migrate": apply,
        "migrate rollback": lambda: lab.migrate("rollback", "--yes", "--all", "--sync-back"),
    }
    gaps = {name: [] for name in methods}
    with etcd.Client(lab).writing() as client:
        for _ in range(REPEATS):
            for name, method in methods.items():
                since = time.monotonic()
                method()
                gaps[name].append(client.longest_gap(since))
    assert [client.lost_writes(member) for member in etcd.MEMBERS] == [set()] * 3
    figures = {name: median(each) for name, each in gaps.items()}
    figures |= {f"{name}, each": each for name, each in gaps.items()}
    return figures | {"members down at once, at most": client.most_down}
