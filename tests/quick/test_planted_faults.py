"""The judge and the sweep catch faults that are put there on purpose."""

import pytest

from migrator.cluster.client import Cluster
from tests.memory import files
from tests.memory.mover import StandInMover
from tests.quick.sweeping import crash_everywhere
from tests.safety.kinds_of_scene import build_scene
from tests.safety.scene import EVERY_SCENARIO
from tests.safety.sweep import SWEEPS

WITHOUT_A_WATCHER = EVERY_SCENARIO["copy-job"]


def skip_last_passes(monkeypatch, when):
    sync = StandInMover.sync

    def careless(mover, copy, *, final, **more):
        with monkeypatch.context() as during:
            if when(mover) and final:
                during.setattr(files, "mirror", lambda *_args: {})
            return sync(mover, copy, final=final, **more)

    monkeypatch.setattr(StandInMover, "sync", careless)


def test_the_judge_catches_a_last_pass_that_copies_nothing(memory, monkeypatch):
    scene = build_scene(memory, ["web"], WITHOUT_A_WATCHER)
    skip_last_passes(monkeypatch, lambda _mover: True)

    scene.run("apply")

    (complaint,) = scene.judge.at_rest()
    assert "acknowledged writes" in complaint


def test_the_sweep_catches_a_loss_that_only_a_crash_brings(memory, monkeypatch):
    scene, mark = build_scene(memory, ["web"], WITHOUT_A_WATCHER), memory.dir / "at work"

    movers = {}

    def follows_a_killed_mover(mover):
        number = str(movers.setdefault(mover, len(movers)))
        if not mark.exists():
            mark.write_text(number)
        return mark.read_text() != number

    skip_last_passes(monkeypatch, follows_a_killed_mover)
    monkeypatch.setattr(StandInMover, "close", lambda _mover: mark.unlink(missing_ok=True))

    with pytest.raises(AssertionError, match=r"(?s)acknowledged writes.*had been killed"):
        crash_everywhere(scene, SWEEPS["rollback-rollback"])


def test_the_sweep_catches_a_pv_that_is_free_for_one_instant(memory, monkeypatch):
    scene, patch = build_scene(memory, ["web"]), Cluster.patch

    def in_two_steps(cluster, ref, change, **options):
        if "claimRef" in change.get("spec", {}):
            patch(cluster, ref, {"spec": {"claimRef": None}})
            change = {"spec": change["spec"]}
        return patch(cluster, ref, change, **options)

    monkeypatch.setattr(Cluster, "patch", in_two_steps)

    with pytest.raises(AssertionError, match="is unreserved"):
        crash_everywhere(scene, SWEEPS["rollback-rollback"])
