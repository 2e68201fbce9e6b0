"""The cluster changes between the plan, staging and the cutover."""

import pytest

from tests.lab import scenes
from tests.routes.scenarios import NAMESPACE, Scenario
from tests.safety.sweep import end_the_run

CLAIM = "PersistentVolumeClaim"


def allow_resizing(scene):
    scene.lab.api.patch("StorageClass", scenes.LEGACY_CLASS, {"allowVolumeExpansion": True})


def recreate_claim(scene, name):
    lab, pv = scene.lab, scene.volumes[name].pv
    spec = lab.api.get(CLAIM, name, NAMESPACE)["spec"]
    scene.stop(name)
    lab.api.delete(CLAIM, name, NAMESPACE)
    lab.wait("the claim to go", lambda: not lab.api.get(CLAIM, name, NAMESPACE))
    lab.api.patch("PersistentVolume", pv, {"spec": {"claimRef": {"uid": None}}})
    lab.api.create(scenes.manifest("v1", CLAIM, name, NAMESPACE, spec=spec))
    lab.api.patch(CLAIM, name, {"metadata": {"labels": {"made": "again"}}}, NAMESPACE)
    scene.scale(name, 1)


@pytest.mark.exhaustive
def test_edits_are_carried_over_and_a_new_identity_needs_a_refresh(lab, scene_of):
    scene = scene_of("edited", "remade", "shared", adjust=allow_resizing)
    scene.run("apply", "--until", "staged")
    edit = {"metadata": {"labels": {"tier": "gold"}}, "spec": {"resources": {"requests": {}}}}
    edit["spec"]["resources"]["requests"]["storage"] = "5Gi"
    lab.api.patch(CLAIM, "edited", edit, NAMESPACE)
    scene.add_writer("guest", ["shared"])
    recreate_claim(scene, "remade")
    newcomer = scenes.legacy_volume(lab, NAMESPACE, "newcomer", files={"a": "b"})
    scene.wait_up("remade")
    scene.judge.remember("edited", "edited")
    scene.judge.remember("remade", "remade")
    pods = scene.pods("remade") + scene.pods("shared")

    stale = scene.run("apply", expect=4).stderr
    for words in ("shop/remade was re-created", "Deployment/shop/guest uses", newcomer.pv):
        assert words in stale
    assert scene.on_old_volumes() == ["remade", "shared"]
    assert scene.pods("remade") + scene.pods("shared") == pods

    scene.run("plan", "--refresh")
    resumed = scene.run("apply", "--resume").stderr
    first_copies = [line.split()[2] for line in resumed.splitlines() if ": first copy," in line]
    assert first_copies == ["shop/newcomer:"]
    assert scene.on_old_volumes() == []
    assert (scene.folder("newcomer") / "a").read_text() == "b"
    end_the_run(scene)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("first", "second"), [("copy", "repoint"), ("repoint", "copy")])
def test_a_refresh_to_another_route_does_not_use_the_staged_volume(scene_of, first, second):
    scene = scene_of("web", scenario=Scenario(first, ("--route", first)))
    scene.run("apply", "--until", "staged")
    scene.run("plan", "--refresh", "--route", second)
    scene.run("apply")
    assert scene.on_old_volumes() == []
    assert (scene.folder("web") == scene.volumes["web"].folder) == (second == "repoint")
    end_the_run(scene)
