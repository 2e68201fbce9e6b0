"""What an app is started on when a copy was written to, or the old folder cannot be looked at."""

from tests.lab.servers import NEW_EXPORT, OLD_EXPORT
from tests.lab.servers_like import WITHOUT_PYTHON, make_servers
from tests.routes.scenarios import NAMESPACE
from tests.safety.effects import beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app

CLAIM = "PersistentVolumeClaim"
DELETE = ("finalize", "--delete-source-data")
NO_LOGIN = ("--ssh", "root@127.0.0.1:1")


def said(launch):
    return " ".join(launch.stderr.split())


def test_a_write_to_a_swapped_claim_is_kept_while_a_finalizer_holds_the_other(lab, scene_of):
    for export in (OLD_EXPORT, NEW_EXPORT):  # Other tests' writes must not flood the watchers.
        lab.small_disk(export, "64m")
    scene = scene_of("web+logs")
    launch = scene.hold(["apply"], web=beginning_of("swap"))
    lab.api.patch(CLAIM, "logs", {"metadata": {"finalizers": ["example.com/hold"]}}, NAMESPACE)
    launch.release()

    def has_moved():
        claim = lab.api.get(CLAIM, "web", NAMESPACE)
        return claim and claim["spec"]["volumeName"] != scene.volumes["web"].pv

    lab.wait("one claim to be swapped", has_moved)
    (scene.folder("web") / "new").write_text("by a pod that has come and gone")
    lab.api.patch(CLAIM, "logs", {"metadata": {"finalizers": None}}, NAMESPACE)

    assert "That is kept" in said(launch.expect(0))
    assert (scene.folder("web") / "new").exists()
    assert scene.on_old_volumes() == []
    assert "--accept copy-changed" in said(scene.run(*DELETE, expect=3))


def test_a_write_to_the_copy_outlasts_a_late_write_with_no_watcher_and_no_stall(lab, scene_of):
    make_servers(lab, WITHOUT_PYTHON)
    scene = scene_of("web")
    launch = scene.hold(["apply"], web=beginning_of("recheck"))
    (scene.folder("web") / "new").write_text("new")
    (scene.volumes["web"].folder / "late").write_text("late")

    assert "(./late)" in said(launch.release().expect(1))
    assert (scene.folder("web") / "new").exists()


def test_an_app_is_not_started_on_a_copy_while_its_old_folder_cannot_be_looked_at(scene_of):
    scene = scene_of("web")
    scene.run("apply", kills={app("web"): [beginning_of("recheck")]}, expect=KILLED)

    refusal = said(scene.run("apply", "--resume", *NO_LOGIN, "--timeout", "3s", expect=1))

    assert scene.pods("web") == []
    command = f"apply --only {app('web')} --accept data-unchecked"
    assert f"`migrate {command}`" in refusal
    scene.run(*command.split())
    assert (scene.on_old_volumes(), scene.judge.at_rest()) == ([], [])
    login = ("--ssh", "root@127.0.0.1")
    assert "no check for late writes" in said(scene.run(*DELETE, *login, expect=3))
    scene.run(*DELETE, *login, "--accept", "data-unchecked")
    assert not scene.volumes["web"].folder.exists()
