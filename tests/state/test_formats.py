"""Runs of each released format, killed in mid-swap, open whole. Never regenerate their files."""

import base64
import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from migrator.model.plan_file import read_plan, stored_form, write_plan
from migrator.model.upgrades import upgraded_records
from migrator.operations.git_changes import UNKNOWN_PV
from migrator.operations.session import progress_of
from tests.cli.offline import migrate
from tests.lab import scenes
from tests.safety.launcher import Launch

each_format = pytest.mark.parametrize(
    "stored", [Path(__file__).with_name(f"format-{n}") for n in (1, 2)], ids=["1", "2"]
)


def config_maps(stored):
    return json.loads((stored / "configmaps.json").read_text())


def records_in(stored):
    return {
        found["metadata"]["annotations"]["nfs-migrator/key"]: json.loads(
            gzip.decompress(base64.b64decode(found["binaryData"]["json.gz"]))
        )
        for found in config_maps(stored)
    }


def holds_all_of(read, stored):
    """A later release may add keys, but lose or change none."""
    if isinstance(stored, dict):
        return all(key in read and holds_all_of(read[key], stored[key]) for key in stored)
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds_all_of, read, stored))
    return read == stored


def as_released(app, volumes):
    """Its one downtime has become a list of outages, and its evidence has gone to its volumes."""
    seconds = {outage["since"]: outage["seconds"] for outage in app["outages"]}
    own = {pv: volumes[pv] for pv in app["volumes"]}
    evidence = {pv: volume["evidence"] for pv, volume in own.items() if volume["evidence"]}

    def prints(proofs, side):
        return {pv: proof["fingerprints"].get(side) for pv, proof in proofs.items()}

    cutover = app["cutover"] and app["cutover"] | {
        "downtime_seconds": seconds.get(app["cutover"]["stopped_at"]),
        "fingerprints": prints(app["cutover"]["evidence"], "old"),
        "copy_fingerprints": prints(app["cutover"]["evidence"], "new"),
    }
    return app | {
        "downtime_seconds": seconds.get(app["stopped_at"]),
        "cutover": cutover,
        "source_fingerprints": prints(evidence, "old"),
        "copy_fingerprints": prints(evidence, "new"),
        "late_writes": {pv: proof["late_writes"] for pv, proof in evidence.items()},
        "replaced_files": {pv: volume["replaced_files"].get("old") for pv, volume in own.items()},
    }


def assert_whole(plan_path, stored):
    plan, records = read_plan(plan_path), records_in(stored)
    written = yaml.safe_load((stored / "migration.yaml").read_text())
    written.pop("checksums", None)
    assert holds_all_of(stored_form(plan), written | {"format": 3})
    store = progress_of(plan, plan_path, None)
    assert store.stored_plan() == plan
    volumes = {v.pv: store.volume(v.pv).model_dump(mode="json") for v in plan.volumes}
    read = {f"volume/{pv}": volume for pv, volume in volumes.items()}
    for app in plan.apps:
        read[f"app/{app.name}"] = as_released(store.app(app.name).model_dump(mode="json"), volumes)
    for name in store.names("history"):
        read[f"history/{name}"] = store.command(name).model_dump(mode="json")
    run = store.run().model_dump(mode="json")
    assert run["overrides"] == {}
    read["run"] = run | {"overrides": {"bwlimit": run["unfinished"]["bwlimit"]}}
    read["pauses"] = store.pauses().model_dump(mode="json")
    for key in records.keys() - {"plan"}:
        assert holds_all_of(read[key], records[key]), key
    [cutover] = filter(None, (store.app(app.name).cutover for app in plan.apps))
    assert (cutover.committed, {proof.left for proof in cutover.evidence.values()}) == (
        True,
        {"old"},
    )


@each_format
def test_the_plan_and_journal_open(tmp_path, stored):
    with closing(sqlite3.connect(tmp_path / "migration.db")) as database:
        database.executescript((stored / "journal.sql").read_text())
    assert_whole(Path(shutil.copy(stored / "migration.yaml", tmp_path)), stored)


@each_format
def test_an_upgraded_plan_is_written_and_read_again_unchanged(tmp_path, stored):
    plan = read_plan(stored / "migration.yaml")
    write_plan(plan, tmp_path / "pulled.yaml")
    assert read_plan(tmp_path / "pulled.yaml") == plan


def test_a_plan_of_format_1_says_which_fields_to_change_in_git(tmp_path):
    plan = shutil.copy(Path(__file__).with_name("format-1") / "renaming.yaml", tmp_path)

    changes = json.loads(migrate("manifests", plan, "--git", "-o", "json").stdout)["changes"]

    assert {c["object"]: c["fields"] for c in changes if c["action"] == "edit"} == {
        "PersistentVolumeClaim/shop/uploads": {
            "metadata.annotations[volume.beta.kubernetes.io/storage-class]": "nfs-new",
            "spec.volumeName": UNKNOWN_PV,
        },
        "StatefulSet/shop/db": {"spec.volumeClaimTemplates[0].spec.storageClassName": "nfs-new"},
    }


@each_format
def test_an_upgrade_that_is_cut_short_at_any_record_ends_the_same(stored):
    texts = {key: json.dumps(record) for key, record in records_in(stored).items()}
    changes = list(upgraded_records(texts).items())

    for written in range(len(changes) + 1):
        half = texts | dict(changes[:written])
        assert half | upgraded_records(half) == texts | dict(changes)


def test_format_2_still_says_which_copies_an_app_has_run_on():
    records = records_in(Path(__file__).with_name("format-2"))
    texts = upgraded_records({key: json.dumps(record) for key, record in records.items()})
    volumes = {
        v["claim"]: json.loads(texts[f"volume/{v['pv']}"]) for v in records["plan"]["volumes"]
    }

    assert {
        claim: (proof["left"], list(proof["fingerprints"]))
        for claim, volume in volumes.items()
        if (proof := volume.get("evidence"))
    } == {
        "shop/moved": ("old", ["old"]),
        "shop/late": ("old", ["old"]),
        "shop/synced": ("new", ["new"]),
        "shop/discarded": ("new", []),
    }


@each_format
def test_the_records_in_the_cluster_open_unless_newer_or_damaged(lab, stored):
    scenes.ensure_namespace(lab, "nfs-migrator")
    for found in config_maps(stored):
        lab.api.create(found)
    Launch(lab, ["pull"]).expect(0)
    assert_whole(lab.workdir / "plans/migration.yaml", stored)

    name = config_maps(stored)[0]["metadata"]["name"]
    lab.api.patch("ConfigMap", name, {"binaryData": {"json.gz": "AAAA"}}, "nfs-migrator")
    assert f"{name} is damaged" in Launch(lab, ["pull"]).expect(4).stderr
    newer = {"metadata": {"annotations": {"nfs-migrator/format": "99"}}}
    lab.api.patch("ConfigMap", name, newer, "nfs-migrator")
    assert "Upgrade migrate" in Launch(lab, ["pull"]).expect(2).stderr
