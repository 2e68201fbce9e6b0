"""Something outside the cluster writes to the old folder, at each moment after the last pass."""

import pytest

from tests.lab.servers import NEW_EXPORT, OLD_EXPORT
from tests.lab.servers_like import FREEZING, frozen, make_servers
from tests.safety.effects import Point, beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import Scene, app
from tests.safety.sweep import end_the_run


def write_late(scene, *names):
    for name in names:
        (scene.volumes[name].folder / "late").write_text("late")


def have_the_write(scene):
    return [name for name in scene.names if (scene.folder(name) / "late").exists()]


def test_a_write_before_the_start_is_synced_and_one_after_it_is_named(lab, scene_of):
    for export in (OLD_EXPORT, NEW_EXPORT):  # Other tests' writes must not flood the watchers.
        lab.small_disk(export, "64m")
    scene = scene_of("early", "switched", "started")
    launch = scene.hold(
        ["apply"],
        early=Point("before", "commit", "ssh check"),
        switched=Point("before", "recheck", "ssh check"),
        started=Point("before", "late-look", "ssh seal"),
    )
    write_late(scene, *scene.names)
    stderr = launch.release().expect(1).stderr

    assert have_the_write(scene) == ["early", "switched"]
    assert stderr.count("Syncing again") == 2
    named = f"{scene.volumes['started'].nfs_path} was written to after its last sync (./late)"
    assert named in " ".join(stderr.split())
    assert set(scene.states().values()) == {"migrated"}
    checks = scene.run("verify", "--yes", "-o", "json", expect=1).json["checks"]
    [failure] = [check for check in checks if check["outcome"] == "failed"]
    assert named in failure["detail"]
    assert "(./late)" in scene.run("finalize", "--delete-source-data", expect=3).stderr


@pytest.mark.exhaustive
def test_a_write_to_an_app_that_moved_earlier_is_named_before_apply_ends(scene_of):
    scene = scene_of("first", "second")
    launch = scene.hold(["apply", "--parallel", "1"], second=beginning_of("stop"))
    write_late(scene, "first")
    assert "(./late)" in launch.release().expect(1).stderr
    assert set(scene.states().values()) == {"migrated"}


def test_a_write_after_a_crash_is_synced_unless_the_copy_is_in_use(scene_of):
    scene = scene_of("idle", "used")
    kills = {app(name): [beginning_of("recheck")] for name in scene.names}
    scene.run("apply", kills=kills, expect=KILLED)
    write_late(scene, *scene.names)
    (scene.folder("used") / "new").write_text("written on the new volume")

    assert "(./late)" in scene.run("apply", "--resume", expect=1).stderr

    assert have_the_write(scene) == ["idle"]
    assert (scene.folder("used") / "new").exists()
    assert scene.on_old_volumes() == []


@pytest.mark.exhaustive
def test_a_crash_while_switching_back_is_resumed(scene_of):
    scene = scene_of("web")
    kills = {app("web"): [Point("after", "switch-back", "DELETE persistentvolumeclaims")]}
    launch = scene.start("apply", holds={app("web"): [beginning_of("recheck")]}, kills=kills)
    launch.wait_held(app("web"))
    write_late(scene, "web")
    launch.release().expect(KILLED)
    scene.run("apply", "--resume")
    assert (have_the_write(scene), scene.on_old_volumes()) == (["web"], [])


@pytest.mark.exhaustive
def test_a_rollback_that_dies_while_switching_back_keeps_the_write(scene_of):
    scene = scene_of("web")
    scene.run("apply")
    new, rollback = scene.folder("web"), ("rollback", "--all", "--sync-back")
    kills = {app("web"): [Point("before", "switch-back", "DELETE persistentvolumeclaims")]}
    launch = scene.start(*rollback, holds={app("web"): [beginning_of("recheck")]}, kills=kills)
    launch.wait_held(app("web"))
    (new / "late").write_text("late")
    launch.release().expect(KILLED)
    scene.run(*rollback)
    assert (have_the_write(scene), scene.on_old_volumes()) == (["web"], ["web"])


def test_no_check_trusts_a_ctime_that_may_be_frozen(lab):
    """A STAND-IN for such a server; tests/kernel has the real one."""
    make_servers(lab, FREEZING)
    lab.small_disk(OLD_EXPORT, "64m")

    def add_checkpoints(scene):
        for volume in scene.volumes.values():
            (volume.folder / "checkpoint").write_text("running")

    scene = Scene(lab, ["resumed", "moved"], adjust=add_checkpoints)
    plan = " ".join(scene.run("plan", "-v", *scene.scenario.arguments).stdout.split())
    assert "ctime-may-freeze" in plan
    assert "Last pass: copies only what has just changed" in plan
    resumed, moved = (scene.volumes[name].folder / "checkpoint" for name in scene.names)
    with frozen(resumed) as first, frozen(moved) as second:
        scene.run("apply", "--until", "staged")
        second[:] = b"stopped"
        scene.run("apply", "--only", app("moved"))
        assert (scene.folder("moved") / "checkpoint").read_text() == "stopped"

        scene.run("apply", kills={app("resumed"): [beginning_of("swap")]}, expect=KILLED)
        first[:] = second[:] = b"too old"
        assert "(checkpoint)" in scene.run("apply", "--resume", expect=1).stderr
        assert scene.on_old_volumes() == ["resumed"]
        deleting = ("finalize", "--delete-source-data", "--only", app("moved"))
        assert "has changed since the cutover" in " ".join(
            scene.run(*deleting, expect=3).stderr.split()
        )


@pytest.mark.exhaustive
def test_a_sync_back_starts_only_for_an_app_that_can_stop_and_keeps_what_it_replaces(lab, scene_of):
    scene = scene_of("web", adjust=lambda s: (s.volumes["web"].folder / "db").write_text("good"))
    old = scene.volumes["web"].folder
    scene.run("apply")
    (scene.folder("web") / "db").write_text("ruined")
    scene.quota(0)
    scene.run("rollback", "--all", "--sync-back", expect=3)
    assert (old / "db").read_text() == "good"

    scene.quota(5)
    stderr = scene.run("rollback", "--all", "--sync-back").stderr
    [kept] = old.parent.glob("nfs-migrator-replaced-*")
    assert kept.name in stderr
    assert ((old / "db").read_text(), [f.read_text() for f in kept.glob("*/db")]) == (
        "ruined",
        ["good"],
    )
    scene.run("finalize")
    assert not kept.exists()


@pytest.mark.parametrize("mover", ["ssh", pytest.param("job", marks=pytest.mark.exhaustive)])
def test_not_before_keeps_the_copy_in_sync_and_stops_nothing_until_then(lab, scene_of, mover):
    scene = scene_of("web")
    pods = scene.pods("web")
    launch = scene.start("apply", "--not-before", "1h", "--mover", mover)
    lab.wait("the wait", lambda: "No app is stopped for another" in launch.stderr, 300)
    launch.signal(2)
    launch.expect(130)
    assert (scene.pods("web"), scene.states()) == (pods, {"web": "staged"})

    [status] = scene.run("apply", "--resume", "--not-before", "2s", "-o", "json").json["apps"]
    assert status["state"] == "migrated"
    end_the_run(scene)
