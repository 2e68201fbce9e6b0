"""What keeps test claims away from other people's files."""

import pytest

from migrator.model.plan import ClusterIdentity
from migrator.model.snapshot import Snapshot
from migrator.operations.verify.objects import twin_of, why_a_twin, why_not_its_own
from migrator.planning.view import View
from tests.diagnosis.clusters import bound, storage_class, volume

TEST_CLAIM = "nfs-migrator-verify-0123abcd-0"


def view_of(*objects):
    return View(Snapshot(ClusterIdentity(), objects))


@pytest.mark.parametrize(
    ("key", "pattern", "is_safe"),
    [
        ("pathPattern", "${.PVC.namespace}-${.PVC.name}", True),
        ("pathPattern", "${.PVC.annotations.nfs.io/path}-${.PVC.name}", True),
        ("pathPattern", "${.PVC.annotations.nfs.io/path}", False),
        ("pathPattern", "${.PVC.namespace}", False),
        ("pathPattern", "${.PVC.name}/data", False),
        ("pathPattern", "/", False),
        ("subDir", "${pv.metadata.name}", True),
        ("SUBDIR", "shared", False),
    ],
)
def test_only_a_flat_and_unique_pattern_is_used(key, pattern, is_safe):
    given = storage_class(parameters={key: pattern, "onDelete": "delete"})

    assert (why_a_twin(view_of(), given) is None) == is_safe
    twin = twin_of(given, "twin")
    assert twin["parameters"] == {"onDelete": "delete"}
    assert "annotations" not in twin["metadata"]


def test_a_free_pv_is_not_put_within_a_test_claims_reach():
    assert "free PV" in why_a_twin(view_of(volume(storageClassName="nfs")), storage_class())


@pytest.mark.parametrize(
    ("path", "is_own"),
    [
        (f"/k8s/shop-{TEST_CLAIM}", True),
        ("/k8s", False),
        ("/", False),
        ("/k8s/shop", False),
        (f"/k8s/{TEST_CLAIM}/data", False),
        (f"/k8s/holder-{TEST_CLAIM}", False),
    ],
)
def test_a_volume_is_used_only_if_its_folder_is_its_own(path, is_own):
    pv, _ = bound(TEST_CLAIM, path)
    view = view_of(*bound("other", f"/k8s/holder-{TEST_CLAIM}/inner"))

    assert (why_not_its_own(view, pv) is None) == is_own


def test_a_hand_written_pv_is_never_a_test_volume():
    taken = volume(claimRef={"namespace": "shop", "name": TEST_CLAIM}, nfs=None)

    assert "was there before" in why_not_its_own(view_of(), taken)
