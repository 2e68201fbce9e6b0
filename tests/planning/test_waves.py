"""`waves:` in the config."""

import pytest

from tests.cli.offline import migrate


@pytest.fixture
def shop(cluster):
    cluster.install()
    for name in ("cache", "db", "web"):
        cluster.volume(name)
        cluster.workload(name, name)
    return cluster


def test_apps_that_no_wave_names_move_last_and_the_runbook_has_a_window_for_each(shop):
    plan = shop.plan(config={"waves": {"tuesday": "shop.web", 2: ["shop/db"]}})
    path = shop.folder / "plan.yaml"

    assert plan.json["waves"] == ["tuesday", "2", "unassigned"]
    assert [app["wave"] for app in plan.json["apps"]] == ["unassigned", "2", "tuesday"]
    assert "unassigned" in plan.said("no-wave")
    whole, one = (migrate("runbook", path, *flags).stdout for flags in ([], ["--wave", "2"]))
    windows = [line.split()[3:] for line in whole.splitlines() if line.endswith("-on-failure")]
    assert windows == [["--wave", wave, "--rollback-on-failure"] for wave in plan.json["waves"]]
    assert ("shop.db" in one, "shop.web" in one, "--wave tuesday" in one) == (True, False, False)
    assert "Its waves are tuesday, 2" in migrate("runbook", path, "--wave", "x", expect=2).stderr


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"waves": {"a": "shop.web", "b": "shop/web"}}, "shop.web in both a and b"),
        ({"waves": {"a": "shop.wbe"}}, "shop.wbe"),
        ({"waves": {"a": []}}, "wave a names no app"),
        ({"waves": {"a": "shop.web"}, "order": ["shop.db", "shop.web"]}, "in a later wave"),
        ({"hooks": {"shop.web": {"stop": "x", "check": "y"}}}, "go together"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(shop, config, cause):
    assert cause in shop.refusal(config=config)
