"""What nfsd says of its clients. Its files are STAND-INS here; tests/kernel has the real ones."""

import os

import pytest

from migrator.model.errors import MigrateError
from migrator.model.folders import Folder
from migrator.transfer.mover import Writer
from tests.transfer.hosts import Volumes
from tests.transfer.rigs import NEVER

CLIENT = "/proc/fs/nfsd/clients/7"
INFO = 'address: "192.0.2.9:700"\nstatus: confirmed\nname: "Linux NFSv4.2 backup"\n'
STATE = '- 0x1: {{ type: open, access: rw, deny: --, superblock: "{}", filename: "f" }}\n'


@pytest.fixture
def list_as_open(nas):
    """Has a client hold a file, which it names as /proc/locks does. Returns its `states`."""
    nas.run(f"mount -t tmpfs -o strictatime tmpfs /proc/fs; mkdir -p -m 700 {CLIENT}")

    def list_as_open(path):
        lock = nas.run(f"exec 5<{path}; flock 5; grep ^lock: /proc/self/fdinfo/5")
        nas.path(f"{CLIENT}/info").write_text(INFO)
        states = nas.path(f"{CLIENT}/states")
        states.write_text(STATE.format(lock.split()[6]))
        os.utime(states, (0, 0))
        return states

    yield list_as_open
    nas.run("umount -l /proc/fs")


@pytest.fixture
def on_btrfs(nas):
    nas.mount_disk("/srv/old", "btrfs")
    nas.run("cd /srv/old; mkdir volume; btrfs subvolume create volume/sub; touch volume/sub/f")
    return Volumes(nas, watch=True)


def pretend_kernel(nas, release):
    nas.put_program("uname", f'[ "$1" != -r ] || exec echo {release}; exec /bin/uname "$@"')


def test_on_btrfs_a_writer_is_seen(mover, on_btrfs, list_as_open):
    list_as_open("/srv/old/volume/sub/f")
    with (on_btrfs.source / "sub/f").open("r+"):
        writers = on_btrfs.sync(mover).writers
    assert writers == (Writer("192.0.2.9", "Linux NFSv4.2 backup", "./sub/f"),)
    assert mover.clients_using(on_btrfs.copy.source) == [
        "the client 192.0.2.9 has a file of it open"
    ]


def test_on_btrfs_the_same_inode_number_in_another_subvolume_is_no_writer(
    mover, nas, on_btrfs, list_as_open
):
    nas.run("cd /srv/old; btrfs subvolume snapshot volume/sub neighbour")
    list_as_open("/srv/old/neighbour/f")
    with nas.path("/srv/old/neighbour/f").open("r+"):
        assert on_btrfs.sync(mover).writers == ()
        on_btrfs.sync(mover, final=True)


def test_on_btrfs_a_write_in_another_subvolume_is_no_late_write(mover, nas, on_btrfs):
    nas.run("cd /srv/old; echo 1 >volume/g; btrfs subvolume snapshot . neighbour")
    on_btrfs.stage(mover)
    assert on_btrfs.sync(mover, final=True).last_pass == "watched"
    nas.run("echo 2 | tee /srv/old/neighbour/volume/g >/srv/new/volume/g")
    assert mover.ask_watcher(on_btrfs.copy, "after-start", NEVER).changed is False


@pytest.mark.parametrize(("folder", "last_pass"), [("volume", "watched"), ("volume/sub", "walk")])
def test_on_btrfs_a_change_in_a_subvolume_arrives(mover, nas, on_btrfs, folder, last_pass):
    nas.run(f"mount --bind /srv/old/{folder} /srv/old/volume")
    assert on_btrfs.stage(mover).last_pass == last_pass
    on_btrfs.edit("find . -name f -exec sh -c 'echo changed >$0' {} ';'")
    on_btrfs.sync(mover, final=True)
    on_btrfs.assert_equal()


@pytest.mark.parametrize("release", ["6.9.12-200.fc40.x86_64", "6.10.6+bpo-amd64"])
def test_states_is_never_read_where_that_can_crash_the_server(mover, nas, list_as_open, release):
    volumes = Volumes(nas, watch=True)
    volumes.edit("touch f")
    states = list_as_open("/srv/old/volume/f")
    pretend_kernel(nas, release)

    (warning,) = volumes.sync(mover).warnings
    volumes.sync(mover, final=True)
    mover.look_at_server("nas")
    with pytest.raises(MigrateError, match="asking can crash the server"):
        mover.clients_using(volumes.copy.source)

    assert release in warning
    assert states.stat().st_atime == 0


@pytest.mark.parametrize("release", ["6.1.0-28-amd64", "6.11.0", "5.10.0"])
def test_other_kernels_are_asked(mover, nas, volumes, list_as_open, release):
    volumes.edit("touch f")
    states = list_as_open("/srv/old/volume/f")
    pretend_kernel(nas, release)
    assert mover.clients_using(volumes.copy.source)
    assert states.stat().st_atime > 0


def test_a_login_that_may_not_ask_does_not_say_nobody(mover_with, volumes, list_as_open):
    volumes.edit("touch f")
    list_as_open("/srv/old/volume/f")
    with pytest.raises(MigrateError, match="cannot be asked") as refusal:
        mover_with(ssh="plain@nas").clients_using(Folder.at("nas", "/srv/old/volume"))
    assert "--sudo" in refusal.value.fix
