"""Each built-in kind is stopped, and put back exactly, under the shipped roles."""

import pytest

from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins
from tests.lab.scenes import manifest
from tests.workloads import scenery
from tests.workloads.scenery import NS, create, replicated, stateful, template

PVC = "PersistentVolumeClaim"
YEARLY = "0 0 1 1 *"
# Keeps the old claim Terminating for a while, during which its name cannot be used again.
SLOW_TO_GO = {
    "stop": f"""
        set_finalizers() {{
          kubectl -n {NS} patch pvc idle --type merge -p '{{"metadata":{{"finalizers":'$1'}}}}'
        }}
        set_finalizers '["example.com/slow"]'
        (
          kubectl -n {NS} wait pvc idle --for jsonpath={{.metadata.deletionTimestamp}} --timeout=5m
          sleep 2
          set_finalizers null
        ) >/dev/null 2>&1 &
    """,
    "start": "true",
}
DELETING = {"whenScaled": "Delete", "whenDeleted": "Delete"}


def cron_job_with_a_running_job(lab, version):
    scenery.volumes(lab, "cron")
    job = {"template": template("cron", restartPolicy="Never")}
    cron = create(
        lab, f"{version}/CronJob", "cron", {"schedule": YEARLY, "jobTemplate": {"spec": job}}
    )
    return [
        cron,
        create(lab, "batch/v1/Job", "cron-1", job, ownerReferences=scenery.owned_by(cron)),
    ]


def one_of_each_kind(lab):
    scenery.volumes(lab, "web", "rs", "rc", "ds", "job", "bare")
    scenery.volumes(lab, "done", "idle", "data-db-2", "scratch", files={"kept": "yes"})
    scenery.volumes(lab, "data-db-0", "data-db-1", "data-part-0", "data-part-1")
    finishing = template("done", restartPolicy="Never")
    finishing["spec"]["containers"][0]["command"] = ["true"]
    never_ready = template("never", ["idle"], nodeSelector={"no": "node"})
    daemon = replicated("ds")
    del daemon["replicas"]
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    autoscaled = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3}
    retention = {"persistentVolumeClaimRetentionPolicy": DELETING}
    return [
        create(lab, "apps/v1/Deployment", "web", replicated("web", replicas=2)),
        create(lab, "autoscaling/v1/HorizontalPodAutoscaler", "web", autoscaled),
        create(lab, "apps/v1/Deployment", "idle", replicated("idle", replicas=0)),
        create(lab, "apps/v1/Deployment", "never", replicated("never", template=never_ready)),
        create(lab, "apps/v1/StatefulSet", "db", stateful("db", replicas=2, **retention)),
        create(lab, "apps/v1/StatefulSet", "part", stateful("part", replicas=2)),
        create(lab, "apps/v1/StatefulSet", "waiting", stateful("waiting")),
        create(lab, "apps/v1/ReplicaSet", "rs", replicated("rs")),
        create(lab, "v1/ReplicationController", "rc", replicated("rc", selector={"app": "rc"})),
        create(lab, "apps/v1/DaemonSet", "ds", daemon),
        create(lab, "batch/v1/Job", "job", {"template": template("job", restartPolicy="Never")}),
        create(lab, "batch/v1/Job", "done", {"template": finishing}),
        create(lab, "v1/Pod", "bare", template("bare")["spec"], labels={"team": "a"}),
        *cron_job_with_a_running_job(lab, "batch/v1"),
    ]


def first_write_of_last_pod(lab, claim):
    writes = writers.acknowledged_writes(lab, NS, claim)
    return max(write.time for write in writes if write.line.endswith(" 1"))


@pytest.mark.exhaustive
def test_every_kind_is_stopped_and_put_back_as_it_was(lab):
    scenes.legacy_install(lab, running=False)
    objects = one_of_each_kind(lab)
    keeper = lab.api.create(manifest("v1", "ConfigMap", "keeper", NS))
    owners = {"metadata": {"ownerReferences": scenery.owned_by(keeper)}}
    lab.api.patch(PVC, "idle", owners, NS)
    planner, operator = shipped_logins(lab)
    moving = [
        "web",
        "rs",
        "rc",
        "ds",
        "job",
        "cron",
        "bare",
        "data-db-0",
        "data-db-1",
        "data-part-0",
    ]
    writers.wait_writing(lab, NS, *moving, "data-part-1")
    lab.wait("the Job to end", lambda: lab.api.get("Job", "done", NS)["status"].get("conditions"))
    for name in ("db", "part"):
        scenes.wait_ready(lab, "StatefulSet", NS, name)

    def claim_owners():
        claims = ("idle", "data-db-0", "data-db-1")
        return [lab.api.get(PVC, name, NS)["metadata"]["ownerReferences"] for name in claims]

    before, owners_before = scenery.as_declared(lab, objects), claim_owners()
    config = {
        "accept": "bare-pod",
        "claim-routes": {"shop/data-part-1": "skip", "shop/scratch": "empty"},
        "hooks": {"shop/idle": SLOW_TO_GO},
        "order": ["shop.db", "shop.web"],
    }
    plan = lab.migrate(
        "plan", "--config", scenery.write_config(lab, config), "-o", "json", env=planner
    ).json
    notes = {(finding["code"], finding["app"]) for finding in plan["findings"]}
    assert {("finished-pods", "shop.done"), ("job-interrupted", "shop.job")} <= notes

    applied = lab.migrate(
        "apply", "--yes", "--parallel", "8", "-o", "json", env=operator, timeout=360
    )

    apps = ["bare", "cron", "db", "done", "ds", "idle", "job", "part", "rc", "rs", "scratch", "web"]
    assert scenery.states(applied) == dict.fromkeys(apps, "migrated")
    assert scenery.as_declared(lab, objects) == before
    assert claim_owners() == owners_before
    scenery.assert_writing_with_nothing_lost(lab, [*moving, "data-part-1", "data-waiting-0"])
    assert all(scenery.has_moved(lab, claim) for claim in (*moving, "data-waiting-0"))
    assert not scenery.has_moved(lab, "data-part-1")
    for claim in ("done", "idle", "data-db-2"):
        assert scenery.has_moved(lab, claim)
        assert (scenes.folder_of(lab, NS, claim) / "kept").read_text() == "yes"
    assert list(scenes.folder_of(lab, NS, "scratch").iterdir()) == []
    assert first_write_of_last_pod(lab, "data-db-1") < first_write_of_last_pod(lab, "web")
    assert lab.api.list("Pod", NS, labels="app=done") == []
    for name in ("job", "cron-1"):
        assert not {"failed", "succeeded"} & set(lab.api.get("Job", name, NS)["status"])


@pytest.mark.kubernetes("1.20.3")
@pytest.mark.exhaustive
def test_a_beta_cron_job_and_its_running_job(lab):
    scenes.legacy_install(lab, running=False)
    objects = cron_job_with_a_running_job(lab, "batch/v1beta1")
    planner, operator = shipped_logins(lab)
    writers.wait_writing(lab, NS, "cron")
    before = scenery.as_declared(lab, objects)

    lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT, env=planner)
    lab.migrate("apply", "--yes", env=operator, timeout=360)

    assert scenery.has_moved(lab, "cron")
    assert scenery.as_declared(lab, objects) == before
    scenery.assert_writing_with_nothing_lost(lab, ["cron"])
