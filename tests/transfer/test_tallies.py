"""How two folders differ, with GNU's tools, with BusyBox, between two servers and in a Job."""

import os
import shutil
import subprocess
from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from migrator.model.folders import Folder
from tests.lab.servers import FIRST_SERVER, NEW_EXPORT, OLD_EXPORT
from tests.lab.trees import ODD_NAMES, make_awkward_tree, rewrite_quietly, sha256_by_coreutils
from tests.transfer.hosts import Volumes
from tests.transfer.rigs import NEVER, StandInRig
from tests.transfer.test_quirks import use_busybox

FILES_IN_THE_TREE = 13 + len(ODD_NAMES)


class Pair(NamedTuple):
    mover: object
    folders: tuple
    first: object
    second: object

    def tally(self, *, quick=False):
        since = datetime.fromtimestamp(self.second.stat().st_ctime - 60, UTC)
        asked = {"since": since, "quick": quick, "on_progress": id, "cancel": NEVER}
        return self.mover.tally(*self.folders, **asked)


@pytest.fixture(params=["gnu", "busybox", "gnu-to-busybox", "job", "stand-in"])
def pair(request):
    fixture = request.getfixturevalue
    if request.param == "job":
        folders = [Folder.at(FIRST_SERVER, f"{e}/volume") for e in (OLD_EXPORT, NEW_EXPORT)]
        found = Pair(
            fixture("new_mover")(), folders, *(fixture("lab").path(f.path) for f in folders)
        )
    elif request.param == "stand-in":
        fixture("lab_host")
        rig = StandInRig(fixture("tmp_path"), is_sync_back=False)
        found = Pair(
            rig.mover, (rig.copy.source, rig.copy.destination), rig.source, rig.destination
        )
    else:
        there = fixture("other" if request.param == "gnu-to-busybox" else "nas")
        volumes = Volumes(fixture("nas"), there)
        if request.param != "gnu":
            use_busybox(there)
        folders = volumes.copy.source, volumes.copy.destination
        found = Pair(fixture("mover"), folders, volumes.source, volumes.destination)
    make_awkward_tree(found.first)
    subprocess.run(["cp", "-aT", found.first, found.second], check=True)
    return found


def differences(tally):
    kinds = ("changed", "added", "removed", "damaged", "newer")
    return {kind: entries.examples for kind in kinds if (entries := getattr(tally, kind)).number}


def test_equal_folders_give_the_digest_that_coreutils_gives(pair):
    for folder in (pair.first, pair.second):
        (folder / "Icon\r").write_text("a name that only some sha256sums escape")

    tally = pair.tally()

    assert (tally.files, tally.equal) == (FILES_IN_THE_TREE + 1,) * 2
    assert differences(tally) == {}
    assert tally.sha256 == sha256_by_coreutils(pair.first)
    regular = (p for p in pair.first.rglob("*") if p.is_file() and not p.is_symlink())
    assert tally.bytes == sum(path.stat().st_size for path in regular)


def test_edits_are_told_from_damage(pair):
    copy = pair.second
    (copy / "zero-length").write_text("edited")
    (copy / "setuid").chmod(0o644)
    (copy / "relative-link").unlink()
    (copy / "relative-link").symlink_to("deep/ER")
    (copy / "added").touch()
    (copy / "empty").rmdir()
    shutil.rmtree(copy / "odd\nfolder")
    for name in ("owned", "names/back\\slash"):
        rewrite_quietly(copy / name, b"ROT")
    folder = (copy / "deep/er/still").stat()
    (copy / "deep/er/still/leaf").unlink()
    os.utime(copy / "deep/er/still", ns=(folder.st_atime_ns, folder.st_mtime_ns))
    edits = {
        "changed": ["./relative-link", "./setuid", "./zero-length"],
        "added": ["./added"],
        "removed": ["./empty", "./odd\\nfolder/file"],
        "newer": ["./deep/er/still/leaf"],
    }

    tally, quick = pair.tally(), pair.tally(quick=True)

    damaged = ["./deep/er/still/leaf", "./names/back\\slash", "./owned"]
    assert differences(tally) == edits | {"damaged": damaged}
    assert tally.equal == FILES_IN_THE_TREE - 7
    assert differences(quick) == edits | {"damaged": damaged[:1]}
    assert quick.sha256 is None


def test_what_only_the_first_has_got_is_newer_unless_it_is_half_a_copy(pair):
    (pair.first / "owned").write_text("written to the first")
    (pair.first / "deep/made").touch()
    (pair.first / ".acl.Ab12Cd").touch()
    (pair.first / ".own.secret").touch()

    assert sorted(pair.tally().newer.examples) == ["./.own.secret", "./deep/made", "./owned"]


def test_a_folder_is_found_inside_another_by_its_identity(pair):
    first, second = pair.folders
    inner = first._replace(path=f"{first.path}/deep/er")
    facts = pair.mover.inspect([inner, second])

    found = pair.mover.seek(first, [facts[inner].identity, facts[second].identity])

    assert found == {facts[inner].identity}
