"""Large files are repaired in place, or cloned again."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from migrator.model.errors import InterruptError
from migrator.transfer.agent.blocks import BLOCK, differing_pages
from tests.lab.trees import MIB
from tests.lab.waiting import wait
from tests.transfer.hosts import Volumes

POKE = "echo {0} | dd of=large bs=1M seek={0} conv=notrunc status=none"
on_both = pytest.mark.parametrize("far", [False, True], ids=["one-server", "two-servers"])


@pytest.fixture(autouse=True)
def no_clones(nas):
    """The machine's own file system may be able to."""
    nas.run("mount -t tmpfs tmpfs /srv/old")


@on_both
def test_only_changed_blocks_move(mover, nas, other, far):
    volumes = Volumes(nas, other if far else nas)
    volumes.edit("head -c 40M /dev/urandom >large; ln large twin")
    volumes.stage(mover)
    inode = (volumes.destination / "large").stat().st_ino
    volumes.edit(f"{POKE.format(3)}; {POKE.format(33)}; chown 5:6 large")
    assert volumes.sync(mover, final=True).bytes == 2 * BLOCK
    assert (volumes.destination / "large").stat().st_ino == inode
    volumes.assert_equal()


@pytest.mark.parametrize(
    ("old", "written"),
    [
        (bytes(10_000), (0, 0)),
        (bytes(5000) + b"x" + bytes(4999), (4096, 8192)),
        (b"x" + bytes(9998) + b"x", (0, 10_000)),
        (bytes(8192), (8192, 10_000)),
        (b"", (0, 10_000)),
    ],
    ids=["equal", "one page", "both ends", "grown", "past the end"],
)
def test_of_a_block_only_the_changed_pages_are_written(old, written):
    assert differing_pages(bytes(10_000), old) == written


@on_both
@pytest.mark.parametrize(
    "change",
    [
        "truncate -s 2500000 large",
        "head -c 100001 /dev/urandom >>large",
        "truncate -s 9M large",
        "fallocate -p -o 1M -l 2M large",
        "fallocate -l 7M large",
        "ln large twin; " + POKE.format(1),
    ],
)
def test_a_repair_follows_size_holes_and_links(mover, nas, other, far, change):
    volumes = Volumes(nas, other if far else nas)
    volumes.edit("head -c 4M /dev/urandom >large")
    volumes.stage(mover)
    volumes.edit(change)
    volumes.sync(mover, final=True)
    volumes.assert_equal()


def test_a_copy_with_a_name_outside_the_volume_is_not_written_to(mover, nas, volumes):
    volumes.edit("head -c 2M /dev/urandom >large")
    volumes.stage(mover)
    nas.run("ln /srv/new/volume/large /srv/new/backup")
    backup = nas.path("/srv/new/backup").read_bytes()
    volumes.edit(POKE.format(1))
    volumes.sync(mover, final=True)
    volumes.assert_equal()
    assert nas.path("/srv/new/backup").read_bytes() == backup


def test_a_changed_file_needs_no_room_for_a_second_copy(mover, nas):
    nas.run("mount -t tmpfs -o size=30m tmpfs /srv/new")
    volumes = Volumes(nas)
    for _ in range(2):
        volumes.edit("head -c 20M /dev/urandom >large")
        volumes.sync(mover, final=True)
        volumes.assert_equal()


def test_a_repair_that_was_cut_short_is_not_taken_for_done(mover_with, volumes):
    volumes.edit("head -c 4M /dev/zero >large; touch -d 2020-01-01 large")
    volumes.stage(mover_with())
    volumes.edit("head -c 4M /dev/urandom >large; touch -d 2020-01-01 large")
    cancel, copy = threading.Event(), volumes.destination / "large"
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(volumes.sync, mover_with(bwlimit="20K"), cancel=cancel)
        wait("the first block", lambda: any(copy.read_bytes()[:BLOCK]))
        cancel.set()
    with pytest.raises(InterruptError):
        running.result()
    os.utime(copy, ns=(0, (volumes.source / "large").stat().st_mtime_ns))
    assert 0 < volumes.sync(mover_with(), final=True).bytes < 4 * MIB
    volumes.assert_equal()


def test_a_changed_file_is_cloned_again(mover, nas):
    nas.run("umount /srv/old")
    nas.mount_disk("/srv")
    volumes = Volumes(nas, watch=True)
    volumes.edit("head -c 40M /dev/urandom >large")
    volumes.stage(mover)
    volumes.edit(f"{POKE.format(3)}; truncate -s 30000001 large")
    result = volumes.sync(mover, final=True)
    assert (result.method, result.changed, result.bytes) == ("watched changes only", 1, 0)
    volumes.assert_equal()
