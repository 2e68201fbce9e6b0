"""The runbook's commands, run as they are printed."""

import os
import re
import sys
from pathlib import Path

from tests.lab import scenes, writers
from tests.runbook.browser import measure_page

BLOCK = re.compile(r"```sh\n(.*?)```\n\nIt should (?:print `([^`]+)`|end with exit code 0)", re.S)
# Stands in for the operator's "y" at each question.
AGREEING = """migrate() {
  case $1 in status) command migrate "$@";; *) command migrate "$@" --yes;; esac
}"""


def blocks_in(markdown):
    blocks = BLOCK.findall(markdown)
    assert len(blocks) == markdown.count("```sh")
    return blocks


def run_blocks(lab, script):
    path = f"{Path(sys.executable).parent}{os.pathsep}$PATH"
    return lab.run(["bash", "-e", "-c", f'PATH="{path}"\n{AGREEING}\n{script}'], timeout=300).output


def test_each_command_prints_what_the_runbook_says(lab):
    scenes.legacy_install(lab, running=False)
    uploads = scenes.legacy_volume(lab, "shop", "uploads")
    writers.writing_deployment(lab, "shop", "web", "uploads")
    lab.migrate("plan")
    main_part = lab.migrate("runbook").stdout.partition("## Appendix")[0]

    blocks = blocks_in(main_part)
    for script, expected in blocks:
        assert expected in run_blocks(lab, script), script
        if script.startswith("migrate verify"):
            record = lab.migrate("runbook", "--format", "html").stdout

    verbs = [script.split()[1] for script, _ in blocks if script.startswith("migrate")]
    assert list(dict.fromkeys(verbs)) == ["apply", "status", "verify", "rollback", "finalize"]
    assert scenes.pv_of(lab, "shop", "uploads")["metadata"]["name"] == uploads.pv
    assert writers.lost_writes(lab, "shop", "uploads") == []
    page = measure_page(record, lab.workdir)
    assert "Actual downtime" in page["text"]
    assert page["bars"] == ["planned", "actual"]


def test_a_swap_can_be_finished_by_hand(lab):
    scenes.legacy_install(lab, running=False)
    uploads = scenes.legacy_volume(lab, "shop", "uploads", labels={"team": "a"}, beta_class=True)
    writers.writing_deployment(lab, "shop", "web", "uploads")
    # A finalizer that appears with the stop holds the swap still, just after the commit point.
    patch = '{"metadata": {"finalizers": ["test.example/hold"]}}'
    hold = f"kubectl -n shop patch pvc uploads -p '{patch}'"
    (lab.workdir / "config.yaml").write_text(
        f"hooks:\n  shop.web:\n    start: 'true'\n    stop: |\n      {hold}\n"
    )
    lab.migrate("plan", "--config", "config.yaml")
    appendix = lab.migrate("runbook").stdout.partition("## Appendix")[2]

    def claim():
        return lab.api.get("PersistentVolumeClaim", "uploads", "shop")

    running = lab.spawn_migrate("apply", "--yes")
    lab.wait("the swap", lambda: claim()["metadata"].get("deletionTimestamp"), 180)
    running.kill()
    running.wait()
    lab.api.patch("PersistentVolumeClaim", "uploads", {"metadata": {"finalizers": None}}, "shop")

    blocks = blocks_in(appendix)
    output = run_blocks(lab, "".join(script for script, _ in blocks))
    assert [expected for _, expected in blocks if expected not in output] == []
    writers.wait_writing(lab, "shop", "uploads")
    assert claim()["spec"]["volumeName"] != uploads.pv
    assert claim()["metadata"]["labels"] == {"team": "a"}
    assert writers.lost_writes(lab, "shop", "uploads") == []
    resumed = lab.migrate("apply", "--resume", "--yes", "-o", "json")
    assert resumed.json["apps"][0]["state"] == "migrated"
    assert writers.lost_writes(lab, "shop", "uploads") == []
