"""Paths that the operator leaves out are not copied, compared, counted or replaced."""

import pytest

from migrator.model.errors import MigrateError
from tests.lab.trees import tree_state
from tests.transfer.hosts import Volumes
from tests.transfer.rigs import NEVER, POD_KINDS, JobRig, SshRig, StandInRig

LEFT_OUT = ("cache", "var/tmp files")
TREE = "mkdir -p cache 'var/tmp files' var/cache; for d in cache var/*; do echo 1 >\"$d/f\"; done"
IN_PODS = [pytest.param("job", marks=pytest.mark.exhaustive), "disk"]


@pytest.fixture(params=["walk", "watched", "parked", "no-python", "stand-in", *IN_PODS])
def rig(request, tmp_path):
    fixture, kind = request.getfixturevalue, request.param
    if kind == "stand-in":
        rig = StandInRig(tmp_path, is_sync_back=False)
    elif kind in POD_KINDS:
        rig = JobRig(fixture("lab"), fixture("new_mover"), tmp_path, False, kind)
    else:
        rig = SshRig(fixture("nas"), fixture("mover"), kind, is_sync_back=False)
    rig.mover = rig.mover.leaving_out(LEFT_OUT)
    return rig


def test_they_stay_as_they_are_on_both_sides(rig):
    source, destination = rig.copy.source, rig.copy.destination
    rig.edit(TREE)
    (rig.destination / "cache").mkdir()
    (rig.destination / "cache/own").touch()
    theirs = tree_state(rig.destination / "cache")
    assert rig.mover.inspect([source], measure=True)[source].files == 3

    pods_lack_python = isinstance(rig, JobRig) and not rig.copy.watch
    warnings = rig.sync(final=False).warnings
    assert ["(no Python)" in text for text in warnings] == [True] * pods_lack_python
    rig.edit("echo 2 >cache/g; echo 2 >var/cache/g")
    result = rig.sync(final=True)

    copied = {str(path.relative_to(rig.destination)) for path in rig.destination.rglob("*")}
    assert copied == {"cache", "cache/own", "var", "var/cache", "var/cache/f", "var/cache/g"}
    assert tree_state(rig.destination / "cache") == theirs
    rig.edit("echo 3 >cache/late; echo 3 >'var/tmp files/f'")
    assert not rig.mover.recheck(source, result.fingerprint, NEVER).changed
    assert rig.mover.differences(source, destination, NEVER) == []
    tally = rig.mover.tally(
        source, destination, since=None, quick=False, on_progress=id, cancel=NEVER
    )
    assert (tally.files, tally.equal, tally.added.number, tally.removed.number) == (2, 2, 0, 0)


def test_between_two_servers_too(nas, other, mover):
    volumes = Volumes(nas, other)
    for folder in (volumes.source / "cache", volumes.destination / "cache"):
        folder.mkdir()
        (folder / folder.parent.parent.name).touch()
    theirs = tree_state(volumes.destination / "cache")
    (volumes.source / "file").touch()
    volumes.sync(mover.leaving_out(LEFT_OUT), final=True)
    assert tree_state(volumes.destination / "cache") == theirs
    assert (volumes.destination / "file").exists()


@pytest.mark.parametrize("rig", ["walk", "no-python"], indirect=True)
def test_one_is_not_deleted_with_the_folder_that_holds_it(rig):
    rig.edit("touch file")
    (rig.destination / "var/tmp files").mkdir(parents=True)
    with pytest.raises(MigrateError, match="var"):
        rig.sync(final=True)
    assert (rig.destination / "var/tmp files").exists()
