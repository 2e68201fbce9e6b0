"""No copy grants more than its source, where both movers see POSIX ACLs. tests/kernel has NFSv4."""

import pytest

from migrator.model.errors import MigrateError
from migrator.transfer.mover import Copy
from tests.lab.servers import NEW_EXPORT
from tests.lab.trees import tree_state
from tests.transfer.hosts import Volumes
from tests.transfer.job.test_job_mover import made, new, old

# Each shows as rw- for the group, which has only r--.
ACLS = """touch named masked; head -c 2M /dev/urandom >large
setfacl -m u:1234:rw named large; setfacl -m g::r,m::rw masked"""
HANDED_DOWN = ["setfacl", "-m", "u:4321:rwx,d:u:4321:rwx"]


def test_ssh_keeps_masks_and_lets_nothing_be_inherited(mover, nas, volumes):
    nas.run(f"{' '.join(HANDED_DOWN)} {volumes.copy.destination.path}")
    volumes.edit(f"{ACLS}; touch plain")
    volumes.sync(mover, final=True)
    volumes.assert_equal()


def test_ssh_fails_where_the_destination_cannot_hold_an_acl(mover, nas):
    nas.run("mount -t ramfs none /srv/new")
    volumes = Volumes(nas)
    volumes.edit(ACLS)
    with pytest.raises(MigrateError) as failure:
        volumes.sync(mover)
    assert "cannot hold ACLs" in failure.value.fix


def test_a_job_keeps_masks_and_lets_nothing_be_inherited(lab, new_mover):
    copy = Copy("key", old("a"), new("b"))
    source, destination = made(lab, copy.source), made(lab, copy.destination)
    lab.run([*HANDED_DOWN, copy.destination.path])
    lab.run(["sh", "-ec", f"cd {copy.source.path}; {ACLS}; touch plain"])
    for final in (False, True):
        new_mover().copy(copy, final=final)
    assert tree_state(destination) == tree_state(source)


@pytest.mark.parametrize("edit", [ACLS, "mkdir d; touch d/f; setfacl -m u:1234:rwx d"])
def test_a_job_copies_nothing_where_the_destination_cannot_hold_an_acl(lab, new_mover, edit):
    lab.mount("none", NEW_EXPORT, "-t", "ramfs")
    copy = Copy("key", old("a"), new("b"))
    made(lab, copy.source)
    destination = made(lab, copy.destination)
    lab.run(["sh", "-ec", f"cd {copy.source.path}; {edit}"])
    with pytest.raises(MigrateError, match="cannot hold the POSIX ACLs"):
        new_mover().copy(copy, final=False)
    assert list(destination.iterdir()) == []
