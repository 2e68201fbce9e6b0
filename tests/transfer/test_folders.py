"""Probes, preflight, and making and removing folders."""

import os
from dataclasses import replace

import pytest

from migrator.model.errors import MigrateError
from migrator.model.folders import Folder
from migrator.transfer.mover import FolderFacts, Intent
from tests.lab.servers_like import WITHOUT_PYTHON, put_programs
from tests.lab.trees import MIB, tree_state
from tests.transfer.hosts import Volumes

HOSTILE = ("$(touch ran)", "`touch ran`", "a'b\"c", "new\nline\n", "-rf", "*", "x; touch ran #")


def old(name):
    return Folder.at("nas", f"/srv/old/{name}", "/srv/old")


def intent(destination="nas", path="/srv/new", size=1, files=1, subject="shop/data"):
    return Intent(subject, old("volume"), Folder.at(destination, path, path), size, files)


def codes(mover, *intents):
    """But for the note that every tmpfs gets."""
    return [each.code for each in mover.preflight(intents) if each.code != "ctime-may-freeze"]


def test_inspect_tells_missing_from_unknown(mover_with, nas):
    nas.run(
        "cd /srv/old; mkdir -p empty full private/in; chmod 700 private; touch file\n"
        "ln -s full alias; ln -s /srv/new out; cd full; head -c 1M /dev/zero >a; ln a b\n"
        "truncate -s 1G hole; mkdir -m 700 ../empty2; mkdir -p ../part; mkdir -m 700 ../part/x"
    )
    names = ["empty", "alias", "gone", "file", "out", "private/in", "part"]
    absent = Folder.at("nas", "/exports/volume")
    found = mover_with(ssh="plain@nas").inspect([*map(old, names), absent], measure=True)
    empty, alias, gone, file, out, hidden, part = (found[old(name)] for name in names)

    assert (empty.empty, empty.bytes, empty.files) == (True, 0, 0)
    inode = nas.path("/srv/old/full").stat().st_ino
    assert replace(alias, identity=None) == FolderFacts(
        True, "/srv/old/full", False, inode, MIB, 3, largest_file=MIB, busy_bytes=1 << 30
    )
    assert gone == FolderFacts(exists=False)
    assert "not a folder" in file.problem
    assert "out of its export" in out.problem
    assert hidden.exists is None
    assert (part.exists, part.bytes, part.files) == (True, None, None)
    assert "--path-map" in found[absent].problem


def test_a_mount_point_with_nothing_mounted_is_no_empty_volume(mover, nas, volumes):
    nas.run("echo '/dev/absent /srv/old/volume ext4 defaults 0 0' >/etc/fstab")
    try:
        assert "not mounted" in mover.inspect([old("volume")])[old("volume")].problem
    finally:
        nas.run(": >/etc/fstab")


def test_hostile_names_stay_names(mover, nas, other):
    folders = [old(name) for name in (*HOSTILE, os.fsdecode(b"\xff"))]
    for folder in folders:
        mover.make_folder(folder)
        assert nas.path(folder.path).stat().st_mode & 0o777 == 0o777
    assert set(mover.listing(old("").root).folders) == set(folders)
    assert [facts.real_path for facts in mover.inspect(folders).values()] == [
        folder.path for folder in folders
    ]
    for there in (nas, other):
        volumes = Volumes(nas, there, name="".join(HOSTILE) + "\n")
        (volumes.source / "file").touch()
        volumes.sync(mover, final=True)
        volumes.assert_equal()
    for folder in [*folders, volumes.copy.source]:
        mover.remove_folder(folder)

    assert list(nas.path("/srv/old").iterdir()) == []
    for host in (nas, other):
        assert host.run("find /srv /run/home /var/tmp -name ran") == ""


@pytest.mark.parametrize("name", ["", "../new/keep", "out", "out/keep", "alias", "top", "mounted"])
def test_removal_refuses_what_is_not_plainly_the_folder(mover, nas, name):
    nas.run(
        "cd /srv/old; mkdir -p real/in mounted/in ../new/keep; ln -s ../new out; ln -s real alias\n"
        "ln -s . top; mount --bind real mounted/in"
    )
    before = tree_state(nas.path("/srv"))
    with pytest.raises(MigrateError):
        mover.remove_folder(Folder("nas", f"/srv/old/{name}", "/srv/old"))
    assert tree_state(nas.path("/srv")) == before


def test_making_and_removing_can_be_repeated_and_stay_in_the_export(mover, nas):
    nas.run("cd /srv/old; mkdir -m 750 there; ln -s ../new out")
    mover.make_folder(old("there"))
    mover.make_folder(old("a/b"))
    mover.remove_folder(old("gone"))
    with pytest.raises(MigrateError, match="out of its export"):
        mover.make_folder(old("out/x/y"))
    assert nas.path("/srv/old/there").stat().st_mode & 0o777 == 0o750
    assert nas.path("/srv/old/a/b").is_dir()
    assert list(nas.path("/srv/new").iterdir()) == []


def test_preflight_passes_a_sound_pair_of_servers_and_leaves_nothing(mover, nas, other):
    assert codes(mover, intent(), intent("other")) == []
    assert nas.leftovers() == other.leftovers() == []


def test_preflight_sums_bytes_and_inodes_by_file_system(mover, nas):
    nas.run("mount -t tmpfs -o size=10m,nr_inodes=100 tmpfs /srv/new; mkdir /srv/new/a")
    assert codes(mover, intent(size=6 * MIB, files=60)) == []
    both = [intent(size=6 * MIB, files=60, path=path) for path in ("/srv/new", "/srv/new/a")]
    space, inodes = (each for each in mover.preflight(both) if each.severity == "error")
    assert "need 12.2 MiB" in space.message
    assert "need 120 inodes" in inodes.message
    assert codes(mover, intent(size=None, files=None)) == ["room-unknown"]


def test_preflight_counts_a_second_copy_of_a_file_where_none_is_repaired_in_place(mover, nas):
    nas.run("mount -t tmpfs -o size=30m tmpfs /srv/new; mkdir /srv/old/volume")
    large = replace(intent(size=20 * MIB), largest_file=20 * MIB)
    assert codes(mover, large) == []
    put_programs(nas.path("/usr/local/bin"), WITHOUT_PYTHON)
    slow, full = mover.preflight([large])
    assert (slow.code, full.code) == ("slow-final-pass", "destination-full")
    assert "yum install python3" in slow.fix
    assert "need 40.0 MiB" in full.message


def test_preflight_finds_a_wrong_or_read_only_export(mover, nas):
    (finding,) = mover.preflight([intent(path="/exports/new")])
    assert "--path-map" in finding.fix
    nas.run("mount -t tmpfs -o ro tmpfs /srv/new")
    assert codes(mover, intent()) == ["destination-unusable"]


def test_preflight_suggests_sudo(mover_with, nas):
    nas.run("chmod 777 /srv/new")
    (finding,) = mover_with(ssh="sudoer@nas").preflight([intent()])
    assert "--sudo" in finding.fix
    assert codes(mover_with(ssh="sudoer@nas", sudo=True), intent()) == []


def test_preflight_checks_rsync(mover, nas, volumes):
    nas.put_program("rsync", "/usr/bin/rsync --version | sed 's/ACLs/no ACLs/'")
    assert codes(mover, intent()) == ["rsync-unable"]
    nas.put_program("rsync", "exit 127")
    assert codes(mover, intent()) == ["rsync-missing"]
    with pytest.raises(MigrateError, match="not found"):
        volumes.sync(mover)


def test_preflight_tries_the_way_between_servers(mover, nas, other):
    other.put_program("ssh", "echo 'No route to host' >&2; exit 255")
    assert codes(mover, intent("other")) == ["no-way-back"]
    # The source ends up at a host with another key: itself.
    nas.put_program("ssh", f'exec /usr/bin/ssh -p {nas.port} -o HostName=127.0.0.1 "$@"')
    (finding,) = mover.preflight([intent("other")])
    assert finding.code == "servers-apart"
    assert "Host key verification failed" in finding.message
