"""Measures the SSH mover beside plain rsync and cp, on a real sshd with no cluster.

Each function returns seconds by name. The baselines run on the server itself, so unlike the mover
they pay nothing for SSH. The source is in the page cache for all of them.
"""

import os
import random
import tempfile
from collections import defaultdict, deque
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.measuring import seconds_of
from tests.transfer.hosts import Host, Operator, Volumes, ssh_mover

MIB = 1 << 20
FILES_PER_FOLDER = 100
LARGE_FILE = 256 * MIB


def small_file(root, number):
    folder = number // FILES_PER_FOLDER
    return Path(root, f"d{folder // 100:03}", f"d{folder % 100:02}", f"f{number:07}")


def build_tree(root, files=100_000, large_bytes=2048 * MIB):
    """Small files of up to 4 KiB, a hundred to a folder, and `large_bytes` in files of 256 MiB."""
    chance = random.Random(0)
    for number in range(files):
        path = small_file(root, number)
        if number % FILES_PER_FOLDER == 0:
            path.parent.mkdir(parents=True)
        path.write_bytes(chance.randbytes(chance.randint(1, 4096)))
    block = chance.randbytes(MIB)
    for start in range(0, large_bytes, LARGE_FILE):
        with Path(root, f"large{start // LARGE_FILE}").open("wb") as large:
            large.writelines([block] * (min(LARGE_FILE, large_bytes - start) // MIB))


def change_files(root, files=100_000, share=0.01, seed=1):
    """Rewrites a share of the small files, scattered over the tree."""
    chance = random.Random(seed)
    for number in chance.sample(range(files), round(files * share)):
        small_file(root, number).write_bytes(chance.randbytes(chance.randint(1, 4096)))


@contextmanager
def file_server():
    """A server and a mover that is already connected to it."""
    with tempfile.TemporaryDirectory() as folder:
        operator = Operator(Path(folder, "operator"))
        host = Host("nas", Path(folder, "nas"), operator.key)
        operator.knows(host)
        try:
            with operator.at_work(), closing(ssh_mover(timeout=600)) as mover:
                mover.inspect([host.volume("/srv/old")])
                yield host, mover
        finally:
            host.stop()


def timed(action):
    os.sync()
    return seconds_of(action)


def first_copy(host, mover, volumes, repeats=3):
    """Medians. Each tool goes first once, since a copy is slowed by those before it."""
    source, each = volumes.copy.source.path, defaultdict(list)

    def by_command(name, command, target):
        seconds = timed(lambda: host.run(f"{command} {source}/ {target}"))
        each[name].append(seconds)
        each[f"{name}, until it is on the disk"].append(seconds + seconds_of(os.sync))

    def by_migrate(target):
        destination = host.volume(target)
        volumes.copy = replace(volumes.copy, key=Path(target).name, destination=destination)
        each["migrate"].append(timed(lambda: volumes.sync(mover)))

    tools = deque(
        [
            partial(by_command, "rsync", "rsync -aHAXS"),
            partial(by_command, "cp", "cp -a --reflink=never"),
            by_migrate,
        ]
    )
    # Nothing is deleted in between: ext4 is slow to reuse the inodes that were just freed.
    for round_ in range(repeats):
        for place, tool in enumerate(tools):
            tool(target := f"/srv/new/copy-{round_}-{place}")
            _drop_from_cache(host.path(target))
        tools.rotate()
    return {
        **{name: median(found) for name, found in each.items()},
        **{f"{name}, each": each[name] for name in ("rsync", "migrate")},
    }


def _drop_from_cache(copy):
    """Else the last copies would have to make room, and the first would not."""
    for path in copy.glob("large*"):
        with path.open("rb") as large:
            os.posix_fadvise(large.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def final_pass(host, mover, volumes, files, repeats=3):
    """Medians, with 1% of the small files rewritten since the pass before."""
    copy, passes, baselines = volumes.copy, [], []
    no_change = f"rsync -aHAXS --delete {copy.source.path}/ {copy.destination.path}/"
    for seed in range(repeats):
        volumes.sync(mover)
        change_files(volumes.source, files, seed=seed)
        passes.append(timed(lambda: volumes.sync(mover, final=True)))
        baselines.append(timed(lambda: host.run(no_change)))
    return {
        "final pass with no watcher": median(passes),
        "rsync with no change": median(baselines),
    }


def measure_copying(files=100_000, large_bytes=2048 * MIB):
    with file_server() as (host, mover):
        volumes = Volumes(host)
        build_tree(volumes.source, files, large_bytes)
        return first_copy(host, mover, volumes) | final_pass(host, mover, volumes, files)


def measure_reflink(large_bytes=2048 * MIB):
    """Large files within one XFS file system, on a loop device."""
    with file_server() as (host, mover):
        host.mount_disk("/srv", size=4 * large_bytes + 512 * MIB)
        volumes = Volumes(host)
        build_tree(volumes.source, 0, large_bytes)
        return first_copy(host, mover, volumes, repeats=1)
