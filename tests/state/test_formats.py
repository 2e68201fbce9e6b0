"""A run of format 1, killed in mid-swap, still opens whole. Never regenerate its files."""

import base64
import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from migrator.model.plan_file import read_plan, stored_form
from migrator.operations.session import progress_of
from tests.lab import scenes
from tests.safety.launcher import Launch

STORED = Path(__file__).with_name("format-1")
CONFIG_MAPS = json.loads((STORED / "configmaps.json").read_text())
RECORDS = {
    found["metadata"]["annotations"]["nfs-migrator/key"]: json.loads(
        gzip.decompress(base64.b64decode(found["binaryData"]["json.gz"]))
    )
    for found in CONFIG_MAPS
}


def holds_all_of(read, stored):
    """A later release may add keys, but lose or change none."""
    if isinstance(stored, dict):
        return all(key in read and holds_all_of(read[key], stored[key]) for key in stored)
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds_all_of, read, stored))
    return read == stored


def in_format_1(record):
    """An app's one downtime has become a list of outages."""
    if "outages" not in record:
        return record

    def with_downtime(part):
        seconds = {outage["since"]: outage["seconds"] for outage in record["outages"]}
        return part and part | {"downtime_seconds": seconds.get(part["stopped_at"])}

    return with_downtime(record) | {"cutover": with_downtime(record["cutover"])}


def assert_whole(plan_path):
    plan = read_plan(plan_path)
    assert holds_all_of(stored_form(plan), yaml.safe_load((STORED / "migration.yaml").read_text()))
    store = progress_of(plan, plan_path, None)
    assert store.stored_plan() == plan
    read = {"run": store.run(), "pauses": store.pauses()}
    read |= {f"app/{app.name}": store.app(app.name) for app in plan.apps}
    read |= {f"volume/{volume.pv}": store.volume(volume.pv) for volume in plan.volumes}
    assert {*read, "plan"} == set(RECORDS)
    for key, record in read.items():
        assert holds_all_of(in_format_1(record.model_dump(mode="json")), RECORDS[key]), key
    assert [store.app(name).cutover.committed for name in store.pauses().pauses[0].apps] == [True]


def test_the_plan_and_journal_open(tmp_path):
    with closing(sqlite3.connect(tmp_path / "migration.db")) as database:
        database.executescript((STORED / "journal.sql").read_text())
    assert_whole(Path(shutil.copy(STORED / "migration.yaml", tmp_path)))


@pytest.fixture
def stored_run(lab):
    scenes.ensure_namespace(lab, "nfs-migrator")
    for found in CONFIG_MAPS:
        lab.api.create(found)


@pytest.mark.usefixtures("stored_run")
def test_the_records_in_the_cluster_open_unless_newer_or_damaged(lab):
    Launch(lab, ["pull"]).expect(0)
    assert_whole(lab.workdir / "plans/migration.yaml")

    name = CONFIG_MAPS[0]["metadata"]["name"]
    lab.api.patch("ConfigMap", name, {"binaryData": {"json.gz": "AAAA"}}, "nfs-migrator")
    assert f"{name} is damaged" in Launch(lab, ["pull"]).expect(4).stderr
    newer = {"metadata": {"annotations": {"nfs-migrator/format": "99"}}}
    lab.api.patch("ConfigMap", name, newer, "nfs-migrator")
    assert "Upgrade migrate" in Launch(lab, ["pull"]).expect(2).stderr
