"""Which apps roll, and what is said of disruption budgets."""

import pytest

from tests.cli.offline import migrate
from tests.planning.clusters import mounting

LABELLED = {"metadata": {"labels": {"app": "db"}}, "spec": {}}


def database(cluster, replicas=3, budget=None, version="policy/v1", template=LABELLED, **more):
    cluster.install()
    for ordinal in range(replicas):
        cluster.volume(f"data-db-{ordinal}")
    if budget:
        spec = {"selector": {"matchLabels": {"app": "db"}}} | budget
        cluster.add(f"{version}/PodDisruptionBudget", "db", spec=spec)
    return cluster.stateful_set("db", spec={"replicas": replicas, "template": template}, **more)


def test_it_rolls_only_when_asked_and_from_the_highest_ordinal_down(cluster):
    database(cluster, 11, {"maxUnavailable": "1%"})

    whole = cluster.plan()
    assert not whole.apps["db"].get("pods")
    assert "leaves 0 of its 11 pods" in whole.said("budget-broken")
    assert "--refresh --rolling" in whole.said("budget-broken")

    for asked in ({"rolling": True}, {"rolling": "shop.db"}, {"rolling": ["shop/data-db-1"]}):
        rolled = cluster.plan(config=asked)
        assert list(rolled.apps["db"]["pods"]) == [f"db-{ordinal}" for ordinal in range(10, -1, -1)]
        assert rolled.findings("budget-broken") == []
    assert "in this order: db-10, db-9" in migrate("runbook", cluster.folder / "plan.yaml").stdout
    assert "`rolling` names shop.bd" in cluster.refusal(config={"rolling": ["shop.bd"]})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"replicas": 1}, "has 1 replica"),
        ({"budget": {"minAvailable": 3}}, "(minAvailable: 3) never allows a disruption"),
        ({"budget": {"minAvailable": "67%"}}, "never allows a disruption"),
        ({"budget": {"maxUnavailable": 0}}, "never allows a disruption"),
        ({"template": {"spec": mounting("shared")}}, "share the PVC shop/shared"),
        ({"metadata": {"finalizers": ["example.com/backup"]}}, "finalizer example.com/backup"),
    ],
)
def test_a_set_that_cannot_roll_is_stopped_whole_and_the_plan_says_why(cluster, settings, cause):
    cluster.volume("shared")
    database(cluster, **settings)

    plan = cluster.plan("--rolling")

    assert not plan.apps["db"].get("pods")
    assert cause in plan.said("not-rolled")


def test_a_budget_over_a_deployment_is_named_with_why_rolling_cannot_help(cluster):
    cluster.install()
    cluster.volume("uploads")
    template = {"metadata": {"labels": {"app": "web"}}, "spec": mounting("uploads")}
    cluster.workload("web", spec={"replicas": 2, "template": template})
    everything = {"selector": {}, "minAvailable": 1}
    cluster.add("policy/v1/PodDisruptionBudget", "all", spec=everything)
    cluster.add("policy/v1beta1/PodDisruptionBudget", "none", spec=everything)
    cluster.add("policy/v1/PodDisruptionBudget", "lax", spec={"selector": {}, "maxUnavailable": 2})

    (finding,) = cluster.plan("--rolling").findings("budget-broken")

    assert finding["object"] == "PodDisruptionBudget/shop/all"
    assert (
        "cannot help: the pods of Deployment/shop/web share the PVC shop/uploads" in finding["fix"]
    )


def test_a_set_in_mid_update_is_refused(cluster):
    stateful_set = database(cluster, 2, status={"updateRevision": "db-new"})
    old = {"labels": {"controller-revision-hash": "db-old"}}
    cluster.pod("db-0", "data-db-0", owner=stateful_set, metadata=old)

    assert cluster.plan("--rolling").errors == {"set-in-mid-update"}
