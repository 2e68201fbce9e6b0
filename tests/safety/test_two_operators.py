"""The lock, the labels, and recovery from the cluster alone."""

import json
import random
import shutil
import signal
import uuid

import pytest
import yaml

from migrator.model.plan_file import read_plan, stored_form, with_checksums
from tests.safety.effects import Point, beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app
from tests.safety.sweep import end_the_run

MID_SWAP = Point("after", "swap", "DELETE persistentvolumeclaims")
MOST_BYTES_OF_A_CONFIG_MAP = 1 << 20


@pytest.fixture
def elsewhere(lab):
    (lab.workdir / "elsewhere").mkdir()
    return lab.workdir / "elsewhere"


def test_another_operator_is_locked_out_and_then_takes_over(lab, scene_of, elsewhere):
    scene = scene_of("web", shipped_role=True)
    first = scene.hold(["apply"], web=beginning_of("last-pass"))
    assert "on this machine" in scene.run("apply", expect=4).stderr
    shutil.copytree(lab.workdir / "plans", elsewhere / "plans")
    assert f"pid {first.pid}" in scene.run("rollback", "--all", cwd=elsewhere, expect=4).stderr
    rival = scene.run("plan", "--out", "rival.yaml", "-o", "json", expect=3).json
    assert "other-plan" in {finding["code"] for finding in rival["findings"]}
    assert "has started" in scene.run("plan", expect=4).stderr

    first.kill()
    scene.run("apply", "--resume", kills={app("web"): [MID_SWAP]}, expect=KILLED)
    for folder in (lab.workdir, elsewhere):
        shutil.rmtree(folder / "plans")
    scene.run("pull")
    scene.let_the_lock_expire()
    scene.run("apply", "--resume")
    assert scene.on_old_volumes() == []
    end_the_run(scene)


@pytest.mark.exhaustive
def test_a_run_that_slept_through_a_takeover_writes_no_more(lab, scene_of, elsewhere):
    scene = scene_of("web")
    sleeper = scene.hold(["apply"], web=beginning_of("commit"))
    sleeper.signal(signal.SIGSTOP)

    def lock_holder():
        return scene.run("status", "-o", "json").json["lock_holder"]

    assert f"pid {sleeper.pid}" in lock_holder()
    lab.wait("the lock to expire", lambda: not lock_holder(), 90)
    scene.run("pull", cwd=elsewhere)
    scene.run("apply", "--resume", cwd=elsewhere)

    before = len(sleeper.passed)
    sleeper.release().signal(signal.SIGCONT)
    assert "lock was lost" in sleeper.expect(4).stderr
    assert {passed.point.effect.split()[0] for passed in sleeper.passed[before:]} <= {"journal"}
    assert scene.states() == {"web": "migrated"}
    end_the_run(scene)


def inflate(plan, volumes):
    """Adds apps that the cluster lacks. Their random reasons keep the plan from packing small."""
    chance = random.Random(1)
    volume, its_app = plan["volumes"][0], plan["apps"][0]
    for number in range(volumes - 1):
        uid, claim_uid = (str(uuid.UUID(bytes=chance.randbytes(16))) for _ in range(2))
        name, claim = f"other.app{number}", f"other/claim{number}"
        identity = {"pv": f"pvc-{claim_uid}", "pv_uid": uid, "claim": claim, "claim_uid": claim_uid}
        rest = {"app": name, "reason": chance.randbytes(200).hex(), "retain": False}
        plan["volumes"].append(volume | identity | rest)
        plan["apps"].append({"name": name, "claims": [claim], "workloads": its_app["workloads"]})
    return plan


@pytest.mark.exhaustive
def test_a_plan_of_5000_volumes_is_pulled_whole_in_mid_swap(lab, scene_of, elsewhere):
    scene = scene_of("web")
    path = lab.workdir / "plans/migration.yaml"
    plan = inflate(stored_form(read_plan(path)), 5000)
    path.write_text(json.dumps(with_checksums(plan)))
    scene.run("apply", "--only", app("web"), kills={app("web"): [MID_SWAP]}, expect=KILLED)
    shutil.rmtree(path.parent)

    records = lab.api.list("ConfigMap", "nfs-migrator", labels="nfs-migrator/record-of")
    sizes = [len(record["binaryData"]["json.gz"]) * 3 // 4 for record in records]
    assert max(sizes) < MOST_BYTES_OF_A_CONFIG_MAP < sum(sizes)
    scene.run("pull", "-o", "json", cwd=elsewhere)
    pulled = yaml.load((elsewhere / "plans/migration.yaml").read_text(), yaml.CSafeLoader)
    assert [v["reason"] for v in pulled["volumes"]] == [v["reason"] for v in plan["volumes"]]
    assert pulled["apps"] == plan["apps"]

    scene.let_the_lock_expire()
    scene.run("apply", "--resume", cwd=elsewhere)
    assert scene.on_old_volumes() == []
    assert scene.judge.at_rest() == []
