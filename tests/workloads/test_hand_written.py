"""What no provisioner made, and what the shipped role may not delete."""

import pytest

from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins, without_the_right_to
from tests.lab.scenes import manifest
from tests.workloads import scenery
from tests.workloads.scenery import NS, create, replicated

pytestmark = pytest.mark.exhaustive


def static_claim(lab, name, **choice):
    """`choice` is how the claim picks its PV."""
    path = f"{scenes.DEFAULT_INSTALL.export}/by-hand/{name}"
    lab.path(path).mkdir(parents=True)
    common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    source = {"nfs": {"server": scenes.DEFAULT_INSTALL.server, "path": path}}
    spec = common | source | {"capacity": {"storage": "1Gi"}}
    labels = {"labels": {"for": name}}
    lab.api.create(manifest("v1", "PersistentVolume", name, metadata=labels, spec=spec))
    size = {"resources": {"requests": {"storage": "1Gi"}}}
    create(lab, "v1/PersistentVolumeClaim", name, common | size | choice)
    scenes.wait_bound(lab, NS, name)


def test_static_claims_move_and_come_back(lab):
    scenes.legacy_install(lab, running=False)
    scenes.ensure_namespace(lab, NS)
    claims = ["named", "picky"]
    static_claim(lab, "named", volumeName="named")
    static_claim(lab, "picky", selector={"matchLabels": {"for": "picky"}})
    for claim in claims:
        create(lab, "apps/v1/Deployment", claim, replicated(claim))
    writers.wait_writing(lab, NS, *claims)
    planner, operator = shipped_logins(lab)

    chosen = [f"--claim={NS}/{claim}" for claim in claims]
    lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT, *chosen, env=planner)
    lab.migrate("apply", "--yes", env=operator)

    scenery.assert_writing_with_nothing_lost(lab, claims)
    assert all(scenery.has_moved(lab, claim) for claim in claims)

    lab.migrate("rollback", "--only", f"{NS}.picky", "--sync-back", "--yes", env=operator)
    lab.migrate("finalize", "--yes", env=operator)

    scenery.assert_writing_with_nothing_lost(lab, claims)
    assert scenes.pv_of(lab, NS, "picky")["metadata"]["name"] == "picky"
    assert scenes.pv_of(lab, NS, "named")["spec"]["persistentVolumeReclaimPolicy"] == "Retain"


def test_finalize_ends_and_prints_the_deletion_that_it_may_not_make(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "data")
    _, operator = shipped_logins(lab)
    lab.migrate("plan", "--route", "adopt")
    lab.migrate("apply", "--yes", env=operator)

    with without_the_right_to(lab, "delete", "deployments"):
        said = " ".join(lab.migrate("finalize", "--yes", env=operator).stderr.split())

    assert "may not delete it. Run `kubectl delete" in said
    assert lab.api.get("Deployment", "nfs-client-provisioner", "default")
