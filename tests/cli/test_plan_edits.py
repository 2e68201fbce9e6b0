"""A hand edit of the plan is honoured or refused. Saving it in another layout is no edit."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
import yaml

from tests.cli.offline import EXAMPLE_DUMP, ROOT, migrate
from tests.lab import scenes

STORED = ROOT / "tests/state"
PLAN = Path("plans/migration.yaml")


@pytest.fixture
def plan(request, tmp_path, monkeypatch):
    """A new plan, or that of the released format which the test asks for."""
    monkeypatch.chdir(tmp_path)
    migrate("plan", "-f", EXAMPLE_DUMP, "--nfs-path", "/srv/nfs/new")
    if released := getattr(request, "param", None):
        shutil.copy(STORED / released / "migration.yaml", PLAN)
    return PLAN


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def refusal(*arguments, expect=2):
    return " ".join(migrate(*arguments, expect=expect).stderr.split())


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n{text}".replace("route: copy", "route: 'copy'  # agreed").encode(),
        lambda text: text.replace("\nid:", "\nrevision: 1\nid:").encode(),
        lambda text: yaml.safe_dump(yaml.safe_load(text), default_flow_style=True).encode(),
        lambda text: json.dumps(yaml.safe_load(text), sort_keys=True).encode(),
    ],
    ids=["notepad", "powershell", "comments", "a-default", "sorted-flow", "json"],
)
@pytest.mark.parametrize("plan", [None, "format-1"], indirect=True)
def test_a_plan_that_was_only_saved_again_still_works(plan, save):
    before = migrate("runbook").stdout
    plan.write_bytes(save(plan.read_text()))
    assert migrate("runbook").stdout == before


@pytest.mark.parametrize("plan", ["format-2"], indirect=True)
def test_the_same_moment_in_another_time_zone_is_no_edit(plan):
    before, written = migrate("runbook").stdout, yaml.safe_load(plan.read_text())["created"]
    india = timezone(timedelta(hours=5, minutes=30))
    edit(plan, written, datetime.fromisoformat(written).astimezone(india).isoformat())
    assert migrate("runbook").stdout == before


@pytest.mark.parametrize("route", ["skip", "adopt", "repoint", "empty", "blocked"])
def test_an_edited_route_is_refused_with_the_way_to_get_it(plan, route):
    edit(plan, "route: copy", f"route: {route}")
    for command in ("apply --yes", "verify", "rollback --all --yes", "status", "plan --refresh"):
        said = refusal(*command.split())
        assert "was edited" in said
        assert "claim-routes" in said
    migrate("plan", "-f", EXAMPLE_DUMP)
    migrate("runbook")


@pytest.mark.parametrize(
    "option",
    ["route: adopt", "to: csi", "namespace: [x]", "dest-class: x", "nfs-server: x", "claim: [a/b]"],
)
@pytest.mark.parametrize("plan", [None, "format-2"], indirect=True)
def test_edited_options_are_not_ignored(plan, option):
    edit(plan, "options:\n", f"options:\n  {option}\n")
    assert "`migrate plan --refresh` to plan with these options" in refusal("apply", "--yes")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("deletion: delete", "deletion: archive"),
        ("retain: true", "retain: false"),
        ("reclaimPolicy: Delete", "reclaimPolicy: Retain"),
        ("format: 3", "format: 1"),
        ("options:\n", "options:\n  install: helm\n"),
    ],
)
def test_any_other_edit_is_refused(plan, old, new):
    edit(plan, old, new)
    assert "was edited" in refusal("apply", "--yes")


def test_the_checksums_cannot_be_left_out_and_the_json_has_them(plan):
    plan.write_text(plan.read_text().partition("checksums:")[0])
    assert "`checksums:` are missing" in refusal("runbook")
    plan.write_text(migrate("plan", "-f", EXAMPLE_DUMP, "-o", "json").stdout)
    migrate("runbook")


@pytest.mark.parametrize("plan", ["format-1"], indirect=True)
@pytest.mark.parametrize(
    ("old", "new"),
    [("reclaimPolicy: Delete", "reclaimPolicy: Retain"), ("route: copy", "route: empty")],
)
def test_a_started_plan_of_format_1_must_equal_the_stored_one(plan, old, new):
    with closing(sqlite3.connect(plan.with_suffix(".db"))) as database:
        database.executescript((STORED / "format-1/journal.sql").read_text())
    edit(plan, old, new)
    assert "`migrate pull`" in refusal("plan", "--refresh", "-f", EXAMPLE_DUMP, expect=4)


@pytest.mark.exhaustive
def test_the_advice_leads_to_the_wanted_change_once_the_run_has_started(lab):
    scenes.legacy_install(lab, running=False)
    volumes = {name: scenes.legacy_volume(lab, "shop", name) for name in ("stays", "moves")}
    lab.migrate("plan", "--nfs-path", "/srv/nfs/new")
    lab.migrate("apply", "--yes", "--until", "prepared")
    plan = lab.workdir / PLAN

    edit(plan, "route: copy", "route: skip")
    assert "was edited" in lab.migrate("apply", "--yes", expect=2).stderr
    lab.migrate("pull")
    edit(plan, "nfs-path: /srv/nfs/new", "nfs-path: /srv/nfs/other")
    assert "--nfs-path cannot change" in lab.migrate("plan", "--refresh", expect=2).stderr
    lab.migrate("pull")
    edit(plan, "options:\n", "options:\n  claim-routes: {shop/stays: skip}\n")
    assert "was edited" in lab.migrate("apply", "--yes", expect=2).stderr
    lab.migrate("plan", "--refresh")
    lab.migrate("apply", "--yes")

    moved = {n for n, v in volumes.items() if scenes.folder_of(lab, "shop", n) != v.folder}
    assert moved == {"moves"}


def test_each_code_that_the_manual_offers_can_be_accepted_by_a_new_process(tmp_path):
    codes = re.findall(r"`([\w-]+)` \| \w+ \| yes", (ROOT / "docs/findings.md").read_text())
    accepting = [f"--accept={code}" for code in codes]
    command = [Path(sys.executable).with_name("migrate"), "plan", "-f", EXAMPLE_DUMP, *accepting]
    assert {"nfs4-acls", "no-node-fits"} < set(codes)
    subprocess.run([*command, "--out", tmp_path / "plan.yaml"], check=True)
