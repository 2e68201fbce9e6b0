"""The downtime that `status` expects, from a plan and what staging recorded."""

import json
from contextlib import closing

import pytest

from migrator.model.plan_file import journal_path, read_plan
from migrator.state.journal import Journal
from migrator.state.records import VolumeRecord
from tests.cli.offline import migrate
from tests.lab import scenes, writers
from tests.lab.images import RSYNC_IMAGE
from tests.lab.servers import NEW_EXPORT

SWAP, JOB = 0.2, 4
RESTART = 1.7
LARGE, READING_IT = 450 * 10**9, 3000
STAGED = {"staged": True, "bytes": LARGE, "copy_seconds": 2000, "pass_seconds": 6}
READS_ALL = STAGED | {"reads_all": True}
BY_JOB = ("--mover", "job")
NEW_ADDRESS = ("--route", "repoint", "--nfs-server", "new.example.com")

# The options of `plan`; each volume's record, if it has one; the seconds between stop and swap.
CASES = {
    "only changes": ((), [STAGED | {"reads_all": False}], 6),
    "only changes, side by side": ((), [STAGED, STAGED | {"pass_seconds": 9}], 9),
    "BusyBox": ((), [READS_ALL], 6 + READING_IT),
    "Jobs": (BY_JOB, [READS_ALL], 6 + READING_IT),
    "an agent has timed its reading": (BY_JOB, [READS_ALL | {"last_pass_seconds": 39.9}], 40),
    "Jobs since the plan": ((), [READS_ALL | {"pass_seconds": JOB}], JOB + READING_IT),
    "SSH since the plan": (BY_JOB, [STAGED | {"reads_all": False}], 6),
    "two volumes share the disks": (BY_JOB, [READS_ALL, READS_ALL], 6 + 2 * READING_IT),
    "a slow server": (BY_JOB, [READS_ALL | {"copy_seconds": 9000}], 9000),
    "a resumed first copy": (BY_JOB, [READS_ALL | {"copy_seconds": 8}], 6 + READING_IT),
    "a throttled first copy": (
        BY_JOB,
        [READS_ALL | {"copy_seconds": 90_000, "throttled": True}],
        6 + READING_IT,
    ),
    "a record with no size": (BY_JOB, [STAGED | {"bytes": None}], 6 + 2000),
    "nothing measured": (BY_JOB, [None], None),
    "repoint in place": (("--route", "repoint"), [None], 0),
    "repoint to a new address": (NEW_ADDRESS, [None, None], 2 * JOB),
    "repoint, both answer": (NEW_ADDRESS, [{"compared": True}], JOB),
    "repoint, the old address is dead": (NEW_ADDRESS, [{"compared": False}], 0),
}


@pytest.mark.parametrize(("options", "records", "seconds"), CASES.values(), ids=CASES)
def test_the_expected_downtime(cluster, options, records, seconds):
    claims = [f"data-{index}" for index in range(len(records))]
    cluster.install()
    for claim in claims:
        cluster.volume(claim)
    cluster.workload("web", *claims)
    assert not cluster.plan(*options).errors
    path = cluster.folder / "plan.yaml"
    plan = read_plan(path)
    with closing(Journal(journal_path(path), plan.id)) as journal:
        for volume, fields in zip(plan.volumes, records, strict=True):
            if fields:
                place = {"pv": "new", "pv_uid": "1", "folder": volume.folder, "route": volume.route}
                journal.put(
                    {f"volume/{volume.pv}": VolumeRecord(**place, **fields).model_dump_json()}
                )

    (app,) = json.loads(migrate("status", path, "-o", "json").stdout)["apps"]

    expected = None if seconds is None else round(seconds + RESTART + SWAP, 1)
    assert app["estimated_downtime_seconds"] == expected


@pytest.mark.exhaustive
def test_max_downtime_does_not_stop_an_app_whose_data_takes_longer_to_read(lab):
    scenes.legacy_install(lab)
    volume = scenes.legacy_volume(lab, "shop", "data", files={"small": b"x"})
    writers.writing_deployment(lab, "shop", "web", "data")
    lab.migrate("plan", *BY_JOB, "--image", f"mover={RSYNC_IMAGE}", "--nfs-path", NEW_EXPORT)
    lab.run(["fallocate", "--length", "1500MB", f"{volume.nfs_path}/large"])
    lab.migrate("apply", "--until", "staged", "--yes")

    (app,) = lab.migrate("status", "-o", "json").json["apps"]
    assert app["estimated_downtime_seconds"] > 10
    refusal = lab.migrate("apply", "--max-downtime", "10s", "--yes", expect=5)
    assert "It was not stopped" in " ".join(refusal.output.split())
