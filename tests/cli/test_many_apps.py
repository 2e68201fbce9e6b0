"""What a person sees of 500 apps, of which 100 are blocked, on a terminal of 80 columns."""

import re

import pytest

from migrator.cli.output import console
from tests.cli.offline import migrate
from tests.planning.clusters import Cluster

TERMINAL = {"COLUMNS": "80", "FORCE_COLOR": "1", "NO_COLOR": "1", "TERM": "xterm"}
APP = re.compile(r"^shop\.app\d+ ", re.M)


def on_terminal(*arguments, expect=0):
    console.cache_clear()
    try:
        shown = migrate(*arguments, expect=expect, env=TERMINAL).stdout
    finally:
        console.cache_clear()
    shown = re.sub(r"\x1b\[[0-9;]*m", "", shown)
    assert max(map(len, shown.splitlines())) <= 80
    return shown


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """The plan's path, and what `plan` showed."""
    cluster = Cluster(tmp_path_factory.mktemp("many"))
    cluster.install()
    for index in range(500):
        cluster.volume(name := f"app{index}")
        # A pod with no controller blocks its app.
        (cluster.workload if index % 5 else cluster.pod)(name, name)
    cluster.plan(config={"claim-routes": {"shop/app499": "adopt"}})
    dump, config, path = (cluster.folder / name for name in ("dump.json", "config.yaml", "p.yaml"))
    return path, on_terminal("plan", "-f", dump, "--config", config, "--out", path, expect=3)


def test_the_plan_shows_what_is_blocked_and_sums_up_the_rest(planned):
    _, shown = planned

    assert len(shown.splitlines()) <= 100
    assert "blocked" in shown.partition("──\n")[2].splitlines()[0]
    assert "460 more apps; -v shows them" in shown
    for verdict in ("Blocked:  100 of 500 apps", "Restarts: 399 of 500", "To copy:  399 volumes"):
        assert verdict in shown


def test_the_status_fits_on_two_screens(planned):
    path, _ = planned
    shown = on_terminal("status", path)

    assert len(shown.splitlines()) <= 48
    assert "100 blocked, 400 planned" in shown
    assert len(APP.findall(on_terminal("status", path, "-v"))) == 500


def test_the_runbook_keeps_its_long_list_for_the_end(planned):
    path, _ = planned
    main_part, _, appendices = migrate("runbook", path).stdout.partition("## Appendix")

    assert len(main_part.splitlines()) <= 300
    assert re.findall(r"\*\*(Cut over|Adopt) ", main_part) == ["Cut over", "Adopt"]
    assert "And 90 more of bare-pod" in main_part
    assert main_part.count("--exclude") == 100
    assert max(len(line) for line in main_part.splitlines() if "--exclude" in line) <= 80
    assert appendices.count("\n| shop.app") == 500


def test_long_names_stay_whole(tmp_path):
    cluster, name = Cluster(tmp_path), "kube-prometheus-stack-alertmanager"
    cluster.install()
    cluster.volume(f"storage-{name}-0")
    cluster.workload(name, f"storage-{name}-0")
    cluster.plan()

    shown = on_terminal("plan", "-f", tmp_path / "dump.json", "--out", tmp_path / "p.yaml")

    assert all(word in shown for word in (f"shop.{name}", f"storage-{name}-0", f"/{name}"))
    assert f"shop.{name}" in on_terminal("status", tmp_path / "p.yaml")
