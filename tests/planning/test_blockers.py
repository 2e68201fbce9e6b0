"""What is not understood blocks its own app, with a code and a fix, and no other."""

import pytest

from tests.planning.clusters import own

HOOKS = {"hooks": {"shop/data-db-0": {"stop": "a", "start": "b"}}}
CLAIM = "data-db-0"
DELETING = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
GOING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
SCENES = []


def blocks(code, says, way_through=None):
    """`way_through` is `accept`, `hooks` or None."""

    def register(scene):
        SCENES.append(pytest.param(scene, code, says, way_through, id=scene.__name__))

    return register


def nebula(cluster):
    return cluster.add("apps.nebula-graph.io/v1alpha1/NebulaCluster", "graph")


def scalable(cluster, path):
    version = {"name": "v1", "subresources": {"scale": {"specReplicasPath": path}}}
    spec = {"group": "example.com", "names": {"kind": "Cache"}, "versions": [version]}
    cluster.add("apiextensions.k8s.io/v1/CustomResourceDefinition", "caches", None, spec=spec)
    # Its own keys may have any shape.
    odd = {"template": {"spec": {"volumes": {"a": 1}}}, "volumeClaimTemplates": {"a": 1}}
    return cluster.add("example.com/v1/Cache", "cache", spec=odd)


@blocks("bare-pod", "--accept bare-pod", "accept")
def bare_pod(cluster, _claim, _pv):
    cluster.pod("debug", CLAIM)


@blocks("unknown-operator", "NebulaCluster/shop/graph", "hooks")
def set_of_an_operator(cluster, _claim, _pv):
    cluster.stateful_set("db", kind="apps.kruise.io/v1beta1/StatefulSet", owner=nebula(cluster))


@blocks("unknown-operator", "remove its pods", "hooks")
def pod_of_an_operator(cluster, _claim, _pv):
    cluster.pod("db", CLAIM, owner=nebula(cluster))["metadata"]["ownerReferences"][0].pop(
        "controller"
    )


@blocks("unknown-operator", "NebulaCluster/shop/graph", "hooks")
def claim_of_an_operator(cluster, claim, _pv):
    own(claim, nebula(cluster))


@blocks("unknown-operator", "Prometheus/shop/main", "hooks")
def manager_of_an_operator(cluster, _claim, _pv):
    manager = cluster.add("monitoring.coreos.com/v1/Prometheus", "main", owner=nebula(cluster))
    cluster.stateful_set("db", owner=manager)


@blocks("unknown-operator", "Cache/shop/cache", "hooks")
def scale_that_means_shards(cluster, _claim, _pv):
    cluster.stateful_set("db", owner=scalable(cluster, ".spec.shards"))


@blocks("unknown-operator", "static pod", "hooks")
def static_pod(cluster, _claim, _pv):
    cluster.pod("db", CLAIM, owner=cluster.add("v1/Node", "other", None))


@blocks("unknown-operator", "not in this cluster or dump", "hooks")
def owner_missing_from_the_dump(cluster, _claim, _pv):
    cluster.pod("db", CLAIM, owner=cluster.add("batch/v1/Job", "import", "elsewhere"))


@blocks("manager-unreachable", "argocd app set site --sync-policy none", "hooks")
def argo_on_another_cluster(cluster, _claim, _pv):
    cluster.stateful_set(
        "db", metadata={"annotations": {"argocd.argoproj.io/tracking-id": "site:x"}}
    )


@blocks("manager-unreachable", "flux suspend helmrelease site -n flux", "accept")
def flux_on_another_cluster(_cluster, claim, _pv):
    group = "helm.toolkit.fluxcd.io"
    claim["metadata"]["labels"] = {f"{group}/name": "site", f"{group}/namespace": "flux"}


@blocks("cloneset-claim", "adopt")
def claim_of_a_clone_set(cluster, claim, _pv):
    own(claim, cluster.add("apps.kruise.io/v1alpha1/CloneSet", "web"))


@blocks("cloneset-claim", "CloneSet/shop/web")
def clone_set_with_other_claims(cluster, _claim, _pv):
    spec = {"volumeClaimTemplates": [{"metadata": {"name": "ssd"}}]}
    cluster.workload("web", CLAIM, kind="apps.kruise.io/v1alpha1/CloneSet", spec=spec)


@blocks("scaling-deletes-claims", "KEDA")
def keda_over_a_deleting_set(cluster, _claim, _pv):
    cluster.stateful_set("db", spec=DELETING)
    target = {"kind": "StatefulSet", "name": "db"}
    cluster.add("keda.sh/v1alpha1/ScaledObject", "db", spec={"scaleTargetRef": target})


@blocks("scaling-deletes-claims", "its operator")
def operator_over_a_deleting_set(cluster, _claim, _pv):
    cluster.stateful_set("db", spec=DELETING, owner=scalable(cluster, ".spec.replicas"))


@blocks("job-repeats", "kubectl wait", "accept")
def job_that_is_part_done(cluster, _claim, _pv):
    job = cluster.workload("import", CLAIM, kind="batch/v1/Job", spec={"completions": 3})
    cluster.pod("import-a", CLAIM, owner=job, phase="Succeeded", ready=False)
    cluster.pod("import-b", CLAIM, owner=job)


def rolling(cluster, kind, **status):
    workload = cluster.workload("db", CLAIM, kind=kind, status={"observedGeneration": 2} | status)
    cluster.pod("db-0", CLAIM, owner=workload)


@blocks("rollout-unfinished", "kubectl rollout", "accept")
def deployment_whose_new_pods_never_came(cluster, _claim, _pv):
    rolling(cluster, "apps/v1/Deployment", replicas=1)


@blocks("rollout-unfinished", "kubectl rollout", "accept")
def set_with_a_canary(cluster, _claim, _pv):
    revisions = {"currentRevision": "a", "updateRevision": "b"}
    rolling(cluster, "apps/v1/StatefulSet", replicas=2, updatedReplicas=1, **revisions)


@blocks("rollout-unfinished", "kubectl rollout", "accept")
def daemon_set_that_updates_on_delete(cluster, _claim, _pv):
    rolling(cluster, "apps/v1/DaemonSet", currentNumberScheduled=1)


@blocks("ordered-restart", "Pod/shop/db-9 is not Ready", "accept")
def ordered_set_with_a_sick_pod(cluster, _claim, _pv):
    db = cluster.stateful_set("db")
    cluster.pod("db-10", "data-db-10", owner=db)
    cluster.pod("db-9", "data-db-9", owner=db, ready=False)


@blocks("node-not-ready", "kubectl delete node node")
def pod_on_a_dead_node(cluster, _claim, _pv):
    cluster.add(
        "v1/Node", "node", None, status={"conditions": [{"type": "Ready", "status": "Unknown"}]}
    )
    cluster.pod("db-0", CLAIM, owner=cluster.stateful_set("db"))


@blocks("claim-terminating", "Retain")
def claim_being_deleted(_cluster, claim, _pv):
    claim["metadata"] |= GOING


@blocks("volume-terminating", "adopt")
def pv_being_deleted(_cluster, _claim, pv):
    pv["metadata"] |= GOING


@blocks("claim-finalizer", "example.com/backup")
def claim_with_a_finalizer(_cluster, claim, _pv):
    claim["metadata"]["finalizers"] = ["kubernetes.io/pvc-protection", "example.com/backup"]


@blocks("other-plan", "migrate pull --id abc123")
def stopped_by_another_plan(cluster, _claim, _pv):
    cluster.stateful_set("db", metadata={"labels": {"nfs-migrator/plan": "abc123"}})


@pytest.mark.parametrize(("scene", "code", "says", "way_through"), SCENES)
def test_only_its_own_app_is_blocked(cluster, scene, code, says, way_through):
    cluster.install()
    cluster.volume("uploads")
    cluster.workload("site", "uploads")
    scene(cluster, *cluster.volume(CLAIM))

    plan = cluster.plan()

    assert plan.errors == {code}
    assert plan.routes == {CLAIM: "blocked", "uploads": "copy"}
    assert says in plan.said(code)
    assert cluster.plan("--route", "adopt").errors == set()
    if way_through == "accept":
        assert cluster.plan("--accept", code).errors == set()
    else:
        assert cluster.plan(config=HOOKS).errors == (set() if way_through else {code})


@pytest.mark.parametrize("path", [".spec.replicas", ".spec.size", ".spec.server.instances"])
def test_a_custom_resource_that_scales_replicas_is_the_workload(cluster, path):
    cluster.install()
    cluster.volume(CLAIM)
    cluster.stateful_set("db", owner=scalable(cluster, path))

    plan = cluster.plan("--accept", "scaling-may-delete-claims")

    assert (plan.errors, plan.apps["cache"]["workloads"]) == (set(), ["Cache/shop/cache"])


@pytest.mark.parametrize(("version", "errors"), [("v1.25.9", {"job-repeats"}), ("v1.26.0", set())])
def test_a_newer_job_controller_remembers_completions(cluster, version, errors):
    cluster.install()
    cluster.volume(CLAIM)
    job = cluster.workload("import", CLAIM, kind="batch/v1/Job")
    cluster.pod("import-a", CLAIM, owner=job, phase="Succeeded", ready=False)
    cluster.add("v1/Node", "node", None, status={"nodeInfo": {"kubeletVersion": version}})

    assert cluster.plan().errors == errors


def test_a_pod_that_is_leaving_with_its_owner_blocks_nothing(cluster):
    cluster.install()
    cluster.volume(CLAIM)
    cluster.pod("db", CLAIM, owner=cluster.add("batch/v1/Job", "gone", "elsewhere"), metadata=GOING)

    assert cluster.plan().routes == {CLAIM: "copy"}


def test_a_manifest_that_pins_the_old_pv_is_pointed_out(cluster):
    cluster.install()
    notes = cluster.volume(CLAIM)[0]["metadata"]["annotations"]
    notes["kubectl.kubernetes.io/last-applied-configuration"] = '{"spec":{"volumeName":"pvc-1"}}'

    assert "manifests --git" in cluster.plan().said("volume-pinned")
