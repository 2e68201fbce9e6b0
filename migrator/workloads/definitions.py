"""What a CustomResourceDefinition says of its kind."""

import re

from migrator.model.objects import Kind, Obj, dig
from migrator.workloads.operators import KAFKA_NODE_POOL

# A scale subresource may count something else, such as Prometheus's shards.
_PATH_TO_REPLICAS = re.compile(
    r"\.spec\.((?:\w+\.)*(?:replicas|\w+Replicas|replicaCount|instances|size|count))"
)
_ANY_FIELDS = "x-kubernetes-preserve-unknown-fields"


def kind_defined_by(crd: Obj) -> Kind:
    return Kind(dig(crd, "spec", "group", default=""), dig(crd, "spec", "names", "kind"))


def scalable_kinds(crds: list[Obj]) -> dict[Kind, str]:
    """The custom kinds whose scale subresource means replicas, each with its path below `spec`."""
    fields = {}
    for crd in crds:
        for version in dig(crd, "spec", "versions", default=[]):
            path = dig(version, "subresources", "scale", "specReplicasPath", default="")
            if match := _PATH_TO_REPLICAS.fullmatch(path):
                fields[kind_defined_by(crd)] = match[1]
    fields.pop(KAFKA_NODE_POOL, None)
    return fields


def may_hold_pod_template(crd: Obj) -> bool:
    """Whether its spec has a pod's volumes, or room for fields that the schema does not name."""
    if dig(crd, "spec", "scope") == "Cluster":
        return False
    if dig(crd, "spec", "preserveUnknownFields"):
        return True
    due = []
    for version in dig(crd, "spec", "versions", default=[]):
        root = dig(version, "schema", "openAPIV3Schema", default={})
        due.append(dig(root, "properties", "spec", default={_ANY_FIELDS: root.get(_ANY_FIELDS)}))
    while due:
        schema = due.pop()
        sources = dig(schema, "properties", "volumes", "items", "properties", default={})
        if schema.get(_ANY_FIELDS) or {"persistentVolumeClaim", "nfs"} & set(sources):
            return True
        inner = (schema.get("items"), schema.get("additionalProperties"))
        due += [one for one in inner if isinstance(one, dict)]
        due += dig(schema, "properties", default={}).values()
    return False
