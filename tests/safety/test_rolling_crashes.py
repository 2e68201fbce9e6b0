"""The crash sweep over one pod's move. Each set is cut off at a point of its own."""

import pytest

from tests.lab import scenes, writers
from tests.lab.servers import NEW_EXPORT
from tests.safety.launcher import KILLED, Launch
from tests.safety.sweep import APPLY, RESUME, ROLLBACK, changes_the_world, points_of, window

NS = "shop"
SETS_AT_ONCE = 9
RETENTION = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}


def build(lab, count):
    lab.reset()
    scenes.legacy_install(lab, running=False)
    names = [f"db{number}" for number in range(count)]
    pod = writers.writer_pod(NS, templates=["data"])
    writers.slow_down(pod)
    for name in names:
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        writers.writing_statefulset(lab, NS, name, wait=False, template=template, **RETENTION)
    for name in names:
        scenes.wait_ready(lab, "StatefulSet", NS, name)
    Launch(lab, ["plan", "--rolling", "--nfs-path", NEW_EXPORT]).expect(0)
    return names


def left_alone(lab, names):
    """The sets' specs, and their pods and claims of ordinal 0, which no command here names."""
    return [
        (
            lab.api.get("Pod", f"{name}-0", NS)["metadata"]["uid"],
            lab.api.get("PersistentVolumeClaim", f"data-{name}-0", NS)["metadata"]["uid"],
            lab.api.get("StatefulSet", name, NS)["spec"],
            lab.api.get("StatefulSet", name, NS)["metadata"]["labels"],
        )
        for name in names
    ]


@pytest.mark.exhaustive
@pytest.mark.timeout(0)
@pytest.mark.parametrize("recovery", [RESUME, ROLLBACK], ids=["resume", "rollback"])
def test_every_crash_of_a_pods_move(lab, record_property, recovery):
    def start(command, names, **options):
        only = [f"--only=shop.{name}/{name}-1" for name in names]
        return Launch(lab, [*command, "--yes", *only], **options)

    recorded = points_of(start(APPLY, build(lab, 1)).expect(0).passed, "shop.db0/db0-1")
    points = [
        p
        for p in window(recorded)
        if changes_the_world(p) and p.effect != "PATCH persistentvolumeclaims"
    ]
    reached = []
    for first in range(0, len(points), SETS_AT_ONCE):
        batch = points[first : first + SETS_AT_ONCE]
        print("Next:", *batch, sep="\n  ")
        names = build(lab, len(batch))
        before = left_alone(lab, names)
        kills = {f"shop.{name}/{name}-1": [point] for name, point in zip(names, batch, strict=True)}
        reached += [
            p.point for p in start(APPLY, names, kills=kills).expect(KILLED).passed if p.fatal
        ]

        start(recovery, names).expect(0)

        assert left_alone(lab, names) == before
        assert lab.api.list("Secret", "nfs-migrator", labels="nfs-migrator/record-of") == []
        for name in names:
            scenes.wait_ready(lab, "StatefulSet", NS, name)
            claim = f"data-{name}-1"
            writers.wait_writing(lab, NS, claim)
            assert writers.lost_writes(lab, NS, claim) == []
            assert (NEW_EXPORT in str(scenes.folder_of(lab, NS, claim))) == (recovery == RESUME)
    record_property(
        "crash points", f"rolling {recovery[0]}: {len(reached)} of {len(points)} passed"
    )
    assert sorted(reached) == sorted(points)
