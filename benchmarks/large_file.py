"""Downtime with one large file that is rewritten in place until the stop."""

import os
from statistics import median

from benchmarks.downtime import TO_THE_SAME_SERVER, plain_restarts, under_migrate
from benchmarks.measuring import seconds_of
from tests.lab import scenes, writers
from tests.lab.servers import NEW_EXPORT, SECOND_EXPORT, SECOND_SERVER

MIB = 1 << 20
SIZE = 4096 * MIB
# $RANDOM is below 32,768, which times 128 KiB is the file's size.
REWRITE = "dd if=/dev/urandom of=/data/large bs=128k count=1 seek=$RANDOM conv=notrunc status=none"
TO_ANOTHER_SERVER = ("--nfs-server", SECOND_SERVER, "--nfs-path", SECOND_EXPORT)


def measure_large_file(lab, options=TO_THE_SAME_SERVER, clones=False, repeats=3):
    if clones:
        lab.xfs_disk("/srv/nfs", "16G")
        lab.path(NEW_EXPORT).mkdir()
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data")
    with (volume.folder / "large").open("wb") as large:
        large.writelines([os.urandom(MIB)] * (SIZE // MIB))
    pod = writers.writer_pod("shop", ["data"])
    command = pod["containers"][0]["command"]
    command[2] = command[2].replace("sleep 0.05", f"{REWRITE}; sleep 0.05")
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod}
    writers.writing_deployment(lab, "shop", "web", "data", template=template)

    figures = plain_restarts(lab, 9)
    read = ["dd", f"if={volume.nfs_path}/large", "of=/dev/null", "bs=1M"]
    figures["one read"] = median(seconds_of(lambda: lab.run(read)) for _ in range(3))
    figures["a restart and one read"] = figures["plain restart"] + figures["one read"]
    return figures | under_migrate(lab, repeats, options)
