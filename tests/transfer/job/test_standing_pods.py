"""A move to a class, whose mover pod stays from the first copy until the commit."""

import pytest

from tests.lab import writers
from tests.lab.roles import without_the_right_to
from tests.routes.checks import mover_objects, without_ssh
from tests.routes.scenarios import NAMESPACE, SCENARIOS
from tests.safety.effects import beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app

TO_A_CLASS = SCENARIOS["copy-class"]
DOWNTIME = ("stop", "last-pass", "commit", "swap", "recheck", "start", "ready")


def steps_that_made_jobs(launch):
    return {passed.point.step for passed in launch.passed if passed.point.effect == "POST jobs"}


def logins_made(launch):
    return [passed for passed in launch.passed if passed.point.effect.startswith("ssh ")]


def mover_pods(lab):
    return lab.api.list("Pod", NAMESPACE, labels="nfs-migrator/scratch=mover")


def assert_moved_whole(scene):
    assert scene.on_old_volumes() == []
    writers.wait_writing(scene.lab, NAMESPACE, *scene.names)
    assert [writers.lost_writes(scene.lab, NAMESPACE, n) for n in scene.names] == [[]] * len(
        scene.names
    )
    assert mover_objects(scene.lab) == []


def test_with_a_login_no_pod_starts_in_the_downtime_either_way(lab, scene_of):
    lab.small_disk("/srv/nfs/old", "64m")  # Other tests' writes must not flood the watcher.
    scene = scene_of("web", scenario=TO_A_CLASS, shipped_role=True)
    planned = scene.run("plan", "--refresh", "-o", "json").json
    assert planned["volumes"][0]["bytes"] > 0
    assert planned["apps"][0]["estimate"]["downtime_seconds"] < 5

    applied = scene.run("apply")

    assert "(watched changes only)" in applied.stderr.partition("last sync")[2].split("\n")[0]
    assert steps_that_made_jobs(applied).isdisjoint({*DOWNTIME, "late-look"})
    assert_moved_whole(scene)

    back = scene.run("rollback", "--all", "--sync-back")

    assert steps_that_made_jobs(back).isdisjoint(DOWNTIME)
    assert scene.on_old_volumes() == ["web"]
    writers.wait_writing(lab, NAMESPACE, "web")
    assert (writers.lost_writes(lab, NAMESPACE, "web"), mover_objects(lab)) == ([], [])


@pytest.mark.exhaustive
def test_a_login_that_fails_is_said_and_one_that_is_not_wanted_is_not_tried(lab, scene_of):
    scene = scene_of("first", "second", scenario=TO_A_CLASS)
    outright = scene.run("apply", "--only", app("first"), "--mover", "job")
    assert logins_made(outright) == []
    assert "login" not in outright.stderr
    assert steps_that_made_jobs(outright).isdisjoint(DOWNTIME)

    without_ssh(lab)
    [finding] = [
        finding
        for finding in scene.run("plan", "--refresh", "-o", "json").json["findings"]
        if finding["code"] == "not-measured"
    ]
    assert "only what changed is read while the app is down" in finding["fix"]
    scene.run("apply")
    assert_moved_whole(scene)


@pytest.mark.exhaustive
def test_a_late_write_is_copied_though_the_pod_has_gone(lab, scene_of):
    scene = scene_of("web", scenario=TO_A_CLASS)
    launch = scene.hold(["apply"], web=beginning_of("recheck"))
    assert mover_pods(lab) == []
    (scene.volumes["web"].folder / "late").write_text("late")

    assert "Syncing again" in launch.release().expect(0).stderr

    assert (scene.folder("web") / "late").read_text() == "late"
    assert_moved_whole(scene)


@pytest.mark.exhaustive
def test_a_pod_that_is_evicted_costs_only_time_and_one_whose_command_dies_ends(lab, scene_of):
    scene = scene_of("web", scenario=TO_A_CLASS)
    scene.run("apply", kills={app("web"): [beginning_of("check")]}, expect=KILLED)
    lab.wait(
        "the pod to end",
        lambda: {pod["status"]["phase"] for pod in mover_pods(lab)} <= {"Succeeded", "Failed"},
    )
    launch = scene.hold(["apply", "--resume"], web=beginning_of("last-pass"))
    [pod] = [pod for pod in mover_pods(lab) if pod["status"]["phase"] == "Running"]
    lab.api.delete("Pod", pod["metadata"]["name"], NAMESPACE)
    lab.wait("the pod to go", lambda: not lab.api.get("Pod", pod["metadata"]["name"], NAMESPACE))

    assert "it was deleted or evicted" in launch.release().expect(0).stderr
    assert_moved_whole(scene)


@pytest.mark.exhaustive
def test_with_no_right_to_run_a_shell_each_pass_gets_a_job(lab, scene_of):
    scene = scene_of("web", scenario=TO_A_CLASS, shipped_role=True)
    with without_the_right_to(lab, "get", "pods/exec"):
        stderr = " ".join(scene.run("apply").stderr.split())
    assert stderr.count("Allow `pods/exec`") == 1
    assert_moved_whole(scene)


@pytest.mark.exhaustive
def test_idle_pods_make_room_under_a_quota(lab, scene_of):
    scene = scene_of("first", "second", scenario=TO_A_CLASS)
    spec = {"hard": {"pods": "3"}}  # The apps', and one more.
    lab.api.create(
        {"apiVersion": "v1", "kind": "ResourceQuota", "spec": spec}
        | {"metadata": {"name": "few", "namespace": NAMESPACE}}
    )
    lab.wait(
        "the quota", lambda: lab.api.get("ResourceQuota", "few", NAMESPACE)["status"].get("used")
    )
    scene.run("apply", "--parallel", "1")
    assert_moved_whole(scene)
