"""Apps that move to a twin in another cluster or namespace."""

import json
import shutil

import pytest

from tests.lab import scenes, writers
from tests.lab.servers import NEW_EXPORT, SECOND_EXPORT, SECOND_SERVER
from tests.routes.scenarios import FILES, NAMESPACE
from tests.safety.effects import Point
from tests.safety.judge import CLAIM, PV
from tests.safety.kinds_of_scene import build_scene
from tests.safety.launcher import KILLED
from tests.safety.scene import TO_A_CLUSTER, TO_A_CLUSTER_IN_PLACE, TWIN_SCENARIOS, app
from tests.safety.sweep import changes_the_world
from tests.safety.twin_scene import TWINS_ACKS, deploy_twin

TO_NEW = ("--dest-context", "new")
COMMITTED = {app("web"): [Point("after", "swap", "DELETE persistentvolumeclaims")]}


def words(result):
    return " ".join(result.output.split())


def codes(result):
    return [finding["code"] for finding in result.json["findings"]]


def old_app(lab):
    """Returns an empty second cluster."""
    scenes.legacy_install(lab)
    scenes.legacy_volume(lab, NAMESPACE, "web", files=FILES)
    writers.writing_deployment(lab, NAMESPACE, "web", "web")
    return lab.add_second_cluster()


def assert_twin_has_all(new, *claims):
    for claim in claims:
        assert writers.lost_writes(new, NAMESPACE, claim) == []


@pytest.mark.parametrize("is_prompt", [True, False], ids=["prompt", "slow"])
@pytest.mark.parametrize("name", TWIN_SCENARIOS)
def test_there_and_back_and_there_again(memory, name, is_prompt):
    scene = build_scene(memory, ["web"], TWIN_SCENARIOS[name], shipped_role=True)
    memory.is_prompt = scene.new.is_prompt = is_prompt
    again = ("apply", "--only", app("web"))

    for command in (["apply"], ["rollback", "--all", "--sync-back"], again):
        scene.run(*command)
        assert scene.judge.is_on_old_volume("web") == (command[0] == "rollback")
        assert scene.judge.at_rest() == []
    scene.run("finalize")

    assert scene.judge.at_the_end() == []
    assert memory.api.list("ConfigMap", "nfs-migrator") == [] or scene.new is memory


def test_the_question_tells_of_data_that_the_twin_holds(memory):
    scene = build_scene(memory, ["web"], TO_A_CLUSTER)
    blank = scenes.pv_of(scene.new, NAMESPACE, "web")["metadata"]["name"]

    refused = memory.migrate("apply", expect=2)

    assert f"shop/web holds data of its own. That stays on the PV {blank}" in words(refused)


@pytest.mark.parametrize(
    "where",
    [(), ("--route", "repoint"), ("--nfs-server", SECOND_SERVER, "--nfs-path", SECOND_EXPORT)],
    ids=["copy", "repoint", "another server"],
)
@pytest.mark.parametrize("claim", ["missing", "pending"])
def test_the_class_and_the_provisioner_are_made_where_they_lack(memory, claim, where):
    new = old_app(memory)
    deploy_twin(new, NAMESPACE, "web")
    if claim == "pending":
        scenes.pending_claim(new, NAMESPACE, "web")
    before = memory.api.list("StorageClass"), memory.api.list("Deployment", "default")

    memory.migrate("plan", *TO_NEW, *where)
    memory.migrate("apply", "--yes")
    memory.migrate("finalize", "--yes")

    writers.wait_writing(new, TWINS_ACKS, "web")
    assert_twin_has_all(new, "web")
    assert (memory.api.list("StorageClass"), memory.api.list("Deployment", "default")) == before
    scenes.pending_claim(new, NAMESPACE, "later")
    scenes.wait_bound(new, NAMESPACE, "later")


@pytest.mark.parametrize("replicas", [0, 2])
def test_a_set_starts_on_all_its_claims(memory, replicas):
    scenes.legacy_install(memory)
    claims = [volume.claim for volume in writers.writing_statefulset(memory, NAMESPACE, "db")]
    new, old = memory.add_second_cluster(), memory.api.get("StatefulSet", "db", NAMESPACE)
    scenes.ensure_namespace(new, NAMESPACE)
    spec = old["spec"] | {"replicas": replicas}
    new.api.create(scenes.manifest("apps/v1", "StatefulSet", "db", NAMESPACE, spec=spec))

    plan = memory.migrate("plan", *TO_NEW, "--nfs-path", NEW_EXPORT, "-o", "json")
    assert ("twin-at-zero" in codes(plan)) == (replicas == 0)
    memory.migrate("apply", "--yes")

    assert new.api.get("StatefulSet", "db", NAMESPACE)["status"]["readyReplicas"] == 2
    assert memory.api.list("Pod", NAMESPACE) == []
    writers.wait_writing(new, NAMESPACE, *claims)
    assert_twin_has_all(new, *claims)


def test_an_app_with_no_twin_is_blocked_unless_it_is_deployed_afterwards(memory):
    new = old_app(memory)
    assert "no-twin" in codes(memory.migrate("plan", *TO_NEW, "-o", "json", expect=3))

    memory.migrate("plan", *TO_NEW, "--accept", "no-twin")
    memory.migrate("apply", "--yes")
    deploy_twin(new, NAMESPACE, "web")

    writers.wait_writing(new, TWINS_ACKS, "web")
    assert_twin_has_all(new, "web")
    memory.migrate("status", "--check")


def test_rolling_does_not_cross_clusters(memory):
    old_app(memory)
    assert "--rolling" in memory.migrate("plan", *TO_NEW, "--rolling", expect=2).stderr


@pytest.mark.parametrize("lost", ["old", "new"])
@pytest.mark.parametrize(
    "scenario",
    [pytest.param(TO_A_CLUSTER, marks=pytest.mark.exhaustive), TO_A_CLUSTER_IN_PLACE],
    ids=["copy", "repoint"],
)
def test_an_api_server_goes_away_at_each_write(memory, scenario, lost):
    scene = build_scene(memory, ["web"], scenario)
    cluster, points = memory if lost == "old" else scene.new, []
    scene.run("apply", "--until", "staged")
    staged = memory.save()
    scene.run("apply", on_point=points.append)

    for fatal in filter(changes_the_world, points):

        def cut_off(point, fatal=fatal):
            cluster.is_reachable &= point != fatal

        memory.restore(staged)
        assert "Traceback" not in scene.start("apply", on_point=cut_off).output
        memory.settle()
        assert scene.judge.at_any_instant() == [], fatal
        cluster.is_reachable = True
        memory.pass_time(60)
        scene.run("apply", "--resume")
        assert (scene.states(), scene.judge.at_rest()) == ({"web": "migrated"}, []), fatal


def test_the_old_app_that_runs_again_fails_the_checks(memory):
    scene = build_scene(memory, ["web"], TO_A_CLUSTER_IN_PLACE)
    scene.run("apply")
    scene.run("status", "--check")

    scene.scale("web", 1)
    memory.settle()

    assert "runs again" in words(scene.run("status", "--check", expect=1))
    assert "runs again" in words(scene.run("verify", "--yes", expect=1))


def test_another_machine_resumes_and_the_old_cluster_is_not_needed_afterwards(memory):
    scene = build_scene(memory, ["web"], TO_A_CLUSTER)
    scene.run("apply", kills=COMMITTED, expect=KILLED)
    assert [len(one.api.list("Lease", "nfs-migrator")) for one in memory.clusters] == [1, 1]
    shutil.rmtree(memory.workdir / "plans")
    memory.pass_time(60)

    memory.migrate("pull", "--context", "new")
    scene.run("apply", "--resume")
    assert scene.judge.at_rest() == []

    memory.is_reachable = False
    assert scene.states() == {"web": "migrated"}
    assert "apply" in scene.run("history").stdout
    scene.run("finalize")
    assert scene.states() == {"web": "finalized"}


@pytest.mark.parametrize("name", TWIN_SCENARIOS)
@pytest.mark.parametrize("is_finalized", [False, True])
def test_deleting_the_old_app_erases_nothing(memory, name, is_finalized):
    scene = build_scene(memory, ["web"], TWIN_SCENARIOS[name])
    scene.run("apply")
    if is_finalized:
        scene.run("finalize")

    for kind in ("Deployment", CLAIM):
        if memory.api.get(kind, "web", NAMESPACE):
            memory.api.delete(kind, "web", NAMESPACE)
    memory.settle()

    assert memory.api.get(CLAIM, "web", NAMESPACE) is None
    assert memory.api.get(PV, scene.volumes["web"].pv)
    assert scene.judge.at_any_instant() == []
    scene.run("status", "--check")


def test_a_hook_is_told_both_contexts_and_the_runbook_has_a_line_for_traffic(memory):
    scene = build_scene(memory, ["web"], TO_A_CLUSTER)
    tell = "echo $NFS_MIGRATOR_OLD_CONTEXT $NFS_MIGRATOR_NEW_CONTEXT $NFS_MIGRATOR_SIDE >>told"
    (memory.workdir / "hooks.yaml").write_text(json.dumps({"hooks": {app("web"): {"check": tell}}}))
    scene.run("plan", "--refresh", "--config", "hooks.yaml")

    assert "Traffic goes to each twin" in scene.run("runbook").stdout
    scene.run("apply")

    assert (memory.workdir / "told").read_text().splitlines()[-1] == "memory new new"
