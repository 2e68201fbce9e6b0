"""The runbook's commands, run as they are printed."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.cli.world import world
from tests.lab import scenes, writers
from tests.operations.runbook.browser import measure_page
from tests.routes import checks
from tests.routes.scenarios import SCENARIOS

BLOCK = re.compile(r"```sh\n(.*?)```\n\nIt should (?:print `([^`]+)`|end with exit code 0)", re.S)
# Stands in for the operator's "y" at each question.
AGREEING = """migrate() {
  case $1 in status | manifests) command migrate "$@";; *) command migrate "$@" --yes;; esac
}"""


def blocks_in(markdown):
    blocks = BLOCK.findall(markdown)
    assert len(blocks) == markdown.count("```sh")
    return blocks


def run_blocks(lab, script):
    path = f"{Path(sys.executable).parent}{os.pathsep}$PATH"
    return lab.run(["bash", "-e", "-c", f'PATH="{path}"\n{AGREEING}\n{script}'], timeout=300).output


def main_blocks(lab):
    return blocks_in(lab.migrate("runbook").stdout.partition("## Appendix")[0])


def dry_run(lab, *arguments):
    before = world(lab)
    preview = lab.migrate(*arguments, "--dry-run", "-o", "json").json
    assert world(lab) == before
    return preview


def rehearse_the_endings(lab):
    rollback = dry_run(lab, "rollback", "--all", "--sync-back")
    assert {"new-writes", "swap"} <= {step["key"] for step in rollback["steps"]}
    finalize = dry_run(lab, "finalize", "--delete-source-data")
    assert "delete-sources" in {step["key"] for step in finalize["steps"]}
    assert finalize["unchecked"] == []
    by_job = dry_run(lab, "finalize", "--delete-source-data", "--mover", "job")
    assert "safe to delete" in by_job["unchecked"][0]


@pytest.mark.exhaustive
def test_each_command_prints_what_the_runbook_says(lab):
    scenes.legacy_install(lab, running=False)
    uploads = scenes.legacy_volume(lab, "shop", "uploads")
    writers.writing_deployment(lab, "shop", "web", "uploads")
    lab.migrate("plan")
    blocks = main_blocks(lab)
    assert "root squash" in dry_run(lab, "apply", "--mover", "job")["unchecked"][0]

    for script, expected in blocks:
        before = world(lab) if "--dry-run" in script else None
        output = run_blocks(lab, script)
        assert expected in output, script
        assert "(first copy)" not in output
        assert before is None or world(lab) == before
        if script.startswith("migrate verify"):
            record = lab.migrate("runbook", "--format", "html").stdout
            rehearse_the_endings(lab)

    verbs = [script.split()[1] for script, _ in blocks if script.startswith("migrate")]
    assert list(dict.fromkeys(verbs)) == [
        "apply",
        "status",
        "verify",
        "rollback",
        "manifests",
        "finalize",
    ]
    assert scenes.pv_of(lab, "shop", "uploads")["metadata"]["name"] == uploads.pv
    assert writers.lost_writes(lab, "shop", "uploads") == []
    page = measure_page(record, lab.workdir)
    assert "Actual downtime" in page["text"]
    assert page["bars"] == ["planned", "actual"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["adopt", "repoint", "empty", "copy-job"])
def test_the_commands_of_other_routes_and_movers(lab, name):
    volume = SCENARIOS[name].build(lab)
    if name != "empty":
        checks.without_ssh(lab)
    lab.migrate("plan", *SCENARIOS[name].arguments)

    for script, expected in main_blocks(lab):
        assert expected in run_blocks(lab, script), script

    assert scenes.pv_of(lab, "shop", "data")["metadata"]["name"] == volume.pv
    if name != "empty":
        checks.assert_nothing_lost(lab)


@pytest.mark.exhaustive
def test_the_commands_go_round_a_blocked_app(lab):
    SCENARIOS["adopt"].build(lab)
    scenes.legacy_volume(lab, "shop", "blocked").folder.rmdir()
    lab.migrate("plan", expect=3)

    for script, expected in main_blocks(lab):
        assert expected in run_blocks(lab, script), script

    assert lab.api.get("Deployment", "nfs-client-provisioner", "default")


HOLD = """kubectl -n shop patch pvc uploads -p '{"metadata": {"finalizers": ["a.test/hold"]}}'"""
# Lets the claim go only when the runbook's commands wait for it.
RELEASING = """kubectl() {
  case "$*" in *" delete pvc "*)
    command kubectl -n shop patch pvc uploads -p '{"metadata": {"finalizers": null}}' || :;;
  esac
  command kubectl "$@"
}
"""


def uploads_claim(lab):
    return lab.api.get("PersistentVolumeClaim", "uploads", "shop")


def plan_with_a_held_swap(lab):
    """A finalizer that appears with the stop holds the swap still, just after the commit point."""
    scenes.legacy_install(lab, running=False)
    uploads = scenes.legacy_volume(lab, "shop", "uploads", labels={"team": "a"}, beta_class=True)
    writers.writing_deployment(lab, "shop", "web", "uploads")
    (lab.workdir / "hold.sh").write_text(HOLD)
    (lab.workdir / "config.yaml").write_text("hooks: {shop.web: {start: 'true', stop: sh hold.sh}}")
    lab.migrate("plan", "--config", "config.yaml")
    return uploads


def kill_in_mid_swap(lab, *arguments):
    running = lab.spawn_migrate(*arguments, "--yes")
    lab.wait("the swap", lambda: uploads_claim(lab)["metadata"].get("deletionTimestamp"), 180)
    running.kill()
    running.wait()


def blocks_by_hand(lab):
    [name] = re.findall(r"`(\S+\.by-hand\.md)`", lab.migrate("runbook").stdout)
    return blocks_in((lab.workdir / name).read_text())


def finish_by_hand(lab, side, *, release_first=True):
    blocks = blocks_by_hand(lab)
    fetch, bind, start = (script for script, _ in blocks)
    if release_first:
        no_hold = {"metadata": {"finalizers": None}}
        lab.api.patch("PersistentVolumeClaim", "uploads", no_hold, "shop")

    assert "STOP: uploads is not Bound" in run_blocks(lab, fetch + start)
    assert lab.api.get("Deployment", "web", "shop")["spec"]["replicas"] == 0

    output = run_blocks(lab, ("" if release_first else RELEASING) + fetch + bind + start)
    assert f"on its {side} volumes" in output
    assert [expected for _, expected in blocks if expected not in output] == []
    writers.wait_writing(lab, "shop", "uploads")
    assert uploads_claim(lab)["metadata"]["labels"] == {"team": "a"}
    assert writers.lost_writes(lab, "shop", "uploads") == []
    (lab.workdir / "hold.sh").write_text("")


def state_after(lab, *arguments):
    state = lab.migrate(*arguments, "--yes", "-o", "json").json["apps"][0]["state"]
    assert writers.lost_writes(lab, "shop", "uploads") == []
    return state


@pytest.mark.exhaustive
def test_a_swap_can_be_finished_by_hand(lab):
    uploads = plan_with_a_held_swap(lab)
    kill_in_mid_swap(lab, "apply")

    finish_by_hand(lab, "new")

    assert uploads_claim(lab)["spec"]["volumeName"] != uploads.pv
    assert state_after(lab, "apply", "--resume") == "migrated"


@pytest.mark.exhaustive
def test_a_rollback_can_be_finished_by_hand(lab):
    uploads = plan_with_a_held_swap(lab)
    (lab.workdir / "hold.sh").write_text("")
    lab.migrate("apply", "--yes")
    (lab.workdir / "hold.sh").write_text(HOLD)
    kill_in_mid_swap(lab, "rollback", "--all", "--sync-back")

    finish_by_hand(lab, "old", release_first=False)

    assert uploads_claim(lab)["spec"]["volumeName"] == uploads.pv
    assert state_after(lab, "rollback", "--all", "--sync-back") == "rolled-back"


@pytest.mark.exhaustive
def test_a_retreat_can_be_finished_by_hand(lab):
    uploads = plan_with_a_held_swap(lab)
    lab.migrate("apply", "--yes", "--until", "staged")
    # A second run of the hook could not add a finalizer to a claim that is being deleted.
    (lab.workdir / "hold.sh").write_text(f"{HOLD} || :")
    assert "Going back failed" in lab.migrate("apply", "--yes", "--timeout", "20s", expect=1).stderr

    finish_by_hand(lab, "old", release_first=False)

    assert uploads_claim(lab)["spec"]["volumeName"] == uploads.pv
    assert state_after(lab, "apply", "--resume") == "migrated"
