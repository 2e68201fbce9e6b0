"""Moves between two real clusters on the same file servers."""

from contextlib import closing

import pytest

from tests.lab.install import DEFAULT_VERSION, OLDEST_VERSION
from tests.lab.second_cluster import add_second_cluster
from tests.routes.scenarios import NAMESPACE
from tests.safety.judge import CLAIM
from tests.safety.kinds_of_scene import build_scene
from tests.safety.scene import TO_A_CLUSTER, TO_A_CLUSTER_IN_PLACE, TWIN_SCENARIOS, app


def there_and_back(scene):
    scene.run("apply")
    assert not scene.judge.is_on_old_volume("web")
    assert scene.judge.at_rest() == []
    scene.run("rollback", "--all", "--sync-back")
    assert scene.judge.is_on_old_volume("web")
    assert scene.judge.at_rest() == []


@pytest.mark.kubernetes(OLDEST_VERSION)
def test_a_writing_app_goes_from_the_oldest_version_to_the_newest_and_back(lab):
    new = add_second_cluster(lab, DEFAULT_VERSION)
    with closing(build_scene(lab, ["web"], TO_A_CLUSTER, new=new)) as scene:
        there_and_back(scene)


@pytest.mark.exhaustive
def test_deleting_the_old_namespace_erases_nothing_though_the_folder_is_shared(lab):
    new = add_second_cluster(lab)
    with closing(build_scene(lab, ["web"], TO_A_CLUSTER_IN_PLACE, new=new)) as scene:
        there_and_back(scene)
        scene.run("apply", "--only", app("web"))
        scene.run("verify", "--yes")
        scene.run("finalize")
        assert scene.judge.at_the_end() == []

        lab.api.delete("Namespace", NAMESPACE)
        lab.wait("the old claim to go", lambda: not lab.api.get(CLAIM, "web", NAMESPACE), 120)
        old = scene.volumes["web"].pv
        lab.wait(
            "a release",
            lambda: lab.api.get("PersistentVolume", old)["status"]["phase"] == "Released",
        )

        assert scene.judge.at_any_instant() == []
        scene.run("status", "--check")


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["namespace", "namespace-rebind"])
def test_an_app_goes_to_another_namespace(scene_of, name):
    scene = scene_of("web", scenario=TWIN_SCENARIOS[name], shipped_role=True)
    there_and_back(scene)
    scene.run("apply", "--only", app("web"))
    scene.run("finalize", "--delete-source-data")
    assert scene.judge.at_the_end(sources_may_go=True) == []
