"""What every kind of pass promises, forwards and in a sync-back."""

import itertools
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from migrator.model.errors import MigrateError
from migrator.transfer.mover import NotStillError
from tests.lab.servers_like import frozen
from tests.lab.trees import MIB, make_awkward_tree, rewrite_quietly, tree_state
from tests.transfer.rigs import KEPT, NEVER, POD_KINDS, SSH_KINDS, JobRig, SshRig, StandInRig
from tests.transfer.unseen_writes import held_write, under_way

EVERY_KIND = (*SSH_KINDS, *POD_KINDS)
DISTRUSTING = ("freezing", "freezing-watched", "no-python", "parked", *POD_KINDS)
EACH_WAY_TO_TELL = ("walk", "watched", "no-python", "parked", *POD_KINDS)
both_ways = pytest.mark.parametrize("is_sync_back", [False, True], ids=["forwards", "sync-back"])
every_real_kind = pytest.mark.parametrize("kind", EVERY_KIND)
every_kind = pytest.mark.parametrize("kind", [*EVERY_KIND, "stand-in"])


def all_but(kind, is_sync_back):
    cases = itertools.product([*EVERY_KIND, "stand-in"], [False, True])
    others = [case for case in cases if case != (kind, is_sync_back)]
    return pytest.mark.parametrize(("kind", "is_sync_back"), others)


@pytest.fixture
def rig(request, tmp_path, kind, is_sync_back):
    fixture = request.getfixturevalue
    if kind == "stand-in":
        fixture("lab_host")
        return StandInRig(tmp_path, is_sync_back)
    if kind in POD_KINDS:
        return JobRig(fixture("lab"), fixture("new_mover"), tmp_path, is_sync_back, kind)
    return SshRig(fixture("nas"), fixture("mover"), kind, is_sync_back)


@every_kind
@both_ways
def test_a_final_pass_leaves_an_equal_copy_and_a_fingerprint_that_shows_late_writes(rig):
    make_awkward_tree(rig.source)
    (rig.source / "large").write_bytes(os.urandom(3 * MIB))
    rig.sync(final=False)
    for name in ("large", "owned"):
        rewrite_quietly(rig.source / name, b"NEW")
    rig.edit("cp -a plain t; mv t deep/hard-link; rm -r names/with*; mv deep/er moved; chmod 700 .")
    before = tree_state(rig.source)

    fingerprint = rig.sync(final=True).fingerprint

    assert tree_state(rig.destination) == tree_state(rig.source) == before
    assert not rig.mover.recheck(rig.copy.source, fingerprint, NEVER).changed
    rewrite_quietly(rig.source / "moved/still/leaf", b"LATE")
    late = rig.mover.recheck(rig.copy.source, fingerprint, NEVER)
    assert (late.changed, late.paths) == (True, ["./moved/still/leaf"])


@pytest.mark.parametrize("kind", ["job", pytest.param("pod", marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("is_sync_back", [False])
def test_through_a_mount_times_that_catch_up_are_no_late_write(rig):
    """`touch` stands in for the return of a delegation, which moves both times of a file."""
    rig.edit("echo 1 >log; chmod 644 log")
    log, fingerprint = rig.source / "log", rig.sync(final=True).fingerprint

    def has_changed():
        return rig.mover.recheck(rig.copy.source, fingerprint, NEVER).changed

    log.touch()
    assert has_changed() is False
    time.sleep(0.02)
    os.setxattr(log, "user.late", b"1")
    assert has_changed() is True
    os.removexattr(log, "user.late")
    log.chmod(0o600)
    log.touch()
    assert has_changed() is True
    log.chmod(0o644)
    log.write_text("2\n")
    assert has_changed() is True


@all_but("disk", is_sync_back=False)  # Its pod could reach no folder for the hooks.
def test_a_write_during_the_comparison_fails_the_pass(rig):
    rig.edit("echo 1 >quiet; head -c 2M /dev/urandom >large")
    rig.sync(final=False)
    rig.edit("echo more >>large")
    with rig.final_pass_held_at("after-compare") as running:
        rewrite_quietly(rig.source / "quiet", b"2")
    with pytest.raises(NotStillError, match=r"source changed .*\./quiet"):
        running.result()


@all_but("disk", is_sync_back=True)  # A PV that is mounted cannot be exchanged.
def test_an_empty_source_in_place_of_the_real_one_never_empties_the_copy(rig):
    rig.edit("echo 1 >f")
    rig.sync(final=False)
    rig.source.rename(rig.source.with_name("away"))
    rig.source.mkdir()
    with pytest.raises(MigrateError, match="the source is empty"):
        rig.sync(final=True)
    assert (rig.destination / "f").read_text() == "1\n"


@every_kind
@pytest.mark.parametrize("is_sync_back", [False])
def test_an_app_may_empty_its_own_folder(rig):
    rig.edit("echo 1 >f")
    rig.sync(final=False)
    rig.edit("rm f")
    rig.sync(final=True)
    rig.assert_equal()


@every_kind
@pytest.mark.parametrize("is_sync_back", [True])
def test_a_sync_back_never_empties_the_old_folder(rig):
    rig.edit("echo 1 >f")
    rig.sync(final=False)
    rig.edit("rm f")
    with pytest.raises(MigrateError, match="the source is empty"):
        rig.sync(final=True)
    assert (rig.destination / "f").read_text() == "1\n"


@every_kind
@pytest.mark.parametrize("is_sync_back", [True])
def test_a_sync_back_keeps_what_it_replaces_or_deletes(rig):
    good = {"small": b"good", "large": os.urandom(2 * MIB), "gone/deep": b"1", "was-file": b"2"}
    for name, content in (good | {"same": b"3"}).items():
        (rig.destination / name).parent.mkdir(exist_ok=True)
        (rig.destination / name).write_bytes(content)
    rig.edit(f"cp -a {rig.destination}/. .; rm -r gone was-file; mkdir was-file")
    for name in ("small", "large"):
        rewrite_quietly(rig.source / name, b"BAD!")

    rig.sync(final=True)

    rig.assert_equal()
    kept = rig.destination.with_name(KEPT)
    files = (path for path in kept.rglob("*") if path.is_file())
    assert {"/".join(f.relative_to(kept).parts[1:]): f.read_bytes() for f in files} == good
    assert kept.stat().st_mode & 0o777 == 0o700


@every_real_kind
@both_ways
def test_a_copy_that_does_not_reach_the_disk_fails(rig):
    rig.use_failing_disk()
    rig.edit("head -c 8M /dev/urandom >large")
    with pytest.raises(MigrateError, match="could not be flushed to disk"):
        rig.sync(final=True)


@pytest.mark.parametrize("kind", DISTRUSTING)
@both_ways
def test_a_write_under_a_frozen_ctime_is_copied_and_a_later_one_is_found(rig):
    rig.use_tmpfs()
    rig.edit("echo running >small; head -c 2M /dev/urandom >large")
    with frozen(rig.source / "small") as small, frozen(rig.source / "large") as large:
        stamp = (rig.source / "small").stat().st_ctime_ns
        rig.sync(final=False)
        small[:7] = large[:7] = b"stopped"
    assert (rig.source / "small").stat().st_ctime_ns == stamp

    with frozen(rig.source / "large") as large:
        fingerprint = rig.sync(final=True).fingerprint
        rig.assert_equal()
        if sealed := rig.mover.ask_watcher(rig.copy, "after-start", NEVER):
            fingerprint = sealed.fingerprint
        assert rig.mover.recheck(rig.copy.source, fingerprint, NEVER).changed is False
        large[:4] = b"late"
    assert rig.mover.recheck(rig.copy.source, fingerprint, NEVER).changed is True


@pytest.mark.parametrize("kind", EACH_WAY_TO_TELL)
@pytest.mark.parametrize("is_sync_back", [False])
def test_a_write_that_was_under_way_in_a_live_pass_is_copied(rig):
    rig.edit("head -c 256K /dev/urandom >small; head -c 2M /dev/urandom >large")
    with under_way(held_write, rig.source / "small", rig.source / "large") as finish:
        time.sleep(0.07)  # A ctime of the present tick is not trusted anyway.
        rig.sync(final=False)
        finish()
    rig.sync(final=True)
    rig.assert_equal()


@pytest.mark.parametrize("kind", EACH_WAY_TO_TELL)
@pytest.mark.parametrize("is_sync_back", [False])
def test_a_write_that_was_under_way_in_the_final_pass_is_a_late_write(rig):
    rig.edit("head -c 256K /dev/urandom >file")
    with under_way(held_write, rig.source / "file") as finish:
        fingerprint = rig.sync(final=True).fingerprint
        finish()
    seen = rig.mover.ask_watcher(rig.copy, "before-start", NEVER)
    assert (seen or rig.mover.recheck(rig.copy.source, fingerprint, NEVER)).changed is True


@pytest.mark.parametrize("kind", EACH_WAY_TO_TELL)
@pytest.mark.parametrize("is_sync_back", [False])
def test_files_that_vanish_under_a_live_pass_are_no_fault(rig):
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            for folder in (rig.source / name for name in "abc"):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                for number in range(40):
                    (folder / str(number)).write_text("brief")
                stop.wait(0.005)

    with ThreadPoolExecutor(1) as thread:
        writer = thread.submit(churn)
        try:
            for _ in range(3):
                rig.sync(final=False)
        finally:
            stop.set()
    writer.result()
    rig.sync(final=True)
    rig.assert_equal()
