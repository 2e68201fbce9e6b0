"""A cutover reads no more for having many neighbours, and still sees whoever joins it."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from migrator.cluster.client import Cluster
from migrator.cluster.markers import MARKER_SPECS, marker
from migrator.model.objects import Ref
from tests.lab import scenes
from tests.lab.install import DEFAULT_VERSION, OLDEST_VERSION
from tests.lab.namespaces import within
from tests.lab.roles import shipped_logins
from tests.routes.scenarios import NAMESPACE
from tests.safety.effects import beginning_of
from tests.safety.meter import Meter
from tests.safety.scene import app

NEIGHBOURS = 110
NO_CLASS = scenes.LegacyInstall(class_name="", provisioner="example.com/none")


def ballast(kilobytes):
    return {"annotations": {"example.com/ballast": "x" * 1000 * kilobytes}}


def idle_deployment(name, claim, **metadata):
    template = {"metadata": {"labels": {"app": name}}, "spec": scenes.idle_pod(claim)}
    spec = {"replicas": 0, "paused": True, "selector": {"matchLabels": {"app": name}}}
    spec["template"] = template
    return scenes.manifest("apps/v1", "Deployment", name, NAMESPACE, spec=spec, metadata=metadata)


def waiting_pod(name, claim, **metadata):
    spec = scenes.idle_pod(claim) | {"schedulerName": "none"}
    return scenes.manifest("v1", "Pod", name, NAMESPACE, spec=spec, metadata=metadata)


def add_neighbours(scene):
    lab, names = scene.lab, [f"neighbour{number}" for number in range(NEIGHBOURS)]
    for name in names:
        lab.api.create(idle_deployment(name, name, **ballast(8)))
        lab.api.create(waiting_pod(name, name, **ballast(8)))
    lab.wait(
        "the Deployments to settle",
        lambda: all(found["status"] for found in lab.api.list("Deployment", NAMESPACE)),
    )


@pytest.mark.exhaustive
def test_a_cutover_lists_no_neighbours_and_leaves_nothing_behind(lab, scene_of):
    scene = scene_of("first", "second", "third", adjust=add_neighbours)
    scene.run("apply", "--until", "staged")
    for number in range(10):
        scenes.pending_claim(lab, NAMESPACE, f"neighbour{number}", install=NO_CLASS, **ballast(100))
    login = Path(shipped_logins(lab)[1]["KUBECONFIG"])
    with closing(Meter(lab, login)) as meter:
        command = ["apply", "--parallel", "1", "--kubeconfig", meter.kubeconfig]
        ends = {app(name): [beginning_of("close")] for name in ("second", "third")}
        launch = scene.start(*command, holds=ends).wait_held(app("second"))
        before = meter.bytes_read
        launch.release().wait_held(app("third"))
        one_cutover = meter.bytes_read - before
        launch.release().expect(0)

    kinds = ("Pod", "Deployment", "PersistentVolumeClaim")
    listings = [len(json.dumps(lab.api.list(kind, NAMESPACE))) for kind in kinds]
    assert one_cutover < min(listings) / 2
    assert lab.api.list("Pod", "nfs-migrator") + lab.api.list("Deployment", "nfs-migrator") == []
    assert scene.on_old_volumes() == []
    assert scene.judge.at_rest() == []


@pytest.mark.parametrize(
    "stalled",
    [False, True],
    ids=["live-watches", "stalled-watches"],
)
@pytest.mark.exhaustive
def test_newcomers_among_many_neighbours_are_caught(lab, scene_of, stalled):
    scene = scene_of("first", "second", adjust=add_neighbours)
    with closing(Meter(lab)) as meter:
        command = ["apply", "--parallel", "1", "--kubeconfig", meter.kubeconfig]
        launch = scene.hold(command, first=beginning_of("commit"))
        meter.stalls_watches = stalled
        # One goes for each that comes, so that no count gives them away.
        for newcomer in (waiting_pod("intruder", "first"), idle_deployment("stranger", "second")):
            lab.api.create(newcomer)
            lab.api.delete(newcomer["kind"], "neighbour0", NAMESPACE)
        said = " ".join(launch.release().expect(1).stderr.split())

    assert "Pod/shop/intruder was started while the app was meant to be stopped" in said
    assert "Deployment/shop/stranger uses the app's volumes" in said
    assert scene.on_old_volumes() == ["first", "second"]


@pytest.mark.parametrize(
    "lab",
    [DEFAULT_VERSION, pytest.param(OLDEST_VERSION, marks=pytest.mark.exhaustive)],
    indirect=True,
)
def test_the_shipped_role_can_make_each_marker_and_a_forgotten_one_goes(lab):
    login = shipped_logins(lab)[1]["KUBECONFIG"]

    def make_markers():
        cluster = Cluster(login)
        made = [marker(k, cluster.resource(k).api_version, "left") for k in MARKER_SPECS]
        assert all(cluster.may("watch", kind) for kind in MARKER_SPECS)
        refs = [Ref.of(cluster.create(obj)) for obj in made]
        lab.wait("the markers to go", lambda: all(map(cluster.is_gone, refs)))

    lab.wait("its ServiceAccount", lambda: lab.api.get("ServiceAccount", "default", "nfs-migrator"))
    within(lab.pid, "net", make_markers)
    assert lab.api.list("Pod", "nfs-migrator") == []
