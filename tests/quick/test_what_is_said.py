"""What the commands tell a person who has little time to read."""

import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.lab import scenes, writers
from tests.lab.servers import NEW_EXPORT
from tests.routes.scenarios import FILES, NAMESPACE
from tests.safety.kinds_of_scene import build_scene
from tests.safety.scene import app


def configured(lab, **keys):
    (lab.workdir / "config.yaml").write_text(json.dumps(keys))
    return "--config", "config.yaml"


def by_name(result):
    return {found["name"].partition(".")[2]: found for found in result.json["apps"]}


@pytest.fixture
def one_of_three_runs(memory):
    scenes.legacy_install(memory)
    for name in ("web", "idle", "unused"):
        scenes.legacy_volume(memory, NAMESPACE, name, files=FILES)
    writers.writing_deployment(memory, NAMESPACE, "web", "web")
    writers.writing_deployment(memory, NAMESPACE, "idle", "idle", replicas=0)
    return memory


def test_the_plan_opens_with_a_verdict(one_of_three_runs):
    lines = one_of_three_runs.migrate("plan").stdout.splitlines()

    verdict = dict(re.split(": +", line, maxsplit=1) for line in lines[1 : lines.index("")])
    assert list(verdict) == ["Restarts", "Downtime", "To copy", "Space", "Instead"]
    assert verdict["Restarts"] == "1 of 3 apps"
    assert verdict["Downtime"] == "about 2.0 s at most, for shop.web"
    size = verdict["To copy"].removeprefix("3 volumes, ")
    assert verdict["Space"].startswith(f"{size} needed, 1.0 TiB free on ")
    assert (
        f"--route auto would spare the copy (3 volumes, {size}) and 1 restart" in verdict["Instead"]
    )


def test_only_what_runs_counts_as_restarted_and_that_follows_the_cluster(one_of_three_runs):
    lab = one_of_three_runs
    planned = by_name(lab.migrate("plan", "--nfs-path", NEW_EXPORT, "-o", "json"))
    assert [name for name in planned if planned[name]["estimate"]["downtime_seconds"]] == ["web"]
    assert "moves 3 apps and restarts 1." in lab.migrate("runbook").stdout
    assert "1 app will be stopped" in lab.migrate("apply", "--dry-run").stdout

    lab.api.patch("Deployment", "idle", {"spec": {"replicas": 1}}, NAMESPACE)
    lab.settle()

    now = by_name(lab.migrate("status", "-o", "json"))
    assert now["idle"]["estimated_downtime_seconds"] == now["web"]["estimated_downtime_seconds"]
    assert "2 apps will be stopped" in lab.migrate("apply", "--dry-run").stdout
    lab.migrate("apply", "--yes", "--until", "staged")
    assert "moves 3 apps and restarts 2." in lab.migrate("runbook").stdout


def test_a_refresh_shows_what_changed_and_drops_what_has_left_the_config(one_of_three_runs):
    lab, hooks = one_of_three_runs, {app("web"): {"check": "touch ran"}}
    lab.migrate("plan", "--nfs-path", NEW_EXPORT, *configured(lab, hooks=hooks, bwlimit="9M"))
    assert "Changed by this refresh: nothing" in lab.migrate("plan", "--refresh").stdout
    scenes.legacy_volume(lab, NAMESPACE, "late")

    said = lab.migrate("plan", "--refresh", *configured(lab, bwlimit="1M")).stdout

    assert re.findall(r"^  ([-+~] .*)", said, re.MULTILINE) == [
        "~ option bwlimit: 9M -> 1M",
        '- option hooks.shop.web: {"check": "touch ran"}',
        "+ volume shop/late: copy",
        "+ app shop.late: no workload",
    ]
    lab.migrate("apply", "--yes")
    assert not (lab.workdir / "ran").exists()
    assert scenes.pv_of(lab, NAMESPACE, "web")["spec"]["nfs"]["path"].startswith(NEW_EXPORT)


def test_a_dry_run_says_go_or_no_go_and_keeps_its_steps_for_verbose(memory):
    scene = build_scene(memory, ["web"])
    lines = scene.run("apply", "--dry-run").stdout.splitlines()
    assert len(lines) <= 6
    assert lines[-1].startswith("Go.")
    assert f"Cut over {app('web')}" in scene.run("apply", "--dry-run", "-v").stdout

    scene.folder("web").rename(scene.folder("web").with_name("gone"))

    assert "No-go." in scene.run("apply", "--dry-run", expect=3).stdout


def test_status_is_sorted_by_wave_and_has_metrics(memory):
    scene = build_scene(memory, ["a", "b"])
    scene.run("plan", "--refresh", *configured(memory, waves={"z": [app("b")], "y": [app("a")]}))
    scene.run("apply", "--wave", "z")
    assert list(scene.states()) == ["b", "a"]

    families = text_string_to_metric_families(scene.run("status", "-o", "prometheus").stdout)

    samples = {family.name.removeprefix("nfs_migrator_"): family.samples for family in families}
    states = [(s.labels["wave"], s.labels["state"]) for s in samples["app_state"] if s.value]
    assert states == [("z", "migrated"), ("y", "planned")]
    assert [sample.value for sample in samples["app_down"]] == [0, 0]


def test_a_failing_check_says_its_last_line_each_time_and_a_long_error_once(memory):
    scene = build_scene(memory, ["web"])
    check = "echo >>tries; echo a long story; echo db refuses; [ $(wc -l <tries) = 4 ]"
    scene.run("plan", "--refresh", *configured(memory, hooks={app("web"): {"check": check}}))

    said = memory.migrate("--timeout=1h", "apply", "--yes").stderr.partition("Run the check")[2]

    assert said.count("left to pass: db refuses") == 3
    assert said.count("a long story") == 2, "from the first try, and from the one that passed"


def test_after_a_failed_check_each_command_says_what_is_left(memory):
    scene = build_scene(memory, ["web"])
    failing = configured(memory, hooks={app("web"): {"check": "false"}})
    scene.run("plan", "--refresh", *failing)
    began = memory.clock.seconds
    memory.migrate("--timeout=60s", "apply", "--yes", expect=1)
    assert memory.clock.seconds - began > 60

    assert "Nothing will be stopped" in scene.run("apply", "--resume", "--dry-run").stdout
    refreshed = scene.run("plan", "--refresh").stdout
    assert "Restarts" not in refreshed
    assert "Next: the run has begun" in refreshed

    scene.run("apply", "--resume", "--rollback-on-failure", expect=1)
    assert "--only shop.web --rollback-on-failure`" in scene.run("status").stdout
    assert re.search(r"has_error{.*} 1", scene.run("status", "-o", "prometheus").stdout)
