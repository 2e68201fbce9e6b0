"""How the agent stays small: it works in slices, and is parked when many volumes are watched."""

import os

import pytest

from migrator.model.errors import MigrateError
from migrator.transfer.mover import Recheck
from tests.lab.servers_like import FREEZING, frozen, put_programs
from tests.transfer.hosts import Volumes
from tests.transfer.rigs import NEVER, fill_the_places_in_memory
from tests.transfer.test_watcher import QUIET_REWRITE, agents


def test_links_and_folders_that_span_slices_are_kept(mover, nas):
    nas.run("mount -t tmpfs tmpfs /srv/old; mount -t tmpfs tmpfs /srv/new")
    volumes = Volumes(nas)
    volumes.edit(
        "mkdir -p a m z/deep/er; for d in a m; do (cd $d; seq 10001 | xargs touch); done"
        "; echo 1 >a/1; ln a/1 z/deep/er/link; chmod 500 z/deep"
    )
    volumes.stage(mover)
    volumes.assert_equal()
    volumes.edit("mv m n; echo file >m; ln n/7 a/late; echo 2 >a/9999; rm z/deep/er/link")
    volumes.sync(mover, final=True)
    volumes.assert_equal()


@pytest.fixture
def parked(request, mover, nas, other):
    for host in (nas, other):
        host.run("mount -t tmpfs tmpfs /srv/old; mount -t tmpfs tmpfs /srv/new")
        put_programs(host.path("/usr/local/bin"), FREEZING)
    fill_the_places_in_memory(nas, mover)
    volumes = Volumes(nas, other if getattr(request, "param", False) else nas, watch=True)
    volumes.edit("mkdir a; echo running >a/f; echo 1 >g")
    return volumes


@pytest.mark.parametrize("parked", [False, True], ids=["one-server", "two-servers"], indirect=True)
def test_a_parked_agent_misses_nothing_on_either_side(mover, nas, parked):
    with frozen(parked.source / "a/f") as content:
        assert parked.stage(mover).last_pass == "watched"
        content[:7] = b"stopped"
    assert len(agents(nas)) == 6 + 1  # And the lookout.
    (parked.destination / "g").write_text("9\n")

    result = parked.sync(mover, final=True)

    assert (result.method, result.changed, result.warnings) == ("watched changes only", 2, ())
    parked.assert_equal()
    assert mover.ask_watcher(parked.copy, "before-start", NEVER) == Recheck(changed=False)
    (parked.destination / "g").write_text("the app has moved on")
    assert mover.ask_watcher(parked.copy, "before-start", NEVER).edited == ["./g"]
    sealed = mover.ask_watcher(parked.copy, "after-start", NEVER)
    assert (sealed.changed, (parked.destination / "g").read_text()) == (
        False,
        "the app has moved on",
    )
    assert mover.recheck(parked.copy.source, sealed.fingerprint, NEVER).changed is False
    parked.edit(QUIET_REWRITE.format("a/f", "written"))
    assert mover.ask_watcher(parked.copy, "after-start", NEVER).paths == ["./a/f"]


def test_a_lookout_that_is_killed_costs_a_full_reading(mover, nas, parked):
    with frozen(parked.source / "a/f") as content:
        parked.stage(mover)
        nas.run("pkill -KILL -f 'agent[.]main.*lookout left_out=$'")
        content[:7] = b"stopped"
        result = parked.sync(mover, final=True)
    parked.assert_equal()
    assert result.method.startswith("full checksum")
    assert "it was killed on nas" in result.warnings[0]


def test_an_agent_that_runs_out_of_memory_says_so(mover, nas):
    limited = '[ "$6" != copy ] || ulimit -d 16000; exec /usr/bin/python3 "$@"'
    nas.put_program("python3", limited)
    volumes = Volumes(nas)
    for number in range(20_000):
        os.mknod(volumes.source / f"{number:0250}")
    with pytest.raises(MigrateError, match="failed: the agent ran out of memory"):
        volumes.sync(mover)
