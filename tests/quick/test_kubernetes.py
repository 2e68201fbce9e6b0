"""What migrate relies on in Kubernetes holds in memory as it does in the real lab."""

import pytest

from tests.lab import scenes, writers
from tests.lab.api import ApiError

PV, CLAIM, NS = "PersistentVolume", "PersistentVolumeClaim", "shop"
RETAINING = scenes.LegacyInstall(reclaim_policy="Retain")


def status_of(write, *args, **options):
    with pytest.raises(ApiError) as refusal:
        write(*args, **options)
    return refusal.value.status


def wait_for_phase(lab, wanted, *which):
    lab.wait(f"{which} to be {wanted}", lambda: lab.api.get(*which)["status"]["phase"] == wanted)


def wait_until_gone(lab, *which):
    lab.wait(f"{which} to go", lambda: not lab.api.get(*which))


def claim_on(pv, **metadata):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "9Gi"}},
        "storageClassName": "another",
        "volumeName": pv,
    }
    return scenes.manifest("v1", CLAIM, "data", NS, metadata=metadata, spec=spec)


def test_preconditions_and_fixed_fields(either):
    api = either.api
    scenes.legacy_install(either, running=False)
    pv = scenes.legacy_volume(either, NS, "data").pv
    other = {"uid": "00000000-0000-4000-8000-000000000000"}

    assert status_of(api.create, claim_on(pv)) == 409
    assert status_of(api.delete, PV, pv, preconditions=other) == 409
    assert status_of(api.patch, PV, pv, {"metadata": {"resourceVersion": "1"}}) == 409
    assert status_of(api.patch, PV, pv, {"metadata": other}) == 422
    assert status_of(api.patch, PV, pv, {"spec": {"nfs": {"path": "/other"}}}) == 422
    assert status_of(api.patch, CLAIM, "data", {"spec": {"volumeName": "other"}}, NS) == 422
    assert status_of(api.patch, "StorageClass", scenes.LEGACY_CLASS, {"provisioner": "a/b"}) == 422
    assert status_of(api.create, scenes.manifest("v1", "Secret", "a", "nowhere")) == 404


def test_a_released_pv_binds_only_when_its_old_uid_is_cleared(either):
    api = either.api
    pv = scenes.legacy_volume(either, NS, "data", install=RETAINING).pv
    api.delete(CLAIM, "data", NS)
    wait_for_phase(either, "Released", PV, pv)
    api.patch(PV, pv, {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}})
    wait_for_phase(either, "Available", PV, pv)

    api.create(claim_on(pv, annotations={"pv.kubernetes.io/bind-completed": "yes"}))
    wait_for_phase(either, "Lost", CLAIM, "data", NS)
    api.delete(CLAIM, "data", NS)
    wait_until_gone(either, CLAIM, "data", NS)
    misfit = api.create(claim_on(pv))

    scenes.wait_bound(either, NS, "data")
    assert api.get(PV, pv)["spec"]["claimRef"]["uid"] == misfit["metadata"]["uid"]


def test_a_pod_holds_its_claim_and_then_the_old_provisioner_deletes_the_data(either):
    api = either.api
    scenes.legacy_install(either)
    volume = scenes.legacy_volume(either, NS, "data")
    writers.writing_deployment(either, NS, "web", "data")

    api.delete(CLAIM, "data", NS)
    writers.wait_writing(either, NS, "data")
    assert api.get(CLAIM, "data", NS)["metadata"]["finalizers"] == ["kubernetes.io/pvc-protection"]
    api.delete("Deployment", "web", NS)

    wait_until_gone(either, PV, volume.pv)
    assert not volume.folder.exists()


def test_a_set_takes_its_claims_along_unless_it_is_orphaned(either):
    api, policy = either.api, {"whenDeleted": "Delete", "whenScaled": "Delete"}
    writers.writing_statefulset(either, NS, "db", persistentVolumeClaimRetentionPolicy=policy)

    api.patch("StatefulSet", "db", {"spec": {"replicas": 1}}, NS)
    wait_until_gone(either, CLAIM, "data-db-1", NS)
    spec = api.delete("StatefulSet", "db", NS, propagationPolicy="Orphan")["spec"]
    wait_until_gone(either, "StatefulSet", "db", NS)
    pod, claim = api.get("Pod", "db-0", NS), api.get(CLAIM, "data-db-0", NS)
    assert "ownerReferences" not in pod["metadata"] | claim["metadata"]

    api.create(scenes.manifest("apps/v1", "StatefulSet", "db", NS, spec=spec))
    either.wait(
        "an owner", lambda: "ownerReferences" in api.get(CLAIM, "data-db-0", NS)["metadata"]
    )
    assert api.get("Pod", "db-0", NS)["metadata"]["uid"] == pod["metadata"]["uid"]
    api.delete("StatefulSet", "db", NS)
    wait_until_gone(either, CLAIM, "data-db-0", NS)
