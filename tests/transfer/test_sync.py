"""What a pass copies and proves."""

import os
import subprocess
from dataclasses import replace

import pytest

from migrator.model.errors import MigrateError
from migrator.model.folders import Folder
from migrator.transfer.mover import Copy
from tests.lab.servers_like import WITHOUT_PYTHON, put_programs
from tests.lab.trees import MIB, make_awkward_tree, make_long_listing, tree_state
from tests.transfer.hosts import Volumes
from tests.transfer.meddling import Meddler
from tests.transfer.rigs import NEVER

QUIET_REWRITE = "touch -r {0} /srv/time; echo {1} >{0}; touch -r /srv/time {0}"
TWINS = "mkdir a b; echo 1 >a/f; echo 2 >b/f; touch -r a/f b/f"
SWAP = "mv a t; mv b a; mv t b"


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_copy_keeps_everything_and_leaves_the_source_and_the_server_alone(mover, nas, volumes):
    make_awkward_tree(volumes.source)
    before, fingerprint = tree_state(volumes.source), mover.fingerprint(volumes.copy.source, NEVER)
    seen = []

    first = volumes.sync(mover, on_progress=seen.append)
    final = volumes.sync(mover, final=True)

    assert tree_state(volumes.destination) == tree_state(volumes.source) == before
    assert (first.method, first.changed, first.fingerprint) == ("first copy", len(before) - 1, None)
    assert (final.method, final.fingerprint, final.warnings) == ("changes only", fingerprint, ())
    assert (seen[0].phase, seen[-1].phase) == ("copying", "comparing")
    assert seen[-1].bytes == first.bytes > 16 * MIB
    assert mover.fingerprint(volumes.copy.source, NEVER) == fingerprint
    assert [path.stat().st_mode & 0o777 for path in nas.leftovers()] == [0o700]
    mover.forget(volumes.copy)
    assert nas.leftovers() == []


def test_later_passes_touch_only_what_changed(mover, volumes):
    make_awkward_tree(volumes.source)
    volumes.edit("echo old >deep/er/file")
    volumes.stage(mover)
    untouched = (volumes.destination / "names/new\nline").stat().st_ctime_ns
    assert volumes.stage(mover).changed == 0

    volumes.edit(QUIET_REWRITE.format("deep/er/file", "new"))
    result = volumes.sync(mover, final=True)

    assert (result.changed, result.bytes) == (1, 4)
    assert (volumes.destination / "names/new\nline").stat().st_ctime_ns == untouched
    volumes.assert_equal()


@pytest.mark.parametrize(
    ("start", "change"),
    [
        ("echo 1 >x; mkdir -p y/z; ln -s y l", "rm -r x y l; mkdir x l; touch y x/f l/f"),
        ("mkdir a b; echo 1 >a/f; ln a/f b/f", "mv a c"),
        ("echo 1 >f; ln f g", "cp -p f h; mv h g"),
        ("echo 1 >f; cp -p f g", "ln -f f g"),
        ("echo 1 >f", "chmod 700 .; setfattr -n user.a -v 1 .; touch -d 2001-01-01 ."),
        ("mkdir d; setfacl -dm u:7:r d; touch d/f", "setfacl -b d d/f; chown 5:6 d/f"),
        (TWINS, SWAP),
        (TWINS, "mv a c; ln -s c a"),
    ],
    ids=[
        "types",
        "link-moved",
        "link-split",
        "link-made",
        "root",
        "acl",
        "swap",
        "link-for-folder",
    ],
)
def test_a_change_between_passes_arrives(mover, volumes, start, change):
    volumes.edit(start)
    volumes.stage(mover)
    volumes.edit(change)
    volumes.sync(mover, final=True)
    volumes.assert_equal()


@pytest.mark.parametrize(
    "scripts",
    [
        {"before-copy": SWAP, "after-compare": SWAP},
        {"before-copy": "rm a/f", "after-copy": "touch a/f"},
        {"before-copy": "rm -r a; touch a"},
        {"before-copy": "rm -r a; ln -s /srv/elsewhere a"},
        {"before-copy": "mv a t; touch a", "after-copy": "rm a; mv t a"},
        {"after-compare": QUIET_REWRITE.format("a/f", 3)},
    ],
    ids=[
        "swapped-and-back",
        "vanished",
        "folder-to-file",
        "folder-to-link",
        "and-back",
        "rewritten-late",
    ],
)
def test_a_change_during_a_pass_is_not_taken_for_proven(mover, nas, volumes, scripts):
    volumes.edit(f"{TWINS}; mkdir /srv/elsewhere; echo secret >/srv/elsewhere/f")
    elsewhere, meddler = tree_state(nas.path("/srv/elsewhere")), Meddler(nas, volumes.copy.source)
    for moment, script in scripts.items():
        meddler.at(moment, script)

    volumes.stage(mover)
    assert meddler.call_off() == []
    volumes.sync(mover, final=True)

    volumes.assert_equal()
    assert tree_state(nas.path("/srv/elsewhere")) == elsewhere


def test_a_file_that_was_copied_and_then_deleted_goes(mover, nas, volumes):
    volumes.edit("echo 1 >brief")
    Meddler(nas, volumes.copy.source).at("after-copy", "rm brief")
    volumes.stage(mover)
    assert (volumes.destination / "brief").exists()
    volumes.sync(mover, final=True)
    volumes.assert_equal()


@pytest.mark.parametrize("far", [False, True], ids=["one-server", "two-servers"])
def test_files_in_folders_that_are_always_busy_still_get_proven(mover, nas, other, far):
    volumes = Volumes(nas, other if far else nas)
    volumes.edit("mkdir 'bu sy'; cd 'bu sy'; touch $(seq 50); head -c 2M /dev/urandom >large")
    meddler = Meddler(nas, volumes.copy.source)
    for moment in ("before-copy", "after-compare"):
        meddler.at(moment, f"touch {moment} 'bu sy/{moment}'")

    volumes.stage(mover)
    result = volumes.sync(mover, final=True)

    assert (result.changed, result.bytes) == (5, 0)
    volumes.assert_equal()


def test_damage_to_the_destination_is_repaired(mover, nas, volumes):
    volumes.edit("echo 1 >f; echo 2 >g; mkdir d")
    volumes.stage(mover)
    nas.run(f"cd /srv/new/volume; {QUIET_REWRITE.format('f', 9)}; rm g; touch d/stray")
    volumes.sync(mover, final=True)
    volumes.assert_equal()


@pytest.mark.parametrize("far", [False, True], ids=["one-server", "two-servers"])
def test_more_names_than_a_command_line_holds(mover, nas, other, far):
    volumes = Volumes(nas, other if far else nas)
    make_long_listing(volumes.source)
    before = tree_state(volumes.source)

    first = volumes.stage(mover)

    assert tree_state(volumes.destination) == tree_state(volumes.source) == before
    assert (first.changed, first.bytes) == (len(before) - 1, bytes_in(volumes.source))


def test_a_file_among_many_may_vanish_or_become_a_folder(mover, nas, other):
    volumes = Volumes(nas, other)  # Within one server, so many would be copied without rsync.
    volumes.edit("touch $(seq 600)")
    meddler = Meddler(nas, volumes.copy.source)
    meddler.at("before-copy", "rm 1 2 598 599; mkdir 2 599; touch 2/unlisted 599/unlisted")

    volumes.sync(mover)
    assert (meddler.call_off(), list(volumes.destination.glob("*/unlisted"))) == ([], [])

    volumes.sync(mover, final=True)
    volumes.assert_equal()


@pytest.mark.exhaustive
def test_a_large_tree_is_shared_among_rsyncs_without_splitting_links(mover, nas, volumes):
    nas.run("mount -t tmpfs tmpfs /srv/old; mount -t tmpfs tmpfs /srv/new; mkdir /srv/old/volume")
    nas.run("mkdir /srv/new/volume")
    volumes.edit(
        "for d in a/1 a/2 z/1 z/2; do mkdir -p $d; (cd $d; touch $(seq 2600)); done\n"
        "ln a/1/1 z/2/link; head -c 3M /dev/urandom >dense; truncate -s 9M sparse"
    )
    volumes.stage(mover)
    volumes.edit("echo new >a/2/7; rm z/1/9")
    nas.run("touch /srv/new/volume/a/1/stray")
    assert volumes.stage(mover).changed == 5

    volumes.edit("echo newer >a/2/7; mv z/1 z/3")
    volumes.stage(mover)
    nas.run("rm /srv/new/volume/a/1/5")
    volumes.sync(mover, final=True)
    volumes.stage(mover)
    volumes.edit(QUIET_REWRITE.format("a/2/7", "NEWER"))

    assert volumes.sync(mover, final=True).changed == 1
    volumes.assert_equal()


@pytest.mark.parametrize("checksum", [False, True])
def test_a_sync_back_repairs_what_looks_equal(mover, nas, volumes, checksum):
    volumes.edit("echo 1 >f; echo 2 >g; ln g h; echo 3 >gone; echo 4 >same")
    volumes.sync(mover, final=True)
    same = (volumes.source / "same").stat().st_ino
    nas.run(f"cd /srv/new/volume; {QUIET_REWRITE.format('f', 9)}; cp -p g t; mv t h; rm gone")
    wanted = tree_state(volumes.destination)

    volumes.copy = Copy("back", volumes.copy.destination, volumes.copy.source, checksum)
    result = volumes.sync(mover, final=True)

    assert tree_state(volumes.source) == tree_state(volumes.destination) == wanted
    assert (volumes.source / "same").stat().st_ino == same
    assert result.method == f"full checksum ({'on request' if checksum else 'no earlier pass'})"


def test_large_files_are_cloned_where_the_file_system_can(mover, nas):
    nas.mount_disk("/srv")
    volumes = Volumes(nas)
    make_awkward_tree(volumes.source)
    volumes.edit("head -c 40M /dev/urandom >deep/large; setfattr -n user.a -v 1 deep/large; sync")
    free = os.statvfs(volumes.source).f_bfree

    assert volumes.stage(mover).method == "reflink clone"
    assert (free - os.statvfs(volumes.source).f_bfree) * 4096 < 20 * MIB
    volumes.edit("echo more >>deep/large")
    volumes.sync(mover, final=True)
    volumes.assert_equal()


def test_another_device_means_a_full_comparison(mover, nas, volumes):
    volumes.edit("echo 1 >f")
    volumes.stage(mover)
    nas.run("mount -t tmpfs tmpfs /srv/old/volume; cp -a /srv/new/volume/. /srv/old/volume")
    volumes.edit(QUIET_REWRITE.format("f", 2))
    assert "a device changed" in volumes.sync(mover, final=True).method
    volumes.assert_equal()


@pytest.mark.parametrize("checksum", [False, True])
def test_a_final_pass_refuses_a_source_that_is_not_still(mover, nas, volumes, checksum):
    volumes.edit("mkdir -p a/b/c; echo 1 >a/b/c/f; echo 1 >g")
    volumes.stage(mover)
    volumes.edit("echo 2 >g")
    volumes.copy = replace(volumes.copy, checksum=checksum)
    Meddler(nas, volumes.copy.source).at("after-copy", QUIET_REWRITE.format("a/b/c/f", 2))
    with pytest.raises(MigrateError, match="something still writes"):
        volumes.sync(mover, final=True)


def test_a_copy_that_goes_wrong_in_silence_is_caught(mover, nas, volumes):
    volumes.edit("echo 1 >f")
    volumes.stage(mover)
    volumes.edit("echo 2 >f")
    Meddler(nas, volumes.copy.destination).at("after-copy", QUIET_REWRITE.format("f", 3))
    with pytest.raises(MigrateError, match=r"still differs from the source in \./f"):
        volumes.sync(mover, final=True)
    volumes.sync(mover, final=True)
    volumes.assert_equal()


def test_a_fingerprint_shows_a_write_made_while_it_was_read(mover, nas, volumes):
    late = 'case "$*" in ./*) touch /srv/old/volume/late ;; esac'
    put_programs(nas.path("/usr/local/bin"), WITHOUT_PYTHON)
    volumes.edit("echo 1 >f")
    before = mover.fingerprint(volumes.copy.source, NEVER)
    nas.put_program("sha256sum", f'{late}; exec /usr/bin/sha256sum "$@"')
    assert mover.recheck(volumes.copy.source, before, NEVER).paths == ["./late"]


def test_a_sync_back_keeps_no_version_that_it_wrote_itself(mover, nas):
    volumes = Volumes(nas, watch=True, keep_in="kept")
    (volumes.destination / "db").write_text("good")
    for version in "123":
        volumes.edit(f"echo {version} >db")
        volumes.stage(mover)
    assert [file.read_text() for file in nas.path("/srv/new/kept").glob("*/db")] == ["good"]


def test_a_login_that_owns_everything_can_copy_what_is_read_only(mover_with, volumes):
    mover = mover_with(ssh="plain@nas")
    volumes.copy = replace(volumes.copy, checksum=True)
    own = "chmod 444 d/*; chmod 555 . d; chown -R plain:nogroup . /srv/new/volume"
    volumes.edit("mkdir d; cd d; touch $(seq 600)")
    for name in ("pack", "other"):
        volumes.edit(f"mkdir -p d; head -c 2M /dev/urandom >d/{name}; {own}")
        volumes.sync(mover, final=True)
        volumes.assert_equal()


def test_a_fingerprint_of_format_1_is_still_understood(mover, volumes):
    volumes.edit("mkdir a; touch a/f 'a b'")
    rows = "find . -printf '%p\\001%y\\001%n\\001%s\\001%i\\001%C@\\n' | LC_ALL=C sort | sha256sum"
    released = "1:" + subprocess.check_output(rows, shell=True, cwd=volumes.source, text=True)[:64]
    assert mover.recheck(volumes.copy.source, released, NEVER).changed is False
    volumes.edit("touch a/f")
    assert mover.recheck(volumes.copy.source, released, NEVER).changed is True


def test_deleted_files_that_a_client_holds_open_are_reported(mover, volumes):
    volumes.edit("touch .nfs000000000123abcd00000001 .nfsrc")
    (warning,) = volumes.sync(mover, final=True).warnings
    assert "live writer: ./.nfs000000000123abcd00000001." in warning


def test_an_empty_volume_is_copied_and_so_is_one_that_was_emptied(mover, volumes):
    assert volumes.sync(mover, final=True).fingerprint
    volumes.edit("touch f")
    volumes.stage(mover)
    volumes.edit("rm f")
    volumes.sync(mover, final=True)
    volumes.assert_equal()


@pytest.mark.parametrize(
    ("accident", "cause"),
    [
        ("mv /srv/old/volume /srv/old/away", "does not exist"),
        ("mv /srv/old /srv/away", "does not have at that path"),
        ("mount -t tmpfs tmpfs /srv/old/volume", "the source is empty"),
    ],
)
def test_a_source_that_has_gone_never_empties_the_copy(mover, nas, volumes, accident, cause):
    volumes.edit("echo 1 >f")
    volumes.stage(mover)
    nas.run(accident)
    with pytest.raises(MigrateError, match=cause):
        volumes.sync(mover, final=True)
    assert (volumes.destination / "f").read_text() == "1\n"


@pytest.mark.parametrize("destination", ["/srv/old/volume/in", "/srv/old/link", "/srv/new/bound"])
def test_overlapping_folders_are_refused(mover, nas, volumes, destination):
    volumes.edit("mkdir in /srv/new/bound; touch f; ln -s volume ../link")
    nas.run("mount --bind /srv/old/volume /srv/new/bound")
    before = tree_state(volumes.source)
    volumes.copy = replace(volumes.copy, destination=Folder.at("nas", destination))
    with pytest.raises(MigrateError, match="overlap"):
        volumes.sync(mover)
    assert tree_state(volumes.source) == before


def test_differences_sees_content_and_links(mover, nas, volumes):
    volumes.edit("echo 1 >f; cp -p f g")
    volumes.sync(mover, final=True)
    mover.forget(volumes.copy)
    folders = volumes.copy.source, volumes.copy.destination
    assert mover.differences(*folders, NEVER) == []
    nas.run("cd /srv/new/volume; ln -f f g; touch -r /srv/old/volume .")
    assert mover.differences(*folders, NEVER) == ["(hard links)"]
    volumes.edit(QUIET_REWRITE.format("f", 2))
    assert mover.differences(*folders, NEVER) == ["f"]
    assert nas.leftovers() == []
