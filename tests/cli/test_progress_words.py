"""The words for a stop, an outage and the end of an app."""

from datetime import UTC, datetime, timedelta

import pytest

from migrator.cli.status_view import show_status
from migrator.model import kinds
from migrator.model.plan_file import read_plan
from migrator.operations.status import status_of
from migrator.state.records import Hold
from migrator.state.store import Store
from migrator.workloads.holds import describe_stop
from tests.cli.offline import EXAMPLE_DUMP, migrate


@pytest.mark.parametrize(
    ("kind", "patch", "undo", "words"),
    [
        (kinds.DEPLOYMENT, {"replicas": 0}, {"replicas": 3}, "Scale Deployment shop/web 3 -> 0"),
        (kinds.DEPLOYMENT, {"a": {"size": 0}}, {"a": None}, "Scale Deployment shop/web to 0"),
        (kinds.JOB, {"parallelism": 0}, {"parallelism": 2}, "Job shop/web parallelism 2 -> 0"),
        (kinds.DAEMON_SET, {"template": {}}, {}, "Stop DaemonSet shop/web with a nodeSelector"),
    ],
)
def test_a_stop_gives_the_real_count(kind, patch, undo, words):
    hold = Hold(ref=kind.ref("web", "shop"), uid="1", patch={"spec": patch}, undo={"spec": undo})
    assert words in describe_stop(hold)


def test_status_tells_the_ends_and_the_sides_apart(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    migrate("plan", "-f", EXAMPLE_DUMP, "--out", tmp_path / "plan.yaml")
    plan = read_plan(tmp_path / "plan.yaml")
    status = status_of(plan, Store(None, None))
    earlier = datetime.now(UTC) - timedelta(hours=2)
    changes = [
        {"state": "finalized", "side": "new"},
        {"state": "finalized", "stopped_at": earlier},
        {"state": "finalized"},
        {"state": "failed", "side": "new", "down": True, "down_since": earlier},
    ]
    status.apps = [status.apps[0].model_copy(update=change) for change in changes]
    show_status(status, "table")

    shown = " ".join(capsys.readouterr().out.split())
    for words in (f"Plan {plan.id}", "done, on NEW", "rolled back, on OLD", "called off, on OLD"):
        assert words in shown
    assert "DOWN for 2 h 0 min, on the new PVs" in shown
