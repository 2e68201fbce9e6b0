"""How claims and workloads form apps, and what is paused around each."""

import random

import pytest

from tests.planning.clusters import mounting

APPLICATION = "argoproj.io/v1alpha1/Application"


def components(mounts, claims):
    groups = [{claim} for claim in claims]
    for mounted in mounts:
        joined = [group for group in groups if group & set(mounted)]
        groups = [group for group in groups if group not in joined] + [set().union(*joined)]
    return sorted(sorted(f"shop/{claim}" for claim in group) for group in groups)


@pytest.mark.parametrize("seed", range(25))
def test_apps_are_the_connected_groups_and_keep_their_names(cluster, seed):
    chance = random.Random(seed)
    # One pool of names, so that claims and workloads of different apps collide.
    names = ["a", "b", "c", "d", "e", "a.b", "b.claim"]
    kinds = ["apps/v1/Deployment", "apps/v1/StatefulSet", "apps/v1/DaemonSet"]
    cluster.install()
    for name in names:
        cluster.volume(name)
    mounts = []
    for kind, name in chance.sample([(k, n) for k in kinds for n in names], chance.randint(0, 6)):
        mounts.append(chance.sample(names, chance.choice([1, 1, 2])))
        cluster.workload(name, *mounts[-1], kind=kind)

    def apps():
        return [(app["name"], app["claims"]) for app in cluster.plan().json["apps"]]

    first = apps()
    assert sorted(claims for _, claims in first) == components(mounts, names)
    assert len(dict(first)) == len(first)

    cluster.workload("0-import", chance.choice(names), kind="batch/v1/Job")
    cluster.volume("other/a")
    chance.shuffle(cluster.objects)
    assert [app for app in apps() if app[0] != "other.a"] == first


def test_consumers_with_no_pod_count_and_spent_ones_do_not(cluster):
    cluster.install()
    cluster.volume("data")
    cluster.workload("idle", "data", spec={"replicas": 0})
    job = {"spec": {"template": {"spec": mounting("data")}}}
    cluster.add("batch/v1beta1/CronJob", "nightly", spec={"jobTemplate": job})
    cluster.add("keda.sh/v1alpha1/ScaledJob", "queue", spec={"jobTargetRef": job["spec"]})
    done = cluster.add(
        "batch/v1/Job",
        "done",
        **job,
        status={"conditions": [{"type": "Complete", "status": "True"}]},
    )
    cluster.pod("done-x", "data", phase="Succeeded", ready=False, owner=done)
    moved_on = cluster.workload("moved-on")
    cluster.workload(
        "moved-on-1", "data", kind="apps/v1/ReplicaSet", spec={"replicas": 0}, owner=moved_on
    )

    plan = cluster.plan()

    app = plan.apps["idle"]
    assert app["workloads"] == [
        "CronJob/shop/nightly",
        "Deployment/shop/idle",
        "ScaledJob/shop/queue",
    ]
    assert app["pauses"] == ["CronJob/shop/nightly", "ScaledJob/shop/queue"]
    assert "Pod/shop/done-x" in plan.said("finished-pods")


def test_spare_ordinals_go_with_their_set_and_lookalikes_do_not(cluster):
    cluster.install()
    for claim in ("data-db-0", "data-db-7", "data-db-old", "data-db-2-0"):
        cluster.volume(claim)
    cluster.stateful_set("db")

    assert cluster.plan().apps["db"]["claims"] == ["shop/data-db-0", "shop/data-db-7"]


def test_managers_are_paused_from_the_outside_in(cluster):
    cluster.install()
    cluster.volume("data-db-0")
    tracked = {"annotations": {"argocd.argoproj.io/tracking-id": "argocd_metrics:x"}}
    in_flux = {"labels": {"kustomize.toolkit.fluxcd.io/name": "all"}}
    cluster.add("kustomize.toolkit.fluxcd.io/v1/Kustomization", "all", "argocd", metadata=in_flux)
    generator = cluster.add(f"{APPLICATION}Set", "set", "argocd", metadata=in_flux)
    cluster.add(APPLICATION, "metrics", "argocd", owner=generator)
    cluster.stateful_set(
        "db", owner=cluster.add("monitoring.coreos.com/v1/Prometheus", "main", metadata=tracked)
    )

    assert cluster.plan().apps["db"]["pauses"] == [
        "Kustomization/argocd/all",
        "ApplicationSet/argocd/set",
        "Application/argocd/metrics",
        "Prometheus/shop/main",
    ]


@pytest.mark.parametrize(
    ("label", "listed", "destination", "paused"),
    [
        ("site", None, "far", True),
        ("site", "web", "far", True),
        ("site", "other", "in-cluster", False),
        ("a-helm-release", None, "in-cluster", False),
        ("", "web", "in-cluster", True),
        ("", "web", "far", False),
    ],
)
def test_without_a_tracking_id_the_application_itself_must_agree(
    cluster, label, listed, destination, paused
):
    cluster.install()
    cluster.volume("data")
    cluster.workload("web", "data", metadata={"labels": {"app.kubernetes.io/instance": label}})
    entry = {"group": "apps", "kind": "Deployment", "namespace": "shop", "name": listed}
    spec, status = {"destination": {"name": destination}}, {"resources": [entry] if listed else []}
    cluster.add(APPLICATION, "site", "argocd", spec=spec, status=status)

    plan = cluster.plan()

    assert plan.apps["web"]["pauses"] == ["Application/argocd/site"] * paused
    assert plan.errors == set()


@pytest.mark.parametrize("minimum", [0, 1])
def test_only_an_hpa_that_scales_from_zero_is_held(cluster, minimum):
    cluster.install()
    cluster.volume("data")
    cluster.workload("web", "data")
    spec = {"minReplicas": minimum, "scaleTargetRef": {"kind": "Deployment", "name": "web"}}
    cluster.add("autoscaling/v2/HorizontalPodAutoscaler", "web", spec=spec)

    assert len(cluster.plan().apps["web"]["pauses"]) == 1 - minimum
