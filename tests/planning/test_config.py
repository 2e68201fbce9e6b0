"""The config file, MIGRATE_* variables, and the examples in plans/."""

from pathlib import Path

import pytest

from tests.planning.clusters import Planned, run_plan

PLANS = Path(__file__).parents[2] / "plans"
EXAMPLE_CLUSTER = PLANS / "example-cluster.yaml"
HOOK = {"stop": "a", "start": "b"}


@pytest.fixture
def shop(cluster):
    cluster.install()
    for name in ("cache", "db", "web"):
        cluster.volume(name, labels={"tier": name})
        cluster.workload(name, name)
    return cluster


def test_a_flag_beats_a_variable_beats_the_file_option_by_option(shop):
    config = {"claim": "shop/cache", "nfs_path": "/file", "install-namespace": "file"}
    env = {"MIGRATE_CLAIM": "shop/db shop/web", "MIGRATE_NFS_PATH": "/env"}

    def chosen(*flags, env=None):
        plan = shop.plan(*flags, config=config, env=env)
        (install,) = plan.json["installs"]
        return list(plan.routes), install["path"], install["namespace"]

    assert chosen() == (["cache"], "/file", "file")
    assert chosen(env=env) == (["db", "web"], "/env", "file")
    assert chosen("--claim", "shop/web", env=env) == (["web"], "/env", "file")


def test_a_selector_in_a_variable_keeps_its_spaces(shop):
    assert list(shop.plan(env={"MIGRATE_SELECTOR": "tier in (db, web)"}).routes) == ["db", "web"]


def test_each_claim_may_have_its_own_route(shop):
    routes = {"shop/cache": "empty", "shop/db": "skip"}

    plan = shop.plan(config={"route": "auto", "claim-routes": routes})

    assert plan.routes == {"cache": "empty", "db": "skip", "web": "adopt"}
    assert not plan.volumes["db"]["retain"]
    assert "shop/cache" in plan.said("data-left-behind")


def test_order_chains_the_apps_that_it_names_and_puts_them_first(shop):
    plan = shop.plan(config={"order": ["shop/web", "shop.db", "shop.web"]})

    order = [(name, app["after"]) for name, app in plan.apps.items()]
    assert order == [("web", []), ("db", ["shop.web"]), ("cache", [])]


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ({"order": ["shop.typo"]}, "`order` names shop.typo"),
        ({"hooks": {"shop.typo": HOOK}}, "`hooks` names shop.typo"),
        ({"hooks": {"shop.db": {"stop": "a"}}}, "start"),
        ({"hooks": {"shop.db": HOOK, "shop/db": HOOK | {"stop": "c"}}}, "Join their commands"),
        ({"claim-routes": {"shop/typo": "skip"}}, "no claim shop/typo"),
        ({"claim-routes": {"shop/db": "drop"}}, "claim-routes"),
        ({"namspace": "shop"}, "namespace"),
        ({"accept": "typo"}, "no such code"),
    ],
)
def test_a_mistake_in_the_config_is_refused(shop, config, says):
    assert says in shop.refusal(config=config)


def test_the_example_cluster_plans_with_no_warning(tmp_path):
    plan = Planned(run_plan(tmp_path, "-f", EXAMPLE_CLUSTER))

    assert list(plan.apps) == ["db", "web"]
    assert {finding["severity"] for finding in plan.json["findings"]} == {"info"}


EXAMPLE_ROUTES = {
    "example-in-place.yaml": {"data-db-0": "adopt", "uploads": "adopt"},
    "example-new-server.yaml": {"data-db-0": "copy", "uploads": "copy"},
    "example-per-app.yaml": {"data-db-0": "empty", "uploads": "copy"},
}


@pytest.mark.parametrize(
    "name", sorted({path.name for path in PLANS.glob("example-*.yaml")} - {EXAMPLE_CLUSTER.name})
)
def test_each_example_config_plans_the_example_cluster(tmp_path, name):
    plan = Planned(run_plan(tmp_path, "-f", EXAMPLE_CLUSTER, "--config", PLANS / name))

    assert plan.routes == EXAMPLE_ROUTES[name]
