"""A destination that cannot hold everything. tests/kernel has the real Ganesha."""

import os
from dataclasses import replace

import pytest

from migrator.model.errors import BlockedError, MigrateError
from migrator.transfer.mover import Copy
from tests.lab import install, scenes
from tests.lab.servers import NEW_EXPORT
from tests.lab.servers_like import WITHOUT_PYTHON, put_programs
from tests.lab.trees import make_awkward_tree, tree_state
from tests.lab.writers import lost_writes, writing_deployment
from tests.transfer.hosts import Volumes
from tests.transfer.rigs import KEPT, NEVER


@pytest.fixture
def onto(nas):
    """ramfs holds no xattr and no ACL. bindfs takes away whatever it is told to."""

    def mount(*bindfs_options):
        if bindfs_options:
            nas.run(f"mkdir /srv/disk; bindfs {' '.join(bindfs_options)} /srv/disk /srv/new")
        else:
            nas.run("mount -t ramfs none /srv/new")
        return Volumes(nas, tries=True)

    return mount


def move(volumes, mover):
    found = volumes.sync(mover).lacks
    volumes.copy = replace(volumes.copy, lacks=found, tries=False)
    volumes.sync(mover, final=True)
    return found


def sync_back(volumes, mover):
    there = volumes.copy
    back = Copy(
        "back", there.destination, there.source, keep_in=KEPT, lacks=there.lacks, tries=True
    )
    mover.sync(back, final=True, on_progress=id, cancel=NEVER)


def test_an_ordinary_disk_lacks_nothing_and_the_trial_leaves_no_trace(mover, nas):
    volumes = Volumes(nas, tries=True)
    make_awkward_tree(volumes.source)
    assert move(volumes, mover) == set()
    volumes.assert_equal()


def test_a_lack_that_no_file_meets_blocks_nothing(mover, onto):
    volumes = onto()
    volumes.edit("echo 1 >file")
    assert move(volumes, mover) == {"xattrs", "acls"}
    volumes.assert_equal()


def test_xattrs_block_until_accepted_and_a_sync_back_spares_the_old_ones(mover_with, onto):
    volumes = onto()
    volumes.edit("echo 1 >file; setfattr -n user.note -v 1 file")
    with pytest.raises(BlockedError, match="cannot hold the xattrs") as refusal:
        volumes.sync(mover_with())
    assert "--accept xattrs-dropped" in refusal.value.fix

    mover, before = mover_with(accept=["xattrs-dropped"]), tree_state(volumes.source)
    move(volumes, mover)
    copy = volumes.copy
    assert mover.differences(copy.destination, copy.source, NEVER, copy.lacks) == []
    sync_back(volumes, mover)

    assert (volumes.destination / "file").read_text() == "1\n"
    assert tree_state(volumes.source) == before


@pytest.mark.parametrize("acl", ["u:1234:rw", "g::r,m::rw", "u:1234:-,o::r", "g:1234:-"])
def test_no_acl_is_dropped_where_the_mode_would_grant_more(mover_with, onto, acl):
    volumes = onto()
    volumes.edit(f"umask 27; touch fine wide; setfacl -m u:1:r fine; setfacl -m {acl} wide")
    with pytest.raises(MigrateError, match="without its ACL, wide would grant more"):
        volumes.sync(mover_with(accept=["acls-dropped"]))
    assert list(volumes.destination.iterdir()) == []


def test_other_acls_block_until_accepted(mover_with, onto):
    volumes = onto()
    volumes.edit("mkdir d; touch file; chmod 640 file; setfacl -m u:1:r file; setfacl -dm u:1:r d")
    with pytest.raises(BlockedError, match="cannot hold the POSIX ACLs"):
        volumes.sync(mover_with())
    move(volumes, mover_with(accept=["acls-dropped"]))
    assert (volumes.destination / "file").stat().st_mode & 0o777 == 0o640


def test_owners_block_until_accepted_and_a_sync_back_gives_them_back(mover_with, onto):
    volumes = onto("--chown-ignore", "--chgrp-ignore")
    volumes.edit(
        "mkdir d; touch d/same d/edited setuid; chown -R 7:7 .\nchown 8:9 d/edited"
        "; chmod 4755 setuid"
    )
    with pytest.raises(BlockedError, match="cannot hold the owners"):
        volumes.sync(mover_with())

    mover = mover_with(accept=["owners-dropped"])
    move(volumes, mover)
    assert (volumes.destination / "setuid").stat().st_mode & 0o7777 == 0o755
    made = volumes.destination / "d/new\nback\\slash"
    made.mkdir()
    for file in (made / "leaf", volumes.destination / "d/edited"):
        file.write_text("written after the move")
    sync_back(volumes, mover)

    owners = {name: entry["owner"] for name, entry in tree_state(volumes.source).items()}
    assert owners == dict.fromkeys(tree_state(volumes.destination), (7, 7)) | {"d/edited": (8, 9)}


def test_a_destination_that_ignores_modes_is_refused_before_any_file_is_copied(mover, onto):
    volumes = onto("--chmod-ignore")
    volumes.edit("touch secret; chmod 600 secret")
    with pytest.raises(BlockedError, match="cannot hold the modes") as refusal:
        volumes.sync(mover)
    assert "--accept" not in refusal.value.fix
    assert list(volumes.destination.iterdir()) == []


def test_what_is_dropped_in_silence_fails_the_first_copy(mover, onto):
    volumes = onto("--chmod-filter=a-x")
    volumes.edit("touch quiet script; chmod 755 script")
    with pytest.raises(MigrateError, match=r"does not keep these as they are.*\./script"):
        volumes.sync(mover)


def test_hard_links_block_until_accepted(mover_with, nas):
    """A STAND-IN, since every file system at hand has them: `ln` and rsync's links are refused."""
    refused = 'rsync: [generator] link "b" => a failed: Operation not supported (95)'
    nas.put_program("ln", '[ "$1" = -s ] && exec /bin/ln "$@"; exit 1')
    nas.put_program(
        "rsync",
        f"""case " $* " in *" --no-hard-links "*) ;; *" --hard-links "*)
        echo '{refused}' >&2; exit 23 ;; esac; exec /usr/bin/rsync "$@" """,
    )
    volumes = Volumes(nas, tries=True)
    volumes.edit("echo 1 >a; /bin/ln a b")
    with pytest.raises(BlockedError, match="cannot hold the hard links"):
        volumes.sync(mover_with())
    assert move(volumes, mover_with(accept=["hard-links-split"])) == {"hard-links"}
    assert [os.stat(volumes.destination / name).st_nlink for name in "ab"] == [1, 1]  # noqa: PTH116


@pytest.mark.parametrize("programs", [{}, WITHOUT_PYTHON], ids=["agent", "plain"])
def test_a_label_that_an_old_rsync_may_not_set_is_no_fault(mover, nas, volumes, programs):
    """The real 3.1.2, less its ACLs, with a STAND-IN for SELinux's refusal."""
    refused = 'rsync: rsync_xal_set: lsetxattr("file","security.selinux") failed: Permission denied'
    put_programs(nas.path("/usr/local/bin"), programs)
    nas.put_program(
        "rsync",
        'for word; do shift; [ "$word" = --acls ] || set -- "$@" "$word"; done\n'
        f'{install.program("rsync", "3.1.2")} "$@" || exit\n'
        f"""case " $* " in *" --info=progress2 "*) echo '{refused}' >&2; exit 23 ;; esac""",
    )
    volumes.edit("echo 1 >file; touch -d 2020-01-01 . file")
    volumes.sync(mover, final=True)
    volumes.assert_equal()


@pytest.mark.exhaustive
@pytest.mark.parametrize("mover_name", ["ssh", "job"])
def test_a_loss_blocks_before_any_stop_and_can_be_accepted(lab, mover_name):
    lab.mount("none", NEW_EXPORT, "-t", "ramfs")
    scenes.legacy_install(lab)
    scenes.legacy_volume(lab, "shop", "data", files={"logo": b"1"})
    os.setxattr(scenes.folder_of(lab, "shop", "data") / "logo", "user.note", b"1")
    writing_deployment(lab, "shop", "web", "data")
    [pod] = lab.api.list("Pod", "shop")
    lab.migrate("plan", "--nfs-path", NEW_EXPORT, "--mover", mover_name)

    refusal = " ".join(lab.migrate("apply", "--yes", expect=1).output.split())

    assert "migrate plan --refresh --accept xattrs-dropped" in refusal
    assert [each["metadata"]["uid"] for each in lab.api.list("Pod", "shop")] == [
        pod["metadata"]["uid"]
    ]

    lab.migrate("plan", "--refresh", "--accept", "xattrs-dropped")
    said = " ".join(lab.migrate("apply", "--yes").output.split())

    assert said.count("cannot hold xattrs, so the copy has none") == 1
    assert lost_writes(lab, "shop", "data") == []
    lab.migrate("verify", "--yes")
