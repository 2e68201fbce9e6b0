"""Which apps roll, and what is said of disruption budgets."""

import shutil
from pathlib import Path

import pytest
import yaml

from migrator.model.plan_file import read_plan, stored_form
from tests.cli.offline import migrate
from tests.planning.clusters import mounting

STORED = Path(__file__).with_name("stored-plans")
LABELLED = {"metadata": {"labels": {"app": "db"}}, "spec": {}}


def database(cluster, replicas=3, budget=None, version="policy/v1", template=LABELLED, **more):
    cluster.install()
    for ordinal in range(replicas):
        cluster.volume(f"data-db-{ordinal}")
    if budget:
        spec = {"selector": {"matchLabels": {"app": "db"}}} | budget
        cluster.add(f"{version}/PodDisruptionBudget", "db", spec=spec)
    return cluster.stateful_set("db", spec={"replicas": replicas, "template": template}, **more)


def test_by_default_a_set_rolls_where_that_keeps_its_budget(cluster):
    database(cluster, budget={"maxUnavailable": 1})

    for config in (None, {"rolling": "auto"}):
        plan = cluster.plan(config=config)
        assert list(plan.apps["db"]["pods"]) == ["db-2", "db-1", "db-0"]
        assert plan.findings("budget-broken") == []
    assert cluster.plan("--refresh").apps["db"]["pods"]


@pytest.mark.parametrize("budget", [None, {"minAvailable": 0}])
def test_by_default_a_set_that_breaks_no_budget_is_stopped_whole(cluster, budget):
    database(cluster, budget=budget)

    plan = cluster.plan()

    assert not plan.apps["db"]["pods"]
    assert plan.findings("budget-broken") == []


def test_no_rolling_lasts_through_a_refresh(cluster):
    database(cluster, budget={"maxUnavailable": 1})

    for option in ("--no-rolling", "--refresh"):
        plan = cluster.plan(option)
        assert not plan.apps["db"]["pods"]
        assert "--refresh --rolling" in plan.said("budget-broken")


@pytest.mark.parametrize(
    ("name", "rolls"), [("format-1", False), ("format-2", False), ("format-2-rolling", True)]
)
def test_a_stored_plan_keeps_its_meaning(cluster, name, rolls):
    """Earlier releases made these files of this very cluster. Never regenerate them."""
    database(cluster, budget={"maxUnavailable": 1})
    path = Path(shutil.copy(STORED / f"{name}.yaml", cluster.folder / "plan.yaml"))
    written = yaml.safe_load(path.read_text())
    written.pop("checksums", None)

    assert stored_form(read_plan(path)) == written | {"format": 3}
    assert ("in this order: db-2" in migrate("runbook", path).stdout) == rolls
    refreshed = cluster.plan("--refresh")
    assert bool(refreshed.apps["db"]["pods"]) == refreshed.json["options"]["rolling"] == rolls
    assert cluster.plan("--refresh", config={"rolling": "auto"}).apps["db"]["pods"]


def test_sets_under_one_budget_roll_one_after_the_other(cluster):
    database(cluster, budget={"maxUnavailable": 1})
    for name, template in (("mirror", LABELLED), ("other", {"spec": {}})):
        cluster.volume(f"data-{name}-0")
        cluster.volume(f"data-{name}-1")
        cluster.stateful_set(name, spec={"replicas": 2, "template": template})

    after = {name: app["after"] for name, app in cluster.plan("--rolling").apps.items()}
    assert after == {"db": [], "mirror": ["shop.db"], "other": []}
    assert cluster.plan().apps["mirror"]["after"] == ["shop.db"]
    apps = cluster.plan(config={"order": ["shop.mirror", "shop.db"]}).apps
    assert (apps["mirror"]["after"], apps["db"]["after"]) == ([], ["shop.mirror"])


def test_it_rolls_when_asked_and_from_the_highest_ordinal_down(cluster):
    database(cluster, 11, {"maxUnavailable": "1%"})
    assert "leaves 0 of its 11 pods" in cluster.plan("--no-rolling").said("budget-broken")

    for asked in ({"rolling": True}, {"rolling": "shop.db"}, {"rolling": ["shop/data-db-1"]}):
        rolled = cluster.plan(config=asked)
        assert list(rolled.apps["db"]["pods"]) == [f"db-{ordinal}" for ordinal in range(10, -1, -1)]
        assert rolled.findings("budget-broken") == []
    assert "in this order: db-10, db-9" in migrate("runbook", cluster.folder / "plan.yaml").stdout
    assert "`rolling` names shop.bd" in cluster.refusal(config={"rolling": ["shop.bd"]})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"budget": {"minAvailable": 3}}, "(minAvailable: 3) never allows a disruption"),
        ({"budget": {"minAvailable": "67%"}}, "never allows a disruption"),
        ({"budget": {"maxUnavailable": 0}}, "never allows a disruption"),
        ({"template": {"spec": mounting("shared")}}, "share the PVC shop/shared"),
        ({"metadata": {"finalizers": ["example.com/backup"]}}, "finalizer example.com/backup"),
    ],
)
def test_a_set_that_cannot_roll_is_blocked_until_its_outage_is_accepted(cluster, settings, cause):
    cluster.volume("shared")
    database(cluster, **settings)

    plan = cluster.plan("--rolling", "--accept", "not-rolled")

    assert (plan.apps["db"]["pods"], plan.errors) == ({}, set())
    assert cause in plan.said("not-rolled")
    assert cluster.plan("--rolling").errors == {"not-rolled"}


def test_a_set_of_one_pod_moves_one_pod_at_a_time_as_it_is(cluster):
    database(cluster, replicas=1)

    assert cluster.plan("--rolling").findings("not-rolled") == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"replicas": 1}, "has 1 replica"),
        ({"budget": {"maxUnavailable": 0}}, "never allows a disruption"),
        ({"metadata": {"finalizers": ["example.com/backup"]}}, "finalizer example.com/backup"),
    ],
)
def test_by_default_such_a_set_has_only_the_warning_of_its_budget(cluster, settings, cause):
    database(cluster, **{"budget": {"minAvailable": 1}} | settings)

    plan = cluster.plan()

    assert (plan.apps["db"]["pods"], plan.errors, plan.findings("not-rolled")) == ({}, set(), [])
    assert cause in plan.said("budget-broken")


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


def test_a_set_in_mid_update_is_refused_only_when_asked_to_roll(cluster):
    stateful_set = database(cluster, 2, {"minAvailable": 1}, status={"updateRevision": "db-new"})
    old = {"labels": {"controller-revision-hash": "db-old"}}
    cluster.pod("db-0", "data-db-0", owner=stateful_set, metadata=old)

    assert cluster.plan("--rolling").errors == {"set-in-mid-update"}
    unasked = cluster.plan()
    assert (unasked.errors, unasked.apps["db"]["pods"]) == (set(), {})
    assert "cannot help: StatefulSet/shop/db is in mid-update" in unasked.said("budget-broken")
