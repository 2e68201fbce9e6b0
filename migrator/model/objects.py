"""Kubernetes objects as plain JSON, and the names that point at them."""

from typing import Any, NamedTuple

Obj = dict[str, Any]


class Kind(NamedTuple):
    """A kind in its API group. The version is the cluster's business."""

    group: str
    name: str

    @classmethod
    def of(cls, obj: Obj) -> "Kind":
        """The kind of an object, or of an owner or scale reference."""
        return cls(obj.get("apiVersion", "").rpartition("/")[0], obj["kind"])

    def ref(self, name: str, namespace: str = "") -> "Ref":
        return Ref(self, namespace, name)

    def __str__(self) -> str:
        return f"{self.name}.{self.group}" if self.group else self.name


class Ref(NamedTuple):
    kind: Kind
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Obj) -> "Ref":
        return cls(Kind.of(obj), namespace_of(obj), name_of(obj))

    def __str__(self) -> str:
        return "/".join(part for part in (self.kind.name, self.namespace, self.name) if part)

    @property
    def kubectl(self) -> str:
        """The words that name this object to kubectl."""
        scope = f"-n {self.namespace} " if self.namespace else ""
        return f"{scope}{str(self.kind).lower()} {self.name}"


def is_custom(kind: Kind) -> bool:
    """Kubernetes' own workloads are in groups with no dot."""
    return "." in kind.group


def dig(obj: Any, *path: str, default: Any = None) -> Any:
    """The value at `path`, or `default` where it is absent or null."""
    for key in path:
        if not isinstance(obj, dict):
            return default
        obj = obj.get(key)
    return default if obj is None else obj


def name_of(obj: Obj) -> str:
    return str(obj["metadata"]["name"])


def namespace_of(obj: Obj) -> str:
    return str(obj["metadata"].get("namespace") or "")


def uid_of(obj: Obj) -> str:
    return str(obj["metadata"].get("uid") or "")


def key_of(obj: Obj) -> str:
    """`namespace/name`, as claims are written in plans and options."""
    return f"{namespace_of(obj)}/{name_of(obj)}"


def labels_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def owners_of(obj: Obj) -> list[Obj]:
    return obj["metadata"].get("ownerReferences") or []


def controller_of(obj: Obj) -> Obj | None:
    """The reference to the owner that controls the object."""
    return next((owner for owner in owners_of(obj) if owner.get("controller")), None)


def owner_ref(obj: Obj, owner: Obj) -> Ref:
    return Kind.of(owner).ref(owner["name"], namespace_of(obj))


def manifest_of(obj: Obj) -> Obj:
    """The object without what the API server adds, ready to be created again."""
    kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
    metadata = {key: obj["metadata"][key] for key in kept if obj["metadata"].get(key)}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def phase_of(obj: Obj) -> str:
    return str(dig(obj, "status", "phase", default=""))


def is_terminating(obj: Obj) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def condition_of(obj: Obj, wanted: str) -> Obj:
    conditions = dig(obj, "status", "conditions", default=[])
    return next((condition for condition in conditions if condition.get("type") == wanted), {})


def has_condition(obj: Obj, wanted: str) -> bool:
    return condition_of(obj, wanted).get("status") == "True"


def namespace_manifest(name: str, labels: dict[str, str]) -> Obj:
    metadata = {"name": name, "labels": labels} if labels else {"name": name}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def is_selected(selector: Obj, labels: dict[str, str]) -> bool:
    def holds(term: Obj) -> bool:
        key, operator = term.get("key", ""), term.get("operator")
        if operator in ("In", "NotIn"):
            is_listed = labels.get(key) in (term.get("values") or [])
            return is_listed if operator == "In" else not is_listed
        if operator in ("Gt", "Lt"):
            value, bound = labels.get(key, ""), int(term["values"][0])
            return value.isdecimal() and (
                int(value) > bound if operator == "Gt" else int(value) < bound
            )
        return key in labels if operator == "Exists" else key not in labels

    exact = dig(selector, "matchLabels", default={}).items() <= labels.items()
    return bool(exact) and all(map(holds, dig(selector, "matchExpressions", default=[])))
