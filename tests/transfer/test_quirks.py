"""Servers that are not a plain Linux with a root login, and copies between two servers."""

import shutil
from dataclasses import replace

import pytest

from migrator.model.errors import UnreachableError
from migrator.model.folders import Folder
from migrator.transfer.mover import Copy, Intent
from tests.lab import install
from tests.lab.servers_like import FREEZING, WITHOUT_PYTHON, put_programs
from tests.lab.trees import make_awkward_tree
from tests.transfer.hosts import Volumes
from tests.transfer.rigs import NEVER

PLATFORM_PYTHON = "/usr/libexec/platform-python"
NOISE = "echo Welcome; printf 'no newline\\0'; head -c 3000000 /dev/zero | tr '\\0' x >&2"


FAREWELL = "trap 'echo Goodbye; echo Session closed >&2' EXIT"


def migrate(mover, volumes, sealed=False):
    """Stages an awkward tree, changes it in ways a quick check misses, and cuts over."""
    make_awkward_tree(volumes.source)
    volumes.stage(mover)
    volumes.edit(
        "touch -r owned /srv/time; echo CONTENT OF OWNED >owned; touch -r /srv/time owned\n"
        "cp -a plain t; mv t deep/hard-link; rm -r names/with*"
    )
    result = volumes.sync(mover, final=True)
    volumes.assert_equal()
    last_look = mover.ask_watcher(volumes.copy, "after-start", NEVER) if sealed else result
    assert mover.recheck(volumes.copy.source, last_look.fingerprint, NEVER).changed is False
    return result


def use_busybox(host):
    """Only BusyBox and rsync are found: the real programs come later on the PATH."""
    host.run("cd /usr/local/bin; busybox --list | xargs -n1 ln -s /usr/bin/busybox")
    put_programs(host.path("/usr/local/bin"), WITHOUT_PYTHON)


def test_sudo(mover_with, volumes):
    assert migrate(mover_with(ssh="sudoer@nas", sudo=True), volumes).method == "changes only"


def test_sudo_that_is_not_allowed_says_so(mover_with, volumes):
    with pytest.raises(UnreachableError, match="sudo") as error:
        volumes.sync(mover_with(ssh="plain@nas", sudo=True))
    assert "no password" in error.value.fix


def test_a_path_map(mover_with, volumes):
    source, destination = Folder.at("nas", "/volume"), Folder.at("nas", "/new/volume")
    mover = mover_with(path_map=["/=/srv/old", "nas:/new=/srv/new", "other:/new=/nowhere"])
    volumes.edit("touch file")
    volumes.copy = Copy("mapped", source, destination)
    volumes.sync(mover, final=True)
    volumes.assert_equal()
    assert mover.inspect([destination])[destination].real_path == "/new/volume"
    assert mover.listing(source.root).folders == [source]


def test_busybox(mover, nas, volumes):
    use_busybox(nas)
    result = migrate(mover, volumes)
    assert (result.method, result.last_pass) == ("full checksum (no Python)", "read-all")
    facts = mover.inspect([volumes.copy.source], measure=True)[volumes.copy.source]
    assert facts.files == 33
    assert 0 < facts.bytes < 20_000
    before = mover.fingerprint(volumes.copy.source, NEVER)
    volumes.edit("echo content of owned >owned")
    assert mover.fingerprint(volumes.copy.source, NEVER) != before
    mover.remove_folder(volumes.copy.destination)
    mover.forget(volumes.copy)
    assert nas.leftovers() == list(nas.path("/srv/new").iterdir()) == []


@pytest.mark.parametrize("far", [False, True], ids=["one-server", "with-a-newer-peer"])
def test_python_3_6_where_only_red_hat_puts_it(mover, nas, other, far):
    put_programs(nas.path("/usr/local/bin"), WITHOUT_PYTHON | FREEZING)
    nas.run(f"mkdir -p /usr/libexec; ln -sf {install.program('python', '3.6')} {PLATFORM_PYTHON}")
    try:
        volumes = Volumes(nas, other if far else nas, watch=True)
        volumes.edit("mkdir many; cd many; touch $(seq 1100); head -c 20M /dev/urandom >large")
        assert volumes.stage(mover).warnings == ()
        volumes.edit("echo more >>many/large")
        result = migrate(mover, volumes, sealed=True)
        assert result.method == "watched changes only"
    finally:
        nas.run(f"rm {PLATFORM_PYTHON}")


def test_rsync_3_1_2(mover, nas, volumes):
    # The real 3.1.2. That build has no ACL support, so the wrapper drops the option.
    drop_acls = 'for word; do shift; [ "$word" = --acls ] || set -- "$@" "$word"; done'
    nas.put_program("rsync", f'{drop_acls}\nexec {install.program("rsync", "3.1.2")} "$@"')
    volumes.edit(
        "mkdir d; echo 1 >d/f; ln d/f g; truncate -s 4M sparse; setfattr -n user.a -v 1 g\n"
        "touch -d 2020-01-01 $(seq 600) . d d/f sparse"
    )
    volumes.stage(mover)
    volumes.edit("echo 2 >g; touch -d 2020-01-01 g; chmod 700 .")
    assert volumes.sync(mover, final=True).method == "changes only"
    volumes.assert_equal()


def test_a_noisy_profile_and_rsync_off_the_path(mover, nas, volumes):
    nas.path("/run/home/.bashrc").write_text(
        f"{NOISE}; mkdir -p /srv/bin; ln -sf /bin/sh /srv/bin; PATH=/srv/bin"
    )
    volumes.edit("touch file")
    volumes.sync(mover, final=True)
    volumes.assert_equal()


@pytest.mark.parametrize("user", ["root", "sudoer"])
def test_from_server_to_server(mover_with, nas, other, operator, user):
    other.path("/run/home/.bashrc").write_text(
        f"echo Welcome; printf 'no newline'; echo hi >&2; {FAREWELL}"
    )
    volumes = Volumes(nas, other)
    logins = {"ssh": f"{user}@nas", "dest_ssh": f"{user}@other", "nfs_server": "other"}
    mover = mover_with(**logins, sudo=user != "root")

    assert migrate(mover, volumes).method == "changes only"

    assert not nas.path("/srv/new/volume").exists()
    secret = (operator.folder / "id").read_text().splitlines()[2]
    for host in (nas, other):
        assert host.run(f"grep -rlF '{secret}' /var/tmp /run/home || true") == ""
    mover.forget(volumes.copy)
    assert nas.leftovers() == other.leftovers() == []


def test_from_server_to_server_when_the_destination_is_busybox(mover, nas, other):
    use_busybox(other)
    assert migrate(mover, Volumes(nas, other)).method == "full checksum (no Python)"


def test_two_logins_to_one_host_copy_locally(mover_with, nas, volumes):
    nas.put_program("ssh", "exit 255")
    volumes.edit("touch file")
    volumes.copy = replace(volumes.copy, destination=Folder.at("alias", "/srv/new/volume"))
    volumes.sync(mover_with(nfs_server="alias", dest_ssh=f"alias:{nas.port}"), final=True)
    volumes.assert_equal()


def test_a_line_after_each_command_does_not_pass_for_an_answer(mover, nas, other):
    use_busybox(other)
    other.path("/run/home/.bashrc").write_text(FAREWELL)
    volumes = Volumes(nas, other)
    migrate(mover, volumes)

    shutil.rmtree(volumes.destination)
    volumes.destination.mkdir()
    volumes.edit("find . -mindepth 1 -delete")
    volumes.sync(mover, final=True)
    volumes.assert_equal()


def test_nfs4_acls_that_say_more_than_a_mode_are_found(mover, nas, volumes):
    """ZFS and its attributes are stand-ins here. tests/kernel has real ones."""
    nas.put_program("stat", '[ "$*" = "-f -c %T ." ] && echo zfs || exec /usr/bin/stat "$@"')
    intent = Intent("it", volumes.copy.source, volumes.copy.destination.root, 1, 1)

    def found(program):
        nas.put_program("getfattr", program)
        return {f.code: f.message for f in mover.preflight([intent]) if "acls" in f.code}

    assert found("true") == {}
    assert list(found("false")) == ["nfs4-acls-unknown"]
    listing = r"printf '# file: a b\nsystem.nfs4_acl_xdr=0x00\n'"
    assert "as on a b," in found(listing)["nfs4-acls"]


def test_an_empty_line_before_a_vanished_file_is_no_fault(mover, nas, volumes):
    put_programs(nas.path("/usr/local/bin"), WITHOUT_PYTHON)
    complaint = r"printf '\nrsync: llistxattr failed: No such file or directory (2)\n' >&2"
    nas.put_program(
        "rsync", f'/usr/bin/rsync "$@"; [ "$1" = --version ] && exit; {complaint}; exit 23'
    )
    volumes.edit("touch file")
    volumes.sync(mover)
    assert (volumes.destination / "file").exists()
