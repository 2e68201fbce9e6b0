"""Stand-ins for prometheus-operator, KEDA, OpenKruise and an operator.

Each has a small CRD and one rule that puts back what it manages, unless it is paused in the way
that the real controller documents. A managed object is named in `spec.manages`, with the fields
that it is to have.
"""

import threading
from contextlib import contextmanager

from tests.lab.api import ApiError
from tests.lab.scenes import manifest
from tests.workloads.scenery import NS, kind_of, live, owned_by, patch

PROMETHEUS = "monitoring.coreos.com/v1/Prometheus"
SCALED_OBJECT = "keda.sh/v1alpha1/ScaledObject"
KRUISE_SET = "apps.kruise.io/v1beta1/StatefulSet"
UNKNOWN = "example.com/v1/GraphCluster"
POSTGRES = "postgresql.cnpg.io/v1/Cluster"
KAFKA_POOL = "kafka.strimzi.io/v1beta2/KafkaNodePool"
QUORUM = "example.com/v1/Quorum"

PLURALS = {"SecurityContextConstraints": "securitycontextconstraints"}
_SCALE_PATHS = {
    POSTGRES: ".spec.instances",
    KAFKA_POOL: ".spec.replicas",
    QUORUM: ".spec.replicas",
    PROMETHEUS: ".spec.shards",
    KRUISE_SET: ".spec.replicas",
}


def define(lab, kind, spec_schema=None, scope="Namespaced"):
    group, version, name = kind.split("/")
    plural = PLURALS.get(name) or name.lower() + ("es" if name.endswith(("s", "ch")) else "s")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    if spec_schema:
        schema["properties"] = {"spec": schema | {"properties": spec_schema}}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
    }
    if path := _SCALE_PATHS.get(kind):
        scale = {"specReplicasPath": path, "statusReplicasPath": ".status.replicas"}
        served["subresources"] = {"scale": scale}
    names = {"kind": name, "plural": plural}
    spec = {"group": group, "names": names, "scope": scope, "versions": [served]}
    lab.api.create(
        manifest(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec
        )
    )


def managing(*objects, **fields):
    """The part of a stand-in's spec that holds these objects' spec to `fields`."""

    def named(obj):
        return manifest(obj["apiVersion"], obj["kind"], obj["metadata"]["name"], NS)

    return {"manages": [named(obj) | {"spec": fields} for obj in objects]}


def _enforce(lab, manager, **overrides):
    for wanted in manager["spec"]["manages"]:
        fields, now = wanted["spec"] | overrides, live(lab, wanted)
        drifted = any(now["spec"].get(key) != value for key, value in fields.items())
        # Read again, so that a pause made before the drift is always obeyed.
        if drifted and live(lab, manager) == manager:
            seen = {"resourceVersion": now["metadata"]["resourceVersion"]}
            patch(lab, wanted, {"metadata": seen, "spec": fields})


def _unless(is_paused):
    return lambda lab, manager: is_paused(manager["spec"]) or _enforce(lab, manager)


def _keda(lab, scaled):
    """kedacore/keda, controllers/keda/scaledobject_controller.go."""
    held = scaled["metadata"].get("annotations", {}).get("autoscaling.keda.sh/paused-replicas")
    _enforce(lab, scaled, **({} if held is None else {"replicas": int(held)}))


def _kruise(lab, owner):
    """openkruise/kruise, pkg/controller/statefulset/stateful_set_control.go, for one pod."""
    name, spec = f"{owner['metadata']['name']}-0", owner["spec"]
    pod = lab.api.get("Pod", name, NS)
    if pod and not spec["replicas"]:
        lab.api.delete("Pod", name, NS)
    elif spec["replicas"] and not pod:
        claim = {"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}}
        body = spec["template"]["spec"]
        body = body | {"volumes": [*body["volumes"], claim]}
        metadata = {"ownerReferences": owned_by(owner)}
        lab.api.create(manifest("v1", "Pod", name, NS, metadata=metadata, spec=body))


RULES = {
    # prometheus-operator, pkg/prometheus/server/operator.go
    PROMETHEUS: _unless(lambda spec: spec.get("paused")),
    SCALED_OBJECT: _keda,
    KRUISE_SET: _kruise,
    UNKNOWN: _unless(lambda spec: spec.get("maintenance")),
}


@contextmanager
def running(lab, objects, rules=RULES):
    """Reconciles those of the objects that have a rule, a few times a second."""
    done = threading.Event()

    def reconcile():
        while not done.wait(0.3):
            for obj in objects:
                if rule := rules.get(kind_of(obj)):
                    try:
                        rule(lab, live(lab, obj))
                    except ApiError as error:
                        if error.status != 409:
                            raise

    thread = threading.Thread(target=reconcile)
    thread.start()
    try:
        yield
        assert thread.is_alive(), "the stand-in controllers died"
    finally:
        done.set()
        thread.join()
