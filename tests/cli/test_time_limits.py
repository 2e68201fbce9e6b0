from datetime import UTC, datetime

import pytest

from migrator.cli.window import parse_deadline
from tests.cli.offline import migrate
from tests.lab import scenes, writers

NOW = datetime(2030, 1, 31, 23, 0, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("1h30m", "2030-02-01T00:30Z"),
        ("23:30Z", "2030-01-31T23:30Z"),
        ("4:30+00:00", "2030-02-01T04:30Z"),
        ("02:00+02:00", "2030-02-01T00:00Z"),
        ("2030-02-03T04:30+01:00", "2030-02-03T03:30Z"),
    ],
)
def test_a_deadline_is_the_next_such_moment(text, meant):
    assert parse_deadline(text, NOW) == datetime.fromisoformat(meant)


@pytest.mark.parametrize("text", ["", "30", "0430", "soon", "25:00", "2030-02-03"])
def test_an_ambiguous_deadline_is_refused(text):
    assert "04:30" in migrate("apply", "--deadline", text, expect=2).stderr


@pytest.mark.exhaustive
def test_limits_leave_the_app_on_its_old_volume(lab):
    scenes.legacy_install(lab, running=False)
    uploads = scenes.legacy_volume(lab, "shop", "uploads")
    writers.writing_deployment(lab, "shop", "web", "uploads")
    lab.migrate("plan")
    staged = lab.migrate("apply", "--yes", "--until", "staged", "-o", "json").json["apps"][0]
    [pod] = lab.api.list("Pod", "shop")

    def state(*limit, expect):
        result = lab.migrate("apply", "--yes", "-o", "json", *limit, expect=expect)
        writers.wait_writing(lab, "shop", "uploads")
        assert writers.lost_writes(lab, "shop", "uploads") == []
        return result.json["apps"][0]["state"], scenes.pv_of(lab, "shop", "uploads")["metadata"][
            "name"
        ]

    assert state("--max-downtime", "0.1s", expect=5) == ("staged", uploads.pv)
    assert state("--resume", expect=5) == ("staged", uploads.pv)
    assert state("--deadline", "0.1s", expect=5) == ("staged", uploads.pv)
    assert [each["metadata"]["uid"] for each in lab.api.list("Pod", "shop")] == [
        pod["metadata"]["uid"]
    ]

    # A pod that will not go makes the estimate wrong, and the cutover is called off.
    name = pod["metadata"]["name"]
    lab.api.patch("Pod", name, {"metadata": {"finalizers": ["test.example/hold"]}}, "shop")
    enough = f"{staged['estimated_downtime_seconds'] + 5}s"
    assert state("--max-downtime", enough, expect=5) == ("staged", uploads.pv)
    assert lab.api.get("Pod", name, "shop")["metadata"]["deletionTimestamp"]

    lab.api.patch("Pod", name, {"metadata": {"finalizers": None}}, "shop")
    assert state("--resume", "--max-downtime", "10m", expect=0)[0] == "migrated"
