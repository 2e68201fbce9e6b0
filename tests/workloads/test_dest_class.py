"""--dest-class, there and back."""

import pytest

from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins, without_the_right_to
from tests.lab.scenes import BETA_CLASS, LEGACY_CLASS
from tests.workloads import scenery
from tests.workloads.scenery import NS, create, replicated, stateful

PVC = "PersistentVolumeClaim"
CLAIMS = ["web", "data-db-0"]


def lives(lab, claim):
    """How many containers have written to the claim."""
    return len({write.line.split()[0] for write in writers.acknowledged_writes(lab, NS, claim)})


def assert_on_class(lab, name, restarts):
    scenery.assert_writing_with_nothing_lost(lab, CLAIMS)
    assert [lives(lab, claim) for claim in CLAIMS] == [restarts + 1] * 2
    assert lab.api.get(PVC, "web", NS)["metadata"]["annotations"][BETA_CLASS] == name
    claim, db = lab.api.get(PVC, "data-db-0", NS), scenes.wait_ready(lab, "StatefulSet", NS, "db")
    assert claim["spec"]["storageClassName"] == name
    assert scenes.pv_of(lab, NS, "data-db-0")["spec"]["storageClassName"] == name
    assert db["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] == name
    for owned in (claim, lab.api.get("Pod", "db-0", NS)):
        assert [o["uid"] for o in owned["metadata"]["ownerReferences"]] == [db["metadata"]["uid"]]


def writing_apps(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "web", beta_class=True)
    scenery.volumes(lab, "data-db-0")
    retention = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    objects = [
        create(lab, "apps/v1/Deployment", "web", replicated("web")),
        create(lab, "apps/v1/StatefulSet", "db", stateful("db", **retention), labels={"a": "b"}),
    ]
    for obj in objects:
        scenes.wait_ready(lab, obj["kind"], NS, obj["metadata"]["name"])
    writers.wait_writing(lab, NS, *CLAIMS)
    return objects


@pytest.mark.exhaustive
def test_the_class_is_renamed_with_one_restart_and_comes_back_with_another(lab):
    objects = writing_apps(lab)
    planner, operator = shipped_logins(lab)
    before = scenery.as_declared(lab, objects)

    lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT, "--dest-class", "nfs", env=planner)
    with without_the_right_to(lab, "create", "statefulsets"):
        refused = lab.migrate("apply", "--dry-run", env=operator, expect=3)
    assert "Cannot create StatefulSet/shop/db" in " ".join(refused.output.split())
    lab.migrate("apply", "--yes", env=operator)

    assert_on_class(lab, "nfs", restarts=1)
    assert lab.api.get("StorageClass", LEGACY_CLASS)["provisioner"] == scenes.LEGACY_PROVISIONER

    lab.migrate("rollback", "--all", "--sync-back", "--yes", env=operator)

    assert_on_class(lab, LEGACY_CLASS, restarts=2)
    assert scenery.as_declared(lab, objects) == before


@pytest.mark.exhaustive
def test_a_set_that_was_deleted_just_before_a_crash_is_made_again(lab):
    _, db = writing_apps(lab)
    scenery.patch(lab, db, {"metadata": {"finalizers": ["example.com/slow"]}})
    lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT, "--dest-class", "nfs")

    def is_orphaned():
        metadata = scenery.live(lab, db)["metadata"]
        return "deletionTimestamp" in metadata and "orphan" not in metadata["finalizers"]

    applying = lab.spawn_migrate("apply", "--yes", "--only", "shop.db")
    lab.wait("the set to be deleted", is_orphaned, 300)
    applying.kill()
    scenery.patch(lab, db, {"metadata": {"finalizers": None}})
    lab.migrate("apply", "--resume", "--yes")
    lab.migrate("apply", "--yes")

    assert_on_class(lab, "nfs", restarts=1)
