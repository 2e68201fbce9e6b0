"""Undoing a hold gives back the very object, also where no schema tidies it up."""

import pytest

from migrator.model.objects import Ref
from migrator.model.plan import ClusterIdentity
from migrator.model.snapshot import Snapshot
from migrator.planning.view import View
from migrator.workloads.meanwhile import changes_under, keeping
from tests.planning.clusters import Cluster, mounting

POD = {"template": {"spec": mounting("data")}}
ON_SSD = {"template": {"spec": mounting("data") | {"nodeSelector": {"disk": "ssd"}}}}
DELETING = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
FROM_ZERO = {"minReplicas": 0, "scaleTargetRef": {"kind": "CloneSet", "name": "it"}}


def merged(obj, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    obj = obj or {}
    both = obj | {key: merged(obj.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


@pytest.mark.parametrize(
    ("kind", "spec", "holds"),
    [
        ("apps.kruise.io/v1alpha1/DaemonSet", POD, 1),
        ("apps.kruise.io/v1alpha1/DaemonSet", ON_SSD, 1),
        ("apps.kruise.io/v1beta1/StatefulSet", POD | DELETING | {"replicas": 3}, 1),
        ("apps.kruise.io/v1alpha1/CloneSet", POD, 2),
        ("keda.sh/v1alpha1/ScaledJob", {"jobTargetRef": POD}, 1),
    ],
)
def test_undo_is_exact(tmp_path, kind, spec, holds):
    cluster = Cluster(tmp_path)
    marks = {"labels": {"a": "b"}, "annotations": {"c": "d"}}
    cluster.add(kind, "it", metadata=marks, spec=spec)
    cluster.add("autoscaling/v2/HorizontalPodAutoscaler", "it", metadata=marks, spec=FROM_ZERO)
    view = View(Snapshot(ClusterIdentity(), cluster.objects), "abc123")

    planned = view.holds.holds_for(view.consumers.of_claim("shop/data"), [])

    made = planned.pauses | planned.stops
    assert len(made) == holds
    for obj in cluster.objects[:holds]:
        hold = made[Ref.of(obj)]
        held = merged(obj, hold.patch)
        assert (held["spec"], held["metadata"]["annotations"]) != (obj["spec"], {"c": "d"})
        assert merged(held, hold.undo) == obj


def test_replicas_are_set_where_the_scale_subresource_says(tmp_path):
    cluster = Cluster(tmp_path)
    obj = cluster.add("example.com/v1/Cache", "it", spec=POD | {"server": {"size": 2, "port": 1}})
    obj["metadata"]["labels"] = {"a": "b"}
    scale = {"name": "v1", "subresources": {"scale": {"specReplicasPath": ".spec.server.size"}}}
    spec = {"group": "example.com", "names": {"kind": "Cache"}, "versions": [scale]}
    cluster.add("apiextensions.k8s.io/v1/CustomResourceDefinition", "caches", None, spec=spec)
    view = View(Snapshot(ClusterIdentity(), cluster.objects), "abc123")

    (hold,) = view.holds.holds_for(view.consumers.of_claim("shop/data"), []).stops.values()

    held = merged(obj, hold.patch)
    assert held["spec"] == POD | {"server": {"size": 0, "port": 1}}
    assert merged(held, hold.undo) == obj


@pytest.mark.parametrize(("before", "meanwhile", "after"), [(3, 5, 5), (3, 1, 3), (0, 1, 1)])
def test_a_set_that_deletes_claims_never_ends_smaller(tmp_path, before, meanwhile, after):
    cluster = Cluster(tmp_path)
    obj = cluster.add("apps/v1/StatefulSet", "it", spec=POD | DELETING | {"replicas": before})
    view = View(Snapshot(ClusterIdentity(), cluster.objects), "abc123")
    (hold,) = view.holds.holds_for(view.consumers.of_claim("shop/data"), []).stops.values()
    scaled = merged(merged(obj, hold.patch), {"spec": {"replicas": meanwhile}})

    (change,) = changes_under(hold, scaled)

    assert merged(scaled, keeping(hold, [change]).undo)["spec"] == obj["spec"] | {"replicas": after}
