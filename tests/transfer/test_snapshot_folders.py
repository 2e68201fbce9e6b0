"""A filer's .snapshot and .zfs are left alone on both sides, and an app's own are copied."""

from functools import partial

import pytest

from migrator.model.errors import MigrateError
from tests.lab.trees import tree_state
from tests.transfer.hosts import Volumes
from tests.transfer.rigs import NEVER, JobRig, SshRig

NAMES = (".snapshot", ".zfs")


@pytest.fixture(params=["walk", "watched", "no-python", "job"])
def rig(request, tmp_path):
    fixture = request.getfixturevalue
    if request.param != "job":
        return SshRig(fixture("nas"), fixture("mover"), request.param, is_sync_back=False)
    return job_rig(
        fixture("lab"), partial(fixture("new_mover"), accept=["snapshots-skipped"]), tmp_path
    )


def job_rig(lab, new_mover, scratch):
    rig = JobRig(lab, new_mover, scratch, is_sync_back=False)
    # The lab's mounts show no inner mount. Off a known kind of disk, only the name speaks for it.
    for export in rig.exports:
        rig.mount(export, "-t ramfs none")
    rig.make_folders()
    return rig


def show_snapshots(rig, folder, name):
    """A STAND-IN for a filer: over SSH, a read-only file system at that name."""
    path = f"{folder.path}/{name}"
    if isinstance(rig, SshRig):
        rig.mount(path, "-t tmpfs none")
    rig.run(f"mkdir -p {path}/hourly.0; echo {folder.path} >{path}/hourly.0/file")
    if isinstance(rig, SshRig):
        rig.run(f"mount -o remount,ro {path}")


def test_snapshots_are_not_copied_compared_counted_or_deleted(rig):
    source, destination = rig.copy.source, rig.copy.destination
    show_snapshots(rig, source, ".zfs")
    for folder in (source, destination):
        show_snapshots(rig, folder, ".snapshot")
    theirs = tree_state(rig.destination / ".snapshot")
    rig.edit("echo 1 >file; mkdir -p deep/.snapshot/own")
    facts = rig.mover.inspect([source, destination], measure=True)
    assert (facts[destination].empty, facts[source].files, facts[source].uncopyable) == (
        True,
        4,
        None,
    )

    assert sorted(rig.sync(final=False).left_alone) == list(NAMES)
    result = rig.sync(final=True)

    assert tree_state(rig.destination, ignore=NAMES) == tree_state(rig.source, ignore=NAMES)
    assert tree_state(rig.destination / ".snapshot") == theirs
    assert not (rig.destination / ".zfs").exists()
    assert rig.mover.differences(source, destination, NEVER) == []
    tally = rig.mover.tally(
        source, destination, since=None, quick=False, on_progress=id, cancel=NEVER
    )
    assert (tally.equal, tally.changed.number, tally.removed.number) == (1, 0, 0)
    assert not rig.mover.recheck(source, result.fingerprint, NEVER).changed
    assert rig.mover.listing(destination).folders == [
        destination._replace(path=f"{destination.path}/deep")
    ]


def test_an_apps_own_snapshot_folder_is_data(rig):
    rig.edit("mkdir -p .snapshot/1; echo index >.snapshot/index")
    assert rig.sync(final=True).left_alone == ()
    rig.assert_equal()


def test_one_that_may_be_either_is_asked_about(lab, new_mover, tmp_path):
    rig = job_rig(lab, new_mover, tmp_path)
    rig.edit("mkdir -p .snapshot/1; echo data >.snapshot/1/file")
    with pytest.raises(MigrateError, match="whether it is the app's own") as refusal:
        rig.sync(final=False)
    assert "--accept snapshots-skipped" in refusal.value.fix


def test_an_apps_own_cannot_go_where_the_filer_has_that_name(mover, nas):
    rig = SshRig(nas, mover, "walk", is_sync_back=False)
    show_snapshots(rig, rig.copy.destination, ".snapshot")
    rig.edit("mkdir -p .snapshot/1")
    with pytest.raises(MigrateError, match=r"the source has a \.snapshot of its own"):
        rig.sync(final=False)


def test_the_agent_stays_in_use_between_two_servers(mover, nas, other):
    volumes = Volumes(nas, other)
    other.run("cd /srv/new/volume; mkdir .zfs; mount -t tmpfs none .zfs; mkdir .zfs/snapshot")
    volumes.edit("echo 1 >file")
    volumes.stage(mover)
    assert volumes.sync(mover, final=True).method == "changes only"
    assert (volumes.destination / ".zfs/snapshot").is_dir()


def test_removing_a_folder_spares_its_snapshots_and_says_so(mover, nas):
    rig = SshRig(nas, mover, "walk", is_sync_back=False)
    show_snapshots(rig, rig.copy.source, ".snapshot")
    rig.edit("echo 1 >file")
    with pytest.raises(MigrateError, match="the filer's snapshots is still there"):
        mover.remove_folder(rig.copy.source)
    assert [path.name for path in rig.source.iterdir()] == [".snapshot"]
