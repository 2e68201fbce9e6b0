"""A plan that is made while another is not finalized."""

import pytest

from tests.planning.clusters import CLASS, SUCCESSOR


@pytest.fixture
def migrated(cluster):
    """As the plan abc123 leaves a cluster after `apply`."""
    cluster.provisioner()
    cluster.provisioner("new", SUCCESSOR)
    cluster.storage_class(provisioner="new")
    claim, old = cluster.volume("data")
    cluster.objects.remove(claim)
    old["metadata"]["name"], old["status"]["phase"] = "pvc-old", "Released"
    old["spec"]["claimRef"]["name"], old["spec"]["nfs"]["path"] = "before", "/exports/k8s/a-pvc-old"
    for pv in (old, cluster.volume("data", provisioner="new")[1]):
        pv["metadata"]["labels"] = {"nfs-migrator/plan": "abc123"}
        pv["spec"]["persistentVolumeReclaimPolicy"] = "Retain"
    return cluster


def test_it_leaves_the_first_ones_old_pv_folder_and_provisioner_alone(migrated):
    plan = migrated.plan()

    assert (plan.findings("unbound-volume"), plan.json["legacy"]) == ([], [])
    assert "Leave both as they are" in plan.said("kept-by-other-plan")
    assert "pull" in migrated.text("plan").partition("Next:")[2]


@pytest.mark.parametrize("class_remains", [True, False])
def test_it_cannot_take_the_first_ones_class_by_skipping_apps(migrated, class_remains):
    if not class_remains:
        del migrated.objects[2]
    options = ("--source-class", CLASS, "--nfs-path", "/elsewhere")

    found = migrated.plan(*options).findings("other-plan")

    assert [f["object"] for f in found if f["app"] is None] == [f"StorageClass/{CLASS}"]
    assert "--skip-blocked" not in migrated.text("plan", *options)
