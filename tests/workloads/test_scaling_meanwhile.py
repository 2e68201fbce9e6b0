"""Someone scales a workload while migrate holds it."""

import pytest

from tests.lab import scenes, writers
from tests.lab.servers import NEW_EXPORT
from tests.routes.scenarios import NAMESPACE
from tests.safety.effects import Point, beginning_of
from tests.safety.launcher import KILLED, Launch
from tests.safety.scene import app

SLOW = pytest.mark.exhaustive


def scale(lab, workload, replicas):
    lab.kubectl("-n", NAMESPACE, "scale", workload, f"--replicas={replicas}")


def replicas_of(lab, kind, name):
    return lab.api.get(kind, name, NAMESPACE)["spec"]["replicas"]


@pytest.mark.exhaustive
def test_a_scale_up_is_kept_and_fewer_replicas_than_before_are_named(lab, scene_of):
    points = {
        "stopping": Point("before", "stop", "PATCH deployments"),
        "starting": Point("before", "start", "PATCH deployments"),
        "fewer": Point("before", "start", "PATCH deployments"),
    }
    scene = scene_of(*points)
    scale(lab, "deploy/fewer", 2)
    scene.wait_up("fewer")
    launch = scene.hold(["apply"], **points)
    for name in points:
        scale(lab, f"deploy/{name}", 1 if name == "fewer" else 2)

    said = " ".join(launch.release().expect(0).stderr.split())

    assert [replicas_of(lab, "Deployment", name) for name in points] == [2, 2, 2]
    for name in ("stopping", "starting"):
        assert said.count(f"Deployment/shop/{name} to 2 meanwhile. That is kept") == 1
    assert "Deployment/shop/fewer to 1 meanwhile. It goes back to 2" in said
    assert [writers.lost_writes(lab, NAMESPACE, name) for name in points] == [[]] * 3


@pytest.mark.exhaustive
def test_a_scale_up_after_a_crash_outlasts_the_next_stop_and_the_next_crash(lab, scene_of):
    scene = scene_of("web")
    scene.run("apply", kills={app("web"): [beginning_of("commit")]}, expect=KILLED)
    scale(lab, "deploy/web", 2)
    scene.wait_up("web")

    stopped_again = {app("web"): [Point("after", "stop", "PATCH deployments")]}
    scene.run("apply", "--resume", kills=stopped_again, expect=KILLED)
    assert replicas_of(lab, "Deployment", "web") == 0
    scene.run("apply", "--resume")

    assert replicas_of(lab, "Deployment", "web") == 2
    assert (scene.on_old_volumes(), writers.lost_writes(lab, NAMESPACE, "web")) == ([], [])


@SLOW
def test_a_rolling_set_keeps_a_scale_up_that_comes_just_before_it_is_re_created(lab):
    scenes.legacy_install(lab, running=False)
    writers.writing_statefulset(lab, NAMESPACE, "db", replicas=2)
    Launch(lab, ["plan", "--rolling", "--nfs-path", NEW_EXPORT]).expect(0)
    holds = {"shop.db/db-0": [Point("before", "start", "PATCH statefulsets")]}
    launch = Launch(lab, ["apply", "--yes"], holds=holds).wait_held(*holds)

    scale(lab, "statefulset/db", 3)

    launch.release().expect(0)
    assert replicas_of(lab, "StatefulSet", "db") == 3
