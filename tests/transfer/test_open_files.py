"""A file that is in mid-write, or mapped, while it is read."""

import mmap
import os
from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.lab.servers_like import WITHOUT_FANOTIFY, WITHOUT_LEASES, put_programs
from tests.lab.trees import MIB
from tests.lab.waiting import wait
from tests.transfer.hosts import Volumes
from tests.transfer.rigs import NEVER
from tests.transfer.unseen_writes import dirty_mapping, held_write, under_way

each_write = pytest.mark.parametrize("write", [held_write, dirty_mapping])
# It maps the file, closes the descriptor, and writes each word that it is sent.
MAPPER = """
import mmap, sys
with open(sys.argv[1], "r+b") as file:
    content = mmap.mmap(file.fileno(), 0)
while True:
    with open("/srv/words", "rb") as words:
        content[:4] = words.read()
    open("/srv/written", "w").close()
"""


@pytest.fixture
def volumes(nas):
    """On a disk of its own, whose dirty pages no flush of the copy writes out."""
    nas.mount_disk("/srv/old", "ext4")
    return Volumes(nas)


@pytest.fixture
def files(volumes):
    paths = volumes.source / "small", volumes.source / "large"
    for path, size in zip(paths, (MIB // 4, 2 * MIB), strict=True):
        path.write_bytes(os.urandom(size))
    return paths


def watch(volumes):
    volumes.copy = replace(volumes.copy, watch=True)


@contextmanager
def mapped_on_the_server(nas, path):
    nas.path("/srv/mapper.py").write_text(MAPPER)
    start = f"mkfifo /srv/words; /usr/bin/python3 /srv/mapper.py {path} >/dev/null & echo $!"
    process = nas.run(start)

    def write(word):
        nas.path("/srv/words").write_text(word)
        wait("the write", nas.path("/srv/written").exists)
        nas.path("/srv/written").unlink()

    try:
        yield write
    finally:
        nas.run(f"kill {process}")


@each_write
@pytest.mark.parametrize("server", [{}, WITHOUT_LEASES], ids=["leases", "no-leases"])
def test_what_staging_missed_is_copied_before_the_stop(mover, nas, volumes, files, write, server):
    put_programs(nas.path("/usr/local/bin"), server)
    for path in files:
        os.chown(path, 4001, 4001)
    with under_way(write, *files) as finish:
        volumes.stage(mover)
        finish()
    volumes.stage(mover)
    watch(volumes)
    volumes.stage(mover)
    volumes.assert_equal()
    result = volumes.sync(mover, final=True)
    assert (result.method, result.changed) == ("watched changes only", 0)


@each_write
@pytest.mark.parametrize("is_watcher_lost", [False, True], ids=["watched", "watcher-lost"])
def test_a_write_that_ends_after_the_catch_up_is_copied(
    mover, volumes, files, write, is_watcher_lost
):
    watch(volumes)
    with under_way(write, *files) as finish:
        volumes.stage(mover)
        if is_watcher_lost:
            mover.release(volumes.copy)
        finish()
    volumes.sync(mover, final=True)
    volumes.assert_equal()


@each_write
def test_with_no_watcher_the_last_pass_copies_what_staging_missed(mover, volumes, files, write):
    with under_way(write, *files) as finish:
        volumes.stage(mover)
        finish()
    volumes.sync(mover, final=True)
    volumes.assert_equal()


def test_a_file_that_stays_mapped_is_copied(mover, volumes, files):
    watch(volumes)
    with under_way(dirty_mapping, *files) as finish:
        volumes.stage(mover)
        finish()
        volumes.sync(mover, final=True)
        volumes.assert_equal()


@pytest.mark.parametrize("moment", ["before-start", "after-start"])
def test_a_program_that_maps_a_file_after_the_catch_up_is_followed(
    mover, nas, volumes, files, moment
):
    watch(volumes)
    volumes.stage(mover)
    with mapped_on_the_server(nas, "/srv/old/volume/large") as write:
        write("once")
        volumes.sync(mover, final=True)
        volumes.assert_equal()
        write("late")
        seen = mover.ask_watcher(volumes.copy, moment, NEVER)
    assert (seen.changed, seen.paths) == (True, ["./large"])


def test_a_mapping_that_begins_after_the_last_pass_is_a_late_write(mover, nas, volumes, files):
    watch(volumes)
    volumes.sync(mover, final=True)
    with mapped_on_the_server(nas, "/srv/old/volume/small") as write:
        write("late")
        assert mover.ask_watcher(volumes.copy, "after-start", NEVER).paths == ["./small"]


def test_with_its_agent_gone_a_file_that_was_left_open_is_not_called_unchanged(
    mover, volumes, files
):
    watch(volumes)
    with under_way(dirty_mapping, *files) as finish:
        volumes.stage(mover)
        fingerprint = volumes.sync(mover, final=True).fingerprint
        mover.release(volumes.copy)
        finish()
    assert mover.recheck(volumes.copy.source, fingerprint, NEVER).changed is None


def test_a_file_that_is_open_and_idle_is_no_late_write(mover, volumes, files):
    watch(volumes)
    with under_way(dirty_mapping, *files):
        volumes.stage(mover)
        volumes.sync(mover, final=True)
        for path in files:
            (volumes.destination / path.name).write_text("the app has moved on")
        seen = mover.ask_watcher(volumes.copy, "after-start", NEVER)
    assert seen.changed is False
    assert mover.recheck(volumes.copy.source, seen.fingerprint, NEVER).changed is False


def test_with_no_leases_and_no_watcher_the_forecast_is_to_read_all(mover, nas, volumes, files):
    program = WITHOUT_FANOTIFY["python3"].replace("-sys_admin", "-sys_admin,-lease")
    nas.put_program("python3", program)
    os.chown(files[0], 4001, 4001)
    assert volumes.stage(mover).last_pass == "read-all"


def test_on_tmpfs_a_mapping_that_comes_and_goes_between_passes_is_copied(mover, nas):
    nas.run("mount -t tmpfs tmpfs /srv/old")
    volumes = Volumes(nas)
    volumes.edit("echo running >f")
    volumes.stage(mover)
    with (volumes.source / "f").open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        content[:] = content[:].upper()
    volumes.sync(mover, final=True)
    volumes.assert_equal()
