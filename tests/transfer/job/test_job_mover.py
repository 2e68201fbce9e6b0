"""The Job mover against the real API server, kubelet and rsync. NFS is the lab's bind mounts."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from migrator.model.errors import ConflictError, InterruptError, MigrateError
from migrator.model.folders import Folder
from migrator.transfer.mover import Copy, Intent
from tests.lab import images
from tests.lab.scenes import manifest
from tests.lab.servers import FIRST_SERVER, FIRST_SERVER_ALIAS, NEW_EXPORT, OLD_EXPORT
from tests.lab.trees import MIB, make_awkward_tree, tree_state
from tests.transfer.rigs import NEVER, JobRig

NAMESPACE = "nfs-provisioner"
PLAIN = {"image": {"mover": images.RSYNC_IMAGE}}
HOSTILE = "-x $(HOME) $$ `touch ran`;'\"*\n"


def old(name, server=FIRST_SERVER):
    return Folder.at(server, f"{OLD_EXPORT}/{name}", OLD_EXPORT)


def new(name):
    return Folder.at(FIRST_SERVER, f"{NEW_EXPORT}/{name}", NEW_EXPORT)


def made(lab, folder):
    path = lab.path(folder.path)
    path.mkdir(parents=True)
    return path


def scratch(lab):
    kinds = ("Job", "Pod", "PersistentVolumeClaim", "PersistentVolume")
    return [obj for kind in kinds for obj in lab.api.list(kind, labels="nfs-migrator/scratch")]


def slow_copy(lab, size=4 * MIB):
    copy = Copy("key", old("a"), new("b"))
    (made(lab, copy.source) / "big").write_bytes(os.urandom(size))
    made(lab, copy.destination)
    return copy


def copying_jobs(lab):
    """Not the Job that found no Python in the image, whose end may lag."""
    return [job for job in lab.api.list("Job") if job["spec"]["ttlSecondsAfterFinished"] > 60]


def crash_once_copying(lab, mover, copy):
    """As when the lock is lost: the command can neither go on nor clean up. For an image with no
    Python, whose Job goes on by itself."""

    def refuse_once_the_job_exists():
        if copying_jobs(lab):
            raise ConflictError("gone")

    def die(_progress):
        raise SystemExit

    mover.cluster.before_write = refuse_once_the_job_exists
    with pytest.raises(SystemExit):
        mover.copy(copy, final=False, on_progress=die)


def test_final_pass_is_faithful_whatever_changed_after_the_pre_copy(lab, new_mover):
    mover = new_mover()
    copy = Copy("key", old(HOSTILE), new(HOSTILE))
    source, destination = made(lab, copy.source), made(lab, copy.destination)
    make_awkward_tree(source)
    assert mover.copy(copy, final=False).changed > 20

    leaf = source / "deep/er/still/leaf"
    before = leaf.stat()
    leaf.write_bytes(b"x" * before.st_size)
    os.utime(leaf, ns=(before.st_atime_ns, before.st_mtime_ns))
    lab.run(["cp", "-a", "--remove-destination", source / "plain", source / "unlinked"])
    (source / "unlinked").rename(source / "deep/hard-link")
    (source / "zero-length").unlink()
    (source / ".nfs0000000000a1b2c300000001").touch()
    expected = tree_state(source)

    result = mover.copy(copy, final=True)
    assert tree_state(destination) == tree_state(source) == expected
    assert ".nfs0000000000a1b2c300000001" in result.warnings[0]
    assert mover.recheck(copy.source, result.fingerprint, NEVER).changed is False
    leaf.chmod(0o600)
    assert mover.recheck(copy.source, result.fingerprint, NEVER).changed is True
    assert mover.differences(copy.source, copy.destination, NEVER) == ["deep/er/still/leaf"]
    mover.close()
    assert scratch(lab) == []


def test_a_hard_link_that_the_source_lost_is_the_only_change(lab, new_mover):
    copy = Copy("key", old("a"), new("b"))
    source, destination = made(lab, copy.source), made(lab, copy.destination)
    (source / "one").write_text("same")
    for target in (source / "two", destination / "one"):
        lab.run(["cp", "-a", source / "one", target])
    (destination / "two").hardlink_to(destination / "one")
    new_mover().copy(copy, final=True)
    assert tree_state(destination) == tree_state(source)


def test_inspect_tells_folders_apart_through_a_pv_with_mount_options(lab, new_mover):
    filled = made(lab, old(HOSTILE))
    (filled / "file").write_bytes(b"x" * MIB)
    made(lab, old("empty"))
    lab.path(old("file").path).touch()
    lab.path(old("inner").path).symlink_to("empty")
    lab.path(old("outer").path).symlink_to("/bin")
    names = (HOSTILE, "empty", "missing", "file", "inner", "outer")
    unreachable = old("empty", server="127.0.0.9")
    mover = new_mover({FIRST_SERVER: ["vers=4.1,nocto,noacl"]})

    with ThreadPoolExecutor(1) as thread:
        asked = thread.submit(mover.inspect, [*map(old, names), unreachable], measure=True)
        [pv] = lab.wait("the scratch PV", lambda: lab.api.list("PersistentVolume"))
        facts = asked.result()

    assert pv["spec"]["mountOptions"] == ["vers=4.1"]
    seen = facts[old(HOSTILE)]
    assert (seen.exists, seen.empty, seen.files, seen.problem) == (True, False, 1, None)
    assert (seen.real_path, seen.inode) == (old(HOSTILE).path, filled.stat().st_ino)
    assert seen.bytes >= MIB
    assert facts[old("empty")].empty
    assert facts[old("missing")].exists is False
    assert "not a folder" in facts[old("file")].problem
    assert facts[old("inner")].real_path == old("empty").path
    assert "out of its export" in facts[old("outer")].problem
    assert facts[unreachable].exists is None
    assert "No route to host" in facts[unreachable].problem
    assert mover.listing(old("").root).folders == [old(HOSTILE), old("empty")]
    mover.close()
    assert scratch(lab) == []


def test_folders_are_made_and_removed_only_inside_the_export(lab, new_mover):
    mover = new_mover()
    mover.make_folder(old(f"nested/{HOSTILE}"))
    path = lab.path(old(f"nested/{HOSTILE}").path)
    assert path.stat().st_mode & 0o7777 == 0o777
    lab.path(old("link").path).symlink_to("nested")
    with pytest.raises(MigrateError, match="through a symbolic link"):
        mover.remove_folder(old("link"))
    with pytest.raises(MigrateError, match="the root of its export"):
        mover.remove_folder(old("nested/.."))
    assert path.exists()
    mover.remove_folder(old(f"nested/{HOSTILE}"))
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize(
    ("copy", "cause"),
    [
        (Copy("key", old("missing"), old("a")), "missing does not exist"),
        (Copy("key", old("a/inner"), old("a")), "holds it"),
        (Copy("key", old("a"), old("a", FIRST_SERVER_ALIAS)), "is the source"),
    ],
)
def test_a_copy_that_would_destroy_data_is_refused(lab, new_mover, copy, cause):
    (made(lab, old("a/inner")).parent / "precious").touch()
    with pytest.raises(MigrateError, match=cause):
        new_mover().copy(copy, final=True)
    assert lab.path(old("a/precious").path).exists()


def test_a_source_that_changes_during_the_final_pass_fails_it(lab, new_mover):
    copy = slow_copy(lab, 32 * MIB)
    lab.spawn(["sh", "-c", 'while sleep 0.01; do date >>"$0/log"; done', copy.source.path])
    with pytest.raises(MigrateError, match="source changed"):
        new_mover().copy(copy, final=True)


def test_resume_adopts_the_running_job(lab, new_mover):
    copy = slow_copy(lab)
    crash_once_copying(lab, new_mover(bwlimit="1M", **PLAIN), copy)
    [job] = copying_jobs(lab)
    mounts = job["spec"]["template"]["spec"]["containers"][0]["volumeMounts"]
    assert [mount.get("readOnly", False) for mount in mounts[:2]] == [True, False]
    followed = set()

    def note(_progress):
        followed.update(job["metadata"]["uid"] for job in copying_jobs(lab))

    result = new_mover(bwlimit="1M", **PLAIN).copy(copy, final=False, on_progress=note)
    assert followed <= {job["metadata"]["uid"]}
    assert result.bytes == 4 * MIB


def test_a_final_pass_ends_the_stale_pre_copy_first(lab, new_mover):
    copy = slow_copy(lab)
    crash_once_copying(lab, new_mover(bwlimit="20K", **PLAIN), copy)
    [job] = copying_jobs(lab)
    [stale] = lab.api.list("Pod", NAMESPACE, labels=f"job-name={job['metadata']['name']}")
    mover = new_mover()
    mover.copy(copy, final=True)
    left = lab.api.get("Pod", stale["metadata"]["name"], NAMESPACE)
    assert not left or "terminated" in left["status"]["containerStatuses"][0]["state"]
    assert tree_state(lab.path(copy.destination.path)) == tree_state(lab.path(copy.source.path))


def test_cancel_ends_the_job(lab, new_mover):
    copy, cancel, mover = slow_copy(lab), threading.Event(), new_mover(bwlimit="20K")
    with pytest.raises(InterruptError):
        mover.copy(copy, final=False, on_progress=lambda _: cancel.set(), cancel=cancel)
    mover.close()
    assert scratch(lab) == []


def test_preflight_finds_a_lack_of_space_and_inodes(lab, new_mover):
    source = made(lab, old("a"))
    for number in range(30):
        (source / str(number)).write_bytes(b"x" * 100_000)
    intents = [Intent("shop/data", old("a"), new("").root, None, None)]
    lab.small_disk(NEW_EXPORT, size="1m", inodes=20)
    space, inodes = new_mover().preflight(intents)
    assert "1.0 MiB free" in space.message
    assert "30 inodes" in inodes.message
    assert list(lab.path(NEW_EXPORT).iterdir()) == []


def test_root_squash_fails_preflight_and_a_copy_but_still_shows_inodes(lab, new_mover, tmp_path):
    """The lab cannot squash. A STAND-IN image gives root's powers up, in a user namespace."""
    images.add_busybox(lab, tmp_path)
    images.add_programs(lab, tmp_path, "rsync")
    (tmp_path / "usr/bin/sh").write_text('#!/bin/sh\nexec unshare -U /bin/sh "$@"\n')
    (tmp_path / "usr/bin/sh").chmod(0o755)
    lab.import_image("localhost/lab/squashed:1", tmp_path)
    mover = new_mover(image={"mover": "localhost/lab/squashed:1"})
    private = made(lab, old("a/private"))
    os.chown(private, 999, 999)
    private.chmod(0o700)

    findings = mover.preflight([Intent("shop/data", old("a"), new("").root, 0, 0)])
    seen = [(finding.code, finding.object) for finding in findings]
    assert seen == [("root-squash", "shop/data"), ("root-squash", FIRST_SERVER)]
    facts = mover.inspect([old("a/private")], measure=True)[old("a/private")]
    assert (facts.inode, facts.empty, facts.bytes) == (private.stat().st_ino, None, None)
    made(lab, new("b"))
    with pytest.raises(MigrateError, match="Permission denied"):
        mover.copy(Copy("key", old("a"), new("b")), final=False)


@pytest.mark.exhaustive
def test_what_a_crashed_run_left_is_removed_by_the_next(lab, new_mover):
    copy = slow_copy(lab, 2 * MIB)
    crash_once_copying(lab, new_mover({FIRST_SERVER: ["hard"]}, bwlimit="1M", **PLAIN), copy)
    lab.wait("the Job to end", lambda: copying_jobs(lab)[0]["status"].get("succeeded"))
    lab.wait("only that Job's objects to be left", lambda: len(scratch(lab)) == 6)
    mover = new_mover()
    mover.inspect([copy.source])
    mover.close()
    assert scratch(lab) == []


def test_preflight_finds_a_pod_security_refusal(lab, new_mover):
    def findings_at(level):
        labels = {"labels": {"pod-security.kubernetes.io/enforce": level}}
        lab.api.apply(manifest("v1", "Namespace", level, metadata=labels))
        intent = Intent("shop/data", old("a"), new("").root, 0, 0)
        return new_mover(install_namespace=level).preflight([intent])

    made(lab, old("a"))
    [finding] = findings_at("restricted")
    assert finding.code == "mover-pod-refused"
    assert "enforce=baseline" in finding.fix
    assert findings_at("baseline") == []


@pytest.mark.exhaustive
def test_an_image_that_cannot_be_pulled_is_named(lab, new_mover):
    facts = new_mover(registry="localhost/absent").inspect([old("a")])[old("a")]
    assert facts.exists is None
    assert "localhost/absent/alpine/ansible" in facts.problem


def test_a_server_that_rounds_times_is_not_copied_to_again(lab, new_mover):
    """A stand-in for EFS: with inodes of 128 bytes, ext4 keeps whole seconds."""
    image = lab.servers.backing_folder("/srv") / "coarse.ext4"
    lab.run(["truncate", "-s", "16M", image])
    lab.run(["mkfs.ext4", "-q", "-I", "128", image])
    lab.mount(image, NEW_EXPORT, "-o", "loop")
    copy = slow_copy(lab, MIB)
    copied = lab.path(copy.destination.path) / "big"

    with closing(new_mover()) as mover:
        lacks = mover.copy(replace(copy, tries=True), final=False).lacks
        inode = copied.stat().st_ino
        mover.copy(replace(copy, lacks=lacks), final=True)

    assert lacks == {"fine-times"}
    assert copied.stat().st_ino == inode


def test_the_pod_that_stands_by_takes_no_earlier_change_for_a_late_write(lab, new_mover, tmp_path):
    rig = JobRig(
        lab, lambda **options: new_mover(**options | {"logins": []}), tmp_path, False, "disk"
    )
    rig.edit("echo 1 >gone; echo 1 >changed")
    rig.sync(final=False)
    rig.edit("rm gone; echo 2 >changed; echo 3 >new")
    fingerprint = rig.sync(final=True).fingerprint
    rig.mover.give_way(rig.copy, NEVER)
    [job] = [each["metadata"]["name"] for each in lab.api.list("Job")]

    assert rig.mover.recheck(rig.copy.source, fingerprint, NEVER).changed is False
    rig.edit("rm new")
    assert rig.mover.recheck(rig.copy.source, fingerprint, NEVER).changed is True
    assert [each["metadata"]["name"] for each in lab.api.list("Job")] == [job]


def test_a_fingerprint_from_remembered_blocks_is_that_of_a_full_reading(lab, new_mover, tmp_path):
    rig = JobRig(lab, new_mover, tmp_path, False, "disk")
    rig.edit("head -c 3000000 /dev/urandom | tee cut grown edited >tampered")
    scribble = "echo $RANDOM$$ | dd of={} bs=64k seek={} conv=notrunc status=none"
    for block in (3, 9):
        rig.sync(final=False)
        rig.edit(f"truncate -s -70000 cut; echo more >>grown; {scribble.format('edited', block)}")
    rig.edit(f"{scribble.format('tampered', 5)}; cp tampered {rig.destination}")

    fingerprint = rig.sync(final=True).fingerprint

    rig.assert_equal()
    assert rig.mover.recheck(rig.copy.source, fingerprint, NEVER).changed is False
