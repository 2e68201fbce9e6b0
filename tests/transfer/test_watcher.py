"""The agent between its passes, and each way in which its watcher can fail."""

import os
from threading import Timer

import pytest

from tests.lab.servers_like import FREEZING, WITHOUT_FANOTIFY, frozen, put_programs
from tests.lab.trees import MIB
from tests.lab.waiting import wait
from tests.transfer.hosts import Volumes
from tests.transfer.rigs import NEVER

QUIET_REWRITE = "touch -r {0} /srv/time; echo {1} >{0}; touch -r /srv/time {0}"
# Distinct files, since the kernel merges the events of one.
FLOOD = (
    "mkdir {0}; cd {0}; seq $(($(cat /proc/sys/fs/fanotify/max_queued_events) + 99)) | xargs touch"
)


def agents(host):
    return host.run("pgrep -f 'agent[.]main' || true").split()


@pytest.fixture
def watched(nas):
    """On file systems that no other test writes to, and whose ctime can be made to stand still."""
    nas.run("mount -t tmpfs tmpfs /srv/old; mount -t tmpfs tmpfs /srv/new")
    put_programs(nas.path("/usr/local/bin"), FREEZING)
    volumes = Volumes(nas, watch=True)
    volumes.edit("mkdir -p a/b; echo running >a/b/f; echo 1 >g")
    return volumes


@pytest.mark.parametrize("far", [False, True], ids=["one-server", "two-servers"])
@pytest.mark.parametrize(
    "change",
    [
        "mkdir -p new/deep; echo 1 >new/deep/f",
        "mkdir -p ../out/deep; echo 1 >../out/deep/f; mv ../out a/in",
        "mv a c; echo 2 >c/b/f",
        "mv a ../gone",
        "ln a/b/f h; echo 2 >h",
        "ln a/b/f ../outside; echo 2 >../outside",
        "rm a/b/f; mkfifo a/b/f; rm g; touch g",
        "rm -r a; mkdir a; ln -s ../g a/b",
        "setfattr -n user.a -v 1 a/b; chmod 600 a/b/f; fallocate -l 8k g",
    ],
)
def test_a_watched_final_pass_finds_every_change_with_no_walk(mover, nas, other, far, change):
    volumes = Volumes(nas, other if far else nas, watch=True)
    volumes.edit("mkdir -p a/b; echo 1 >a/b/f; echo 1 >g")
    assert volumes.stage(mover).last_pass == "watched"
    volumes.edit(change)
    result = volumes.sync(mover, final=True)
    assert (result.method, result.warnings) == ("watched changes only", ())
    volumes.assert_equal()
    assert mover.recheck(volumes.copy.source, result.fingerprint, NEVER).changed is False
    assert mover.recheck(volumes.copy.destination, result.copy_fingerprint, NEVER).changed is False


def test_an_edit_in_the_new_folder_is_repaired_and_a_later_one_is_named(mover, nas, watched):
    watched.stage(mover)
    nas.run(f"cd /srv/new/volume; {QUIET_REWRITE.format('g', 9)}")
    watched.sync(mover, final=True)
    watched.assert_equal()
    nas.run(f"cd /srv/new/volume; {QUIET_REWRITE.format('g', 9)}")
    seen = mover.ask_watcher(watched.copy, "before-start", NEVER)
    assert (seen.changed, seen.edited) == (False, ["./g"])


def test_with_no_fanotify_an_edit_of_the_copy_before_the_start_is_named_too(mover, nas):
    put_programs(nas.path("/usr/local/bin"), WITHOUT_FANOTIFY)
    volumes = Volumes(nas, watch=True)
    volumes.edit("mkdir a; echo 1 >a/f")
    volumes.sync(mover, final=True)
    nas.run(f"cd /srv/new/volume; {QUIET_REWRITE.format('a/f', 9)}")
    seen = mover.ask_watcher(volumes.copy, "before-start", NEVER)
    assert (seen.changed, seen.edited) == (False, ["./a/f"])


@pytest.mark.parametrize("moment", ["before-start", "after-start"])
def test_a_write_after_the_final_pass_is_named(mover, watched, moment):
    with frozen(watched.source / "a/b/f") as content:
        watched.stage(mover)
        watched.sync(mover, final=True)
        content[:4] = b"late"
    seen = mover.ask_watcher(watched.copy, moment, NEVER)
    assert (seen.changed, seen.paths) == (True, ["./a/b/f"])


def test_the_apps_writes_to_the_copy_and_a_ctime_that_catches_up_are_no_late_writes(mover, watched):
    watched.stage(mover)
    unsealed = watched.sync(mover, final=True).fingerprint
    assert mover.recheck(watched.copy.source, unsealed, NEVER).changed is None
    (watched.destination / "g").write_text("the app has moved on")
    watched.edit("chmod --reference=g g")
    seen = mover.ask_watcher(watched.copy, "after-start", NEVER)
    assert seen.changed is False
    watched.edit("chmod --reference=g g")
    assert mover.recheck(watched.copy.source, seen.fingerprint, NEVER).changed is False


def overflow(folder):
    def strike(nas, _relay):
        [agent] = agents(nas)
        nas.run(f"kill -STOP {agent}; {FLOOD.format(folder)}; kill -CONT {agent}")

    return strike


@pytest.mark.parametrize(
    ("strike", "cause"),
    [
        pytest.param(
            overflow("/srv/old/volume/many"),
            "more changes came at once",
            marks=pytest.mark.exhaustive,
        ),
        (overflow("/srv/old/neighbour"), "more changes came at once"),
        (lambda nas, _: nas.run(f"kill -KILL {agents(nas)[0]}"), "it was killed on nas"),
        (lambda _, relay: relay.cut(), "the SSH connection to nas was lost"),
        (lambda nas, _: nas.run("cd /srv/old/volume; mount --bind a/b a/b"), "was mounted in it"),
    ],
    ids=["overflow", "busy-neighbour", "killed", "cut", "nested-mount"],
)
def test_a_watcher_that_fails_says_so_and_loses_nothing(relay, mover, nas, watched, strike, cause):
    nas.export("/srv/old", "crossmnt")
    with frozen(watched.source / "a/b/f") as content:
        watched.stage(mover)
        strike(nas, relay)
        content[:7] = b"stopped"
        result = watched.sync(mover, final=True)
    assert (watched.destination / "a/b/f").read_text() == "stopped\n"
    watched.assert_equal()
    assert result.method.startswith("full checksum")
    assert cause in result.warnings[0]


def test_a_neighbour_that_reuses_inodes_does_not_end_the_watch(mover, nas):
    nas.run(
        "cd /var/tmp; truncate -s 64M disk; /usr/sbin/mkfs.ext4 -q disk"
        "; mount -o loop disk /srv/old; rm disk; mount -t tmpfs tmpfs /srv/new"
    )
    volumes = Volumes(nas, watch=True)
    volumes.edit("touch file")
    volumes.sync(mover)
    churn = "for i in $(seq 200); do mkdir $0; (cd $0; touch $(seq 30)); rm -r $0; done"
    nas.run(f"cd /srv/old; for name in a b c; do sh -c '{churn}' $name & done; wait")
    assert volumes.sync(mover, final=True).warnings == ()


def test_a_watcher_that_overflowed_before_the_stop_is_replaced(mover, nas, watched):
    watched.stage(mover)
    [agent] = agents(nas)
    nas.run(f"kill -STOP {agent}; {FLOOD.format('/srv/old/neighbour')}")
    # It wakes with its next order waiting, before it has read of the overflow.
    Timer(0.5, nas.run, [f"kill -CONT {agent}"]).start()
    assert watched.stage(mover).method == "full checksum (the server may freeze ctime)"
    result = watched.sync(mover, final=True)
    assert (result.method, result.warnings) == ("watched changes only", ())


def test_with_no_fanotify_the_final_pass_reads_everything_and_says_why(mover, nas, watched):
    put_programs(nas.path("/usr/local/bin"), WITHOUT_FANOTIFY)
    assert mover.forecast([watched.copy.source])[watched.copy.source] == ("read-all", "freezes")
    with frozen(watched.source / "a/b/f") as content:
        staged = watched.stage(mover)
        content[:7] = b"stopped"
        result = watched.sync(mover, final=True)
        watched.assert_equal()
        content[:4] = b"late"
        assert mover.ask_watcher(watched.copy, "before-start", NEVER).paths == ["./a/b/f"]
    assert "fanotify needs root" in staged.warnings[0]
    assert (staged.last_pass, result.method) == (
        "read-all",
        "full checksum (the server may freeze ctime)",
    )


@pytest.mark.parametrize("far", [False, True], ids=["one-server", "two-servers"])
def test_the_agents_end_with_their_run(mover_with, nas, other, far):
    volumes, mover = Volumes(nas, other if far else nas, watch=True), mover_with()
    (volumes.source / "large").write_bytes(os.urandom(MIB))
    volumes.stage(mover)
    assert len(agents(nas) + agents(other)) == 1 + far
    mover.close()
    wait("the agents to end", lambda: not agents(nas) + agents(other))
