"""`verify` compares each copy with its old folder, and gives a receipt."""

from datetime import datetime

import pytest

from tests.lab.trees import rewrite_quietly, sha256_by_coreutils
from tests.routes.scenarios import FILES, SCENARIOS
from tests.safety.scene import COPY
from tests.safety.test_guards import DELETE, add_idle_claims, only

VERIFY = ("verify", "--yes", "-o", "json")


def data_checks(scene, *flags, expect):
    checks = scene.run(*VERIFY, *flags, expect=expect).json["checks"]
    by_folder = {
        check["subject"].partition(":")[2]: check for check in checks if check["name"] == "data"
    }
    return {name: by_folder[volume.nfs_path] for name, volume in scene.volumes.items()}


def receipts(scene):
    found = scene.run("status", "-o", "json").json["receipts"]
    return {receipt["claim"].partition("/")[2]: receipt for receipt in found}


@pytest.mark.parametrize(
    "scenario",
    [COPY, pytest.param(SCENARIOS["copy-job"], marks=pytest.mark.exhaustive)],
    ids=["ssh", "job"],
)
@pytest.mark.in_memory_too
def test_an_apps_changes_are_counted_and_damage_keeps_the_original(scene_of, scenario):
    scene = scene_of("busy", "rotten", scenario=scenario, adjust=add_idle_claims("idle"))
    scene.run("apply")
    (scene.folder("busy") / "kept.txt").unlink()
    (scene.folder("busy") / "more").write_text("more")
    rewrite_quietly(scene.folder("rotten") / "sub/nested.bin", b"\0\0\0")
    (scene.folder("idle") / "inner/file").write_text("overwritten")

    quick = data_checks(scene, "--quick", expect=1)
    assert [name for name, check in quick.items() if check["outcome"] == "failed"] == ["idle"]
    assert receipts(scene) == {}
    checks = data_checks(scene, expect=1)

    assert checks["busy"]["outcome"] == "passed"
    assert "1 of 3 files equal; 1 changed, 1 added and 1 removed" in checks["busy"]["detail"]
    assert "damaged: 1 file (./sub/nested.bin)" in checks["rotten"]["detail"]
    assert "--accept copy-changed" in checks["idle"]["fix"]
    receipt, old = receipts(scene)["busy"], scene.volumes["busy"]
    assert receipt["sha256"] == sha256_by_coreutils(old.folder)
    assert receipt["bytes"] == sum(f.stat().st_size for f in old.folder.rglob("*") if f.is_file())
    assert receipt["old"].endswith(old.nfs_path)
    assert receipt["new"].endswith(scene.folder("busy").name)
    assert datetime.fromisoformat(receipt["committed_at"]) < datetime.fromisoformat(
        receipt["compared_at"]
    )
    assert receipt["sha256"] in scene.run("runbook").stdout

    (scene.folder("rotten") / "sub/nested.bin").touch()  # From now on it looks like an edit.
    for name, code in (("rotten", "copy-damaged"), ("idle", "copy-changed")):
        assert f"--accept {code}" in scene.run(*DELETE, *only(name), expect=3).stderr
    scene.run(*DELETE, *only("busy"), *only("idle"), "--accept", "copy-changed")
    assert [name for name, volume in scene.volumes.items() if volume.folder.exists()] == ["rotten"]


def test_deleting_the_original_compares_and_stores_the_receipt_if_verify_has_not(scene_of):
    scene = scene_of("sound", "rotten")
    scene.run("apply")
    digest = sha256_by_coreutils(scene.volumes["sound"].folder)
    rewrite_quietly(scene.folder("rotten") / "kept.txt", FILES["kept.txt"].upper().encode())

    assert "(./kept.txt)" in scene.run(*DELETE, expect=3).stderr
    scene.run(*DELETE, *only("sound"))

    assert {name: receipt["sha256"] for name, receipt in receipts(scene).items()} == {
        "sound": digest
    }
