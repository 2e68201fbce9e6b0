"""Whose pod it is, what its operator would do, and the rights that stopping it takes."""

import json

import pytest

from migrator.model.objects import Kind
from migrator.workloads.definitions import may_hold_pod_template
from migrator.workloads.rights import PATCHED
from tests.cli.offline import migrate
from tests.planning.clusters import EXPORT, SERVER, mounting, own
from tests.planning.test_owners import NOTHING, scalable

POSTGRES, KAFKA = "postgresql.cnpg.io/v1/Cluster", "kafka.strimzi.io/v1beta2/Kafka"
HOOKED = {"hooks": {"shop/data": NOTHING}}
HEALTHY = "Cluster in healthy state"


@pytest.fixture
def claim(cluster):
    cluster.install()
    return cluster.volume("data")[0]


def rights_of_the_job(cluster, verb, **options):
    cluster.plan(**options)
    printed = migrate("manifests", "--job", cluster.folder / "plan.yaml", "-o", "json")
    return {
        f"{resource}.{group}"
        for role in json.loads(printed.stdout)["items"]
        for rule in role.get("rules", [])
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        if verb in rule["verbs"]
    }


@pytest.mark.parametrize(
    "spec",
    [
        {"template": {"jobTemplate": {"spec": {"template": {"spec": mounting("data")}}}}},
        {"groups": [{"pod": mounting("other")}, {"pod": mounting("data")}], "replicas": {"a": 1}},
        {"workflowSpec": mounting("data")},
    ],
)
def test_a_pod_template_anywhere_in_an_unknown_kind_blocks_its_app(cluster, claim, spec):
    cluster.volume("free")
    cluster.add("example.com/v1/Schedule", "nightly", spec=spec)

    plan = cluster.plan()

    assert plan.routes == {"data": "blocked", "free": "copy"}
    assert "Schedule/shop/nightly It has a pod template" in plan.said("unknown-operator")
    assert cluster.plan(config=HOOKED).errors == set()


def test_one_that_has_ended_blocks_nothing_and_a_failed_phase_is_no_end(cluster, claim):
    run = cluster.add("example.com/v1/Run", "it", spec=mounting("data"), status={"phase": "Failed"})
    assert cluster.plan().errors == {"unknown-operator"}
    run["status"]["finishedAt"] = "2030-01-01T00:00:00Z"
    assert cluster.plan().errors == set()


@pytest.mark.parametrize(
    "volume",
    [
        {"nfs": True},
        {"nfs": {"share": "a"}},
        {"nfs": {"server": SERVER, "path": [EXPORT]}},
        {"csi": "nfs"},
        {"csi": {"driver": "nfs.csi.k8s.io", "volumeAttributes": ["a"]}},
        {"persistentVolumeClaim": {"claimName": {"from": "data"}}},
    ],
)
def test_volumes_of_another_shape_are_not_a_pods(cluster, claim, volume):
    cluster.add("example.com/v1/Backup", "it", spec={"source": {"volumes": [volume, "data"]}})
    assert cluster.plan().errors == set()
    cluster.text("doctor", "--server", SERVER)


def test_owners_are_followed_through_unknown_kinds_to_one_that_scales(cluster, claim):
    top = owner = scalable(cluster, "example.com/v1/Fleet")
    for level in range(12):
        owner = cluster.add(f"example.com/v1/Level{level}", "it", owner=owner)
    cluster.pod("game", "data", owner=owner)
    assert cluster.plan().apps["it"]["workloads"] == ["Fleet/shop/it"]
    own(top, owner)
    assert cluster.plan().errors == {"unknown-operator"}, "a ring of owners ends too"


def test_the_deployment_of_an_operator_is_not_taken_for_the_app(cluster, claim):
    site = cluster.add("example.com/v1/Site", "it", owner=cluster.workload("operator"))
    cluster.workload("web", "data", owner=site)
    assert "belongs to Site/shop/it" in cluster.plan().said("unknown-operator")


def schema(spec):
    root = {"properties": {"spec": spec, "status": {"x-kubernetes-preserve-unknown-fields": True}}}
    return {"spec": {"scope": "Namespaced", "versions": [{"schema": {"openAPIV3Schema": root}}]}}


@pytest.mark.parametrize(
    ("field", "may"),
    [
        ({"type": "string"}, False),
        ({"properties": {"volumes": {"items": {"type": "string"}}}}, False),
        ({"additionalProperties": True}, False),
        ({"x-kubernetes-preserve-unknown-fields": True}, True),
        ({"items": {"properties": {"volumes": {"items": {"properties": {"nfs": {}}}}}}}, True),
    ],
)
def test_only_kinds_with_room_for_a_template_are_listed(field, may):
    assert may_hold_pod_template(schema({"properties": {"it": field}})) == may


@pytest.mark.parametrize(
    ("notes", "status", "errors"),
    [
        ({}, {"phase": HEALTHY, "readyInstances": 2}, set()),
        ({}, {"phase": HEALTHY, "readyInstances": 1}, {"database-unhealthy"}),
        ({}, {"phase": "Failing over", "readyInstances": 2}, {"database-unhealthy"}),
        ({"cnpg.io/reconciliationLoop": "disabled"}, {}, {"operator-paused"}),
        (
            {"cnpg.io/hibernation": "on"},
            {
                "phase": HEALTHY,
                "conditions": [{"type": "cnpg.io/hibernation", "reason": "Hibernated"}],
            },
            set(),
        ),
    ],
)
def test_a_database_must_be_able_to_hibernate_and_to_wake(cluster, claim, notes, status, errors):
    fields = {"metadata": {"annotations": notes}, "spec": {"instances": 2}, "status": status}
    own(claim, cluster.add(POSTGRES, "pg", **fields))

    plan = cluster.plan()

    assert (plan.errors, plan.apps["pg"]["workloads"]) == (errors, ["Cluster/shop/pg"])


def test_a_kafka_with_no_pod_is_paused_and_one_that_is_paused_already_blocks(cluster, claim):
    claim["metadata"]["labels"] = {"strimzi.io/kind": "Kafka", "strimzi.io/cluster": "bus"}
    kafka = cluster.add(KAFKA, "bus", spec={})
    assert cluster.plan().apps["bus"]["pauses"] == ["Kafka/shop/bus"]
    assert "strimzipodsets.core.strimzi.io" in rights_of_the_job(cluster, "patch")
    kafka["metadata"]["annotations"] = {"strimzi.io/pause-reconciliation": "true"}
    assert "strimzi.io/pause-reconciliation-`" in cluster.plan().said("operator-paused")


@pytest.mark.parametrize(
    ("tag", "job_notes", "spec", "deletes"),
    [
        ("2.14.0", None, {}, True),
        ("2.14.1", None, {}, False),
        ("2.12.1", None, {"rollout": {"strategy": "gradual"}}, False),
        ("2.12.1", None, {"rolloutStrategy": "gradual"}, False),
        ("stable", {}, {}, True),
        ("stable", {"scaledjob.keda.sh/generation": "1"}, {}, False),
    ],
)
def test_a_keda_that_deletes_jobs_after_a_pause(cluster, claim, tag, job_notes, spec, deletes):
    keda = cluster.workload("keda-operator", namespace="keda")["spec"]["template"]["spec"]
    keda["containers"] = [{"image": f"ghcr.io/kedacore/keda:{tag}"}]
    spec = spec | {"jobTargetRef": {"template": {"spec": mounting("data")}}}
    scaled = cluster.add("keda.sh/v1alpha1/ScaledJob", "queue", spec=spec)
    if job_notes is not None:
        notes = {"annotations": job_notes}
        cluster.workload("queue-1", "data", kind="batch/v1/Job", owner=scaled, metadata=notes)

    assert cluster.plan().errors == ({"keda-deletes-jobs"} if deletes else set())
    accepted = {"accept": ["keda-deletes-jobs"]}
    assert "jobs.batch" in rights_of_the_job(cluster, "patch", config=accepted)


@pytest.mark.parametrize(
    ("kind", "spec", "others", "blocks"),
    [
        ("Deployment", {"minAvailable": 1}, 0, True),
        ("Deployment", {"minAvailable": 1}, 1, False),
        ("Deployment", {"minAvailable": "50%"}, 0, False),
        ("Deployment", {"maxUnavailable": 1}, 0, False),
        ("Deployment", {"maxUnavailable": 1, "protectTotalReplicas": 2}, 0, True),
        ("Deployment", {"minAvailable": 1, "protectOperations": ["EVICT"]}, 0, False),
        ("DaemonSet", {"maxUnavailable": 1}, 0, True),
    ],
)
def test_a_kruise_budget_is_judged_as_the_stop_leaves_it(
    cluster, claim, kind, spec, others, blocks
):
    workload = cluster.workload("web", "data", kind=f"apps/v1/{kind}")
    for name in "ab":
        notes = {"annotations": {"pub.kruise.io/related-pub": "it"}}
        cluster.pod(name, "data", owner=workload, metadata=notes)
    status = dict.fromkeys(("totalReplicas", "currentAvailable"), 2 + others)
    cluster.add("policy.kruise.io/v1beta1/PodUnavailableBudget", "it", spec=spec, status=status)

    assert cluster.plan().errors == ({"pod-guarded"} if blocks else set())


def test_an_injected_fs_group_shows_in_its_pods_or_in_those_of_its_account(cluster):
    cluster.install()
    for name in ("running", "resting", "trusted"):
        cluster.volume(name)
    running = cluster.workload("running", "running")
    restricted = {"annotations": {"openshift.io/scc": "restricted-v2"}}
    pod = cluster.pod("running-1", "running", owner=running, metadata=restricted)
    pod["spec"] |= {"securityContext": {"fsGroup": 1000680000}, "serviceAccountName": "default"}
    cluster.workload("resting", "resting")
    cluster.workload("trusted", "trusted")["spec"]["template"]["spec"]["serviceAccountName"] = "own"

    plan = cluster.plan("--to", "csi")

    assert plan.routes == {"running": "blocked", "resting": "blocked", "trusted": "copy"}
    assert "fsGroup 1000680000" in plan.said("csi-fs-group")


def test_the_job_may_patch_an_operator_in_its_own_group(cluster, claim):
    logstash = cluster.add("logstash.k8s.elastic.co/v1alpha1/Logstash", "it", spec={})
    cluster.workload("it", "data", kind="apps/v1/StatefulSet", owner=logstash)
    of_elastic = {name for name in rights_of_the_job(cluster, "patch") if "elastic" in name}
    assert of_elastic == {"logstashes.logstash.k8s.elastic.co"}


def test_the_job_may_read_and_patch_what_only_this_cluster_defines(cluster, claim):
    top = scalable(cluster, "example.com/v1/Octopus")
    cluster.objects[-2]["spec"]["names"]["plural"] = "octopodes"
    cluster.stateful_set("db", spec={"template": {"spec": mounting("data")}}, owner=top)
    accepted = {"accept": ["scaling-may-delete-claims"]}

    assert "octopodes.example.com" in rights_of_the_job(cluster, "list", config=accepted)
    assert "octopodes.example.com" in rights_of_the_job(cluster, "patch", config=accepted)
    hooked = rights_of_the_job(cluster, "patch", config=HOOKED)
    assert ("statefulsets.apps" in hooked, "octopodes.example.com" in hooked) == (True, False)


def test_the_shipped_role_names_each_kind_that_is_patched_as_its_own_crd_does():
    _, role, *_ = json.loads(migrate("manifests", "--rbac", "-o", "json").stdout)["items"]
    patched = {
        f"{resource}.{group}"
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        if "patch" in rule["verbs"]
    }
    assert Kind("monitoring.coreos.com", "Prometheus") in PATCHED
    assert patched >= {
        "prometheuses.monitoring.coreos.com",
        "elasticsearches.elasticsearch.k8s.elastic.co",
        "logstashes.logstash.k8s.elastic.co",
        "strimzipodsets.core.strimzi.io",
        "horizontalpodautoscalers.autoscaling",
    }
