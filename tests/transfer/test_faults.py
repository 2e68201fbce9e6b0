"""Passes that are cut off, cancelled, refused or out of space."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from migrator.model.errors import ConflictError, InterruptError, MigrateError
from migrator.transfer.ssh.servers import Servers
from tests.lab.servers_like import WITHOUT_PYTHON, put_programs
from tests.lab.waiting import wait
from tests.transfer.hosts import Volumes
from tests.transfer.relay import Relay

# The first copy crawls, so that it is still running when the test strikes.
SLOW_ONCE = """
case " $* " in *" --files-from"*)
  mkdir /srv/slowed 2>/dev/null && exec /usr/bin/rsync "$@" --bwlimit=1 ;;
esac
exec /usr/bin/rsync "$@"
"""

# Makes the run's folder, then waits until nobody reads the script's records.
HELD_UNTIL_HUNG_UP = """
/bin/mkdir "$@" /srv/held
while (echo >&3); do sleep 0.05; done
"""


@pytest.fixture
def background():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


def start_slow_pass(background, mover, nas, volumes, **arguments):
    volumes.edit("head -c 900K /dev/urandom >file")
    nas.put_program("rsync", SLOW_ONCE)
    running = background(volumes.sync, mover, **arguments)
    wait("the slow rsync", lambda: nas.path("/srv/slowed").exists() and nas.rsyncs())
    return running


@pytest.mark.parametrize(
    ("failure", "far"), [(Relay.cut, False), (Relay.cut, True), (Relay.fall_silent, False)]
)
def test_after_a_lost_connection_the_old_rsync_is_ended_and_the_pass_repeated(
    background, relay, mover_with, nas, other, failure, far
):
    volumes = Volumes(nas, other if far else nas)
    mover = mover_with(timeout=60 if failure is Relay.cut else 5)
    running = start_slow_pass(background, mover, nas, volumes, final=True)

    failure(relay)

    assert running.result().fingerprint
    assert nas.rsyncs() == other.rsyncs() == []
    volumes.assert_equal()


def test_a_connection_lost_between_two_servers_is_made_again(background, mover, nas, other):
    volumes = Volumes(nas, other)
    running = start_slow_pass(background, mover, nas, volumes, final=True)
    wait("the receiver", other.rsyncs)
    (control,) = nas.path("/var/tmp").glob("*/*/run.*/s")
    nas.run(f"ssh -F /dev/null -S /{control.relative_to(nas.path('/'))} -O exit peer")
    assert running.result().fingerprint
    volumes.assert_equal()


def test_a_pass_from_another_machine_ends_the_one_before_it(background, mover_with, nas, volumes):
    stale = start_slow_pass(background, mover_with(), nas, volumes)
    volumes.sync(mover_with(), final=True)
    assert nas.rsyncs() == []
    with pytest.raises(ConflictError, match="ended on nas"):
        stale.result()
    volumes.assert_equal()


def test_a_script_that_starts_after_its_caller_has_gone_writes_nothing(
    background, relay, mover, nas, volumes
):
    volumes.edit("echo old >file")
    nas.path("/run/home/.bashrc").write_text(
        "if mkdir /srv/late; then until [ -e /srv/go ]; do sleep 0.05; done; fi"
    )
    running = background(volumes.sync, mover, final=True)
    wait("the delayed login", nas.path("/srv/late").exists)
    relay.cut()
    running.result()
    (volumes.destination / "file").write_text("written after the cutover")

    nas.path("/srv/go").touch()
    wait("the late script", lambda: list(nas.path("/var/tmp").glob("*/*/run.*")))
    relay.close()
    wait("its end", lambda: not list(nas.path("/var/tmp").glob("*/*/run.*")))

    assert (volumes.destination / "file").read_text() == "written after the cutover"


def test_a_run_whose_caller_goes_before_it_can_ask_removes_its_folder(
    background, relay, mover, nas, volumes
):
    nas.put_program("mkdir", HELD_UNTIL_HUNG_UP)
    background(volumes.sync, mover)
    wait("the run's folder", lambda: nas.path("/srv/held").exists())
    (folder,) = nas.path("/var/tmp").glob("*/*/run.*")

    relay.close()

    wait("its removal", lambda: not folder.exists(), 20)


@pytest.mark.parametrize("far", [False, True], ids=["one-server", "two-servers"])
def test_cancel_ends_the_remote_work(background, mover, nas, other, far):
    volumes, cancel = Volumes(nas, other if far else nas), threading.Event()
    running = start_slow_pass(background, mover, nas, volumes, cancel=cancel)
    cancel.set()
    with pytest.raises(InterruptError):
        running.result()
    assert nas.rsyncs() == other.rsyncs() == []

    volumes.sync(mover, final=True)
    volumes.assert_equal()


def test_forget_ends_a_running_pass(background, mover, nas, volumes):
    running = start_slow_pass(background, mover, nas, volumes)
    mover.forget(volumes.copy)
    assert nas.rsyncs() == nas.leftovers() == []
    assert isinstance(running.exception(), MigrateError)


@pytest.mark.parametrize("limit", ["size=64k", "nr_inodes=8"])
def test_a_full_destination_is_named(mover, nas, volumes, limit):
    nas.run(f"mount -t tmpfs -o {limit} tmpfs /srv/new/volume")
    volumes.edit("head -c 200K /dev/urandom >file; mkdir $(seq 20)")
    with pytest.raises(MigrateError, match="the disk is full"):
        volumes.sync(mover)


@pytest.mark.parametrize("without_python", [False, True])
def test_no_room_for_the_lists_never_reads_as_no_change(mover, nas, volumes, without_python):
    put_programs(nas.path("/usr/local/bin"), WITHOUT_PYTHON if without_python else {})
    volumes.edit("touch $(seq 9000)")
    nas.run("mount -t tmpfs -o size=140k tmpfs /var/tmp")
    try:
        with pytest.raises(MigrateError, match="the disk is full"):
            volumes.sync(mover, final=without_python)
    finally:
        nas.run("umount -l /var/tmp")


@pytest.mark.parametrize(
    ("status", "final", "accepted"),
    [(23, False, False), (23, True, False), (24, False, True), (24, True, False)],
)
def test_only_vanished_files_are_accepted_and_only_while_live(
    mover, nas, volumes, status, final, accepted
):
    volumes.edit("touch file")
    nas.put_program("rsync", f'/usr/bin/rsync "$@"; [ "$1" = --version ] || exit {status}')
    if accepted:
        assert volumes.sync(mover, final=final).changed == 1
    else:
        with pytest.raises(MigrateError, match=f"rsync exited {status}"):
            volumes.sync(mover, final=final)


@pytest.mark.parametrize(
    "obstacle", ["mkdir -m 700 private; touch private/f", "touch f; chmod 600 f", "touch roots"]
)
def test_a_login_that_cannot_read_or_keep_owners_fails(mover_with, nas, volumes, obstacle):
    volumes.edit(f"chown plain:nogroup . /srv/new/volume; {obstacle}")
    with pytest.raises(MigrateError) as failure:
        volumes.sync(mover_with(ssh="plain@nas"))
    assert "--sudo" in failure.value.fix


@pytest.mark.parametrize("server", [{}, WITHOUT_PYTHON], ids=["agent", "no-python"])
@pytest.mark.parametrize("watch", [False, True], ids=["unwatched", "watched"])
def test_no_bandwidth_limit_slows_a_last_pass(background, mover_with, nas, server, watch):
    """Under the limit these would take hours."""
    put_programs(nas.path("/usr/local/bin"), server)
    mover, all_volumes = mover_with(bwlimit="1"), [Volumes(nas, name=n, watch=watch) for n in "ab"]
    for volumes in all_volumes:
        volumes.edit("truncate -s 4M old; cp -a old ../../new/${PWD##*/}")
        volumes.stage(mover)
        volumes.edit("head -c 4M /dev/urandom | tee old >new")
    for running in [background(volumes.sync, mover, final=True) for volumes in all_volumes]:
        running.result()
    for volumes in all_volumes:
        volumes.assert_equal()


def test_copies_share_one_bandwidth_limit(background, mover_with, nas):
    mover, all_volumes = mover_with(bwlimit="400K"), [Volumes(nas, name=name) for name in "abc"]
    for volumes in all_volumes:
        volumes.edit("head -c 500K /dev/urandom >file")

    start = time.monotonic()
    for running in [background(volumes.sync, mover) for volumes in all_volumes]:
        running.result()

    # Only a lower bound, which a loaded machine cannot break. Unshared, they need 1.25 s.
    assert time.monotonic() - start > 2.5
    for volumes in all_volumes:
        volumes.assert_equal()


def test_a_comparison_leaves_nothing_for_a_killed_caller_to_clear_up(
    mover, nas, volumes, monkeypatch
):
    monkeypatch.setattr(Servers, "forget", lambda *_args: None)

    mover.differences(volumes.copy.source, volumes.copy.destination, threading.Event())

    assert nas.leftovers() == []
