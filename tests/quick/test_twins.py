"""Apps that move to a twin in another cluster or namespace."""

import json
import shutil

import pytest

from tests.lab import scenes, writers
from tests.lab.inline import inline_deployment
from tests.lab.servers import FIRST_SERVER, NEW_EXPORT, SECOND_EXPORT, SECOND_SERVER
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


@pytest.mark.parametrize("replicas", [0, 1])
def test_a_run_that_is_called_off_leaves_the_twin_as_it_was_deployed(memory, replicas):
    new = old_app(memory)
    scenes.pending_claim(new, NAMESPACE, "web")
    deploy_twin(new, NAMESPACE, "web", replicas=replicas)
    memory.migrate("plan", *TO_NEW, "--nfs-path", NEW_EXPORT)
    memory.migrate("apply", "--yes")
    assert new.api.get("Deployment", "web", NAMESPACE)["spec"]["replicas"] == 1

    memory.migrate("rollback", "--all", "--sync-back", "--yes")
    memory.migrate("abort", "--yes")

    assert new.api.get("Deployment", "web", NAMESPACE)["spec"]["replicas"] == replicas


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_twin_that_is_scaled_up_by_hand_after_a_rollback_keeps_its_replicas(memory, replicas):
    new = old_app(memory)
    scenes.pending_claim(new, NAMESPACE, "web")
    deploy_twin(new, NAMESPACE, "web", replicas=0)
    memory.migrate("plan", *TO_NEW, "--nfs-path", NEW_EXPORT)
    memory.migrate("apply", "--yes")
    memory.migrate("rollback", "--all", "--sync-back", "--yes")
    new.api.patch("Deployment", "web", {"spec": {"replicas": replicas}}, NAMESPACE)

    memory.migrate("abort", "--yes")

    assert new.api.get("Deployment", "web", NAMESPACE)["spec"]["replicas"] == replicas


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

    checked = scene.run("status", "--check", expect=1)
    assert "runs again" in words(checked)
    assert checked.stderr.endswith("Error: Running twice: shop.web.\n")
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


@pytest.mark.parametrize("scenario", [TO_A_CLUSTER, TO_A_CLUSTER_IN_PLACE], ids=["copy", "repoint"])
def test_no_command_in_the_old_cluster_takes_the_twins_folder(memory, scenario):
    scene = build_scene(memory, ["web", "db"], scenario)
    scene.run("apply", "--only", app("web"))
    scene.run("plan", "--refresh")
    scene.run("apply")
    scene.run("finalize")
    for kind, name in (("Deployment", "web"), (CLAIM, "web"), (PV, scene.volumes["web"].pv)):
        memory.api.delete(kind, name, NAMESPACE)
        memory.settle()
    nfs = scenes.pv_of(scene.new, NAMESPACE, "web")["spec"]["nfs"]
    folder = f"{nfs['server']}:{nfs['path']}"

    for command in (("prune", "--delete", folder), ("restore", folder, "--as", "shop/x")):
        assert "used-by-another-cluster" in memory.migrate(*command, "--yes", expect=3).stderr
    verdict = memory.migrate("doctor", "--server", nfs["server"], expect=3)
    assert "the PVC shop/web in the cluster new" in words(verdict)


def test_a_later_plan_of_the_old_cluster_does_not_delete_the_twins_folder(memory):
    scene = build_scene(memory, ["web"], TO_A_CLUSTER_IN_PLACE)
    scene.run("apply")
    scene.run("finalize")
    scene.new.api.patch("Deployment", "web", {"spec": {"replicas": 0}}, NAMESPACE)

    plan = ("plan", "--out", "second.yaml", "--nfs-path", NEW_EXPORT, "--accept", "folder-shared")
    memory.migrate(*plan)
    memory.migrate("apply", "second.yaml", "--yes")
    memory.migrate("finalize", "second.yaml", "--yes", "--delete-source-data", expect=3)

    assert scene.judge.has_its_source("web")


@pytest.mark.parametrize("name", ["cluster", "namespace-rebind"])
def test_a_rollback_stops_nothing_if_the_old_app_was_deleted(memory, name):
    scene = build_scene(memory, ["web"], TWIN_SCENARIOS[name])
    scene.run("apply")
    memory.api.delete("Deployment", "web", NAMESPACE)
    pods = scene.new.api.list("Pod", scene.namespace)

    refused = scene.run("rollback", "--all", "--sync-back", expect=3)

    assert "Deployment/shop/web was deleted" in words(refused)
    assert scene.new.api.list("Pod", scene.namespace) == pods


def add_cron_job(cluster):
    pod = scenes.idle_pod("web") | {"restartPolicy": "Never"}
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    cluster.api.create(scenes.manifest("batch/v1", "CronJob", "backup", NAMESPACE, spec=spec))


def test_each_workload_needs_a_twin_and_an_old_cron_job_must_stay_suspended(memory):
    new = old_app(memory)
    scenes.ensure_namespace(new, NAMESPACE)
    for cluster in (memory, new):
        add_cron_job(cluster)
    assert "Deployment/shop/web has no twin" in words(memory.migrate("plan", *TO_NEW, expect=3))
    deploy_twin(new, NAMESPACE, "web")
    memory.migrate("plan", *TO_NEW)
    memory.migrate("apply", "--yes")
    memory.migrate("status", "--check")

    memory.api.patch("CronJob", "backup", {"spec": {"suspend": False}}, NAMESPACE)

    assert "runs again" in memory.migrate("status", "--check", expect=1).stdout


def test_a_twin_with_a_pv_on_the_same_folder_must_stay_stopped_after_a_rollback(memory):
    new = old_app(memory)
    old = scenes.pv_of(memory, NAMESPACE, "web")["spec"]
    same = {key: old[key] for key in ("accessModes", "capacity", "nfs", "storageClassName")}
    new.api.create(scenes.manifest("v1", PV, "own", spec=same))
    scenes.pending_claim(new, NAMESPACE, "web")
    deploy_twin(new, NAMESPACE, "web", replicas=0)
    memory.migrate("plan", *TO_NEW)
    memory.migrate("apply", "--yes")
    memory.migrate("rollback", "--all", "--yes")
    memory.migrate("status", "--check")

    new.api.patch("Deployment", "web", {"spec": {"replicas": 1}}, NAMESPACE)

    assert "The twin runs again" in memory.migrate("status", "--check", expect=1).stdout


def test_a_namespace_cannot_be_both_left_and_entered(memory):
    swap = ("--dest-namespace", "shop=media", "--dest-namespace", "media=shop")
    assert "as a source and as a destination" in memory.migrate("plan", *swap, expect=2).stderr


def test_an_inline_volume_that_was_asked_for_is_not_dropped_in_silence(memory):
    deploy_twin(old_app(memory), NAMESPACE, "web")
    inline_deployment(memory, NAMESPACE, "site", path="/srv/nfs/old/site")
    asked = ("--from-server", FIRST_SERVER, "-o", "json")
    assert "cannot-move" in codes(memory.migrate("plan", *TO_NEW, *asked, expect=3))
