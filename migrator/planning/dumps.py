"""A snapshot from `kubectl get -o yaml` or `-o json` output."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Required

from pydantic import AfterValidator, StringConstraints, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from migrator.model import kinds
from migrator.model.errors import UsageError
from migrator.model.objects import Kind, Obj, dig, uid_of
from migrator.model.plan import ClusterIdentity
from migrator.model.snapshot import Snapshot
from migrator.model.validation import explain
from migrator.planning.dump_files import MAKE_A_DUMP, documents_in


def _spelled_right(kind: str) -> str:
    """A misspelled kind would pass for one that planning ignores, and hide a workload."""
    if (known := _KNOWN_KINDS.get(kind.lower(), kind)) != kind:
        raise ValueError(f"{kind!r} should be {known!r}")
    return kind


_KNOWN_KINDS = {k.name.lower(): k.name for k in vars(kinds).values() if isinstance(k, Kind)}
_KindName = Annotated[
    str, StringConstraints(pattern="^[A-Za-z][A-Za-z0-9-]*$"), AfterValidator(_spelled_right)
]
# Wider than a DNS name, because the names of events may have capitals and colons.
_Name = Annotated[str, StringConstraints(pattern="^[A-Za-z0-9.:_@-]*$")]
_Namespace = Annotated[str, StringConstraints(pattern="^[a-z0-9-]*$")]
_ApiVersion = Annotated[str, StringConstraints(pattern="^([a-z0-9.-]+/)?[a-z0-9-]+$")]


class _Owner(TypedDict):
    kind: str
    name: str


class _Metadata(TypedDict, total=False):
    name: Required[_Name]
    namespace: _Namespace | None
    uid: str | None
    labels: dict[str, str] | None
    annotations: dict[str, str] | None
    ownerReferences: list[_Owner] | None


class _Nfs(TypedDict):
    server: str
    path: str


class _Source(TypedDict, total=False):
    nfs: _Nfs | None


class _VolumeSpec(_Source, total=False):
    claimRef: dict[str, Any] | None
    mountOptions: list[str] | None


class _PodSpec(TypedDict, total=False):
    volumes: list[_Source] | None
    containers: list[dict[str, Any]] | None


class _Object(TypedDict):
    apiVersion: _ApiVersion
    kind: _KindName
    metadata: _Metadata


class _FreeName(TypedDict):
    name: str


class _Grant(TypedDict):
    """Roles and their bindings may have almost any name."""

    apiVersion: _ApiVersion
    metadata: _FreeName


class _Volume(_Object):
    spec: _VolumeSpec


class _Claim(_Object):
    spec: dict[str, Any]


class _Pod(_Object):
    spec: _PodSpec


class _Class(_Object, total=False):
    provisioner: Required[str]
    parameters: dict[str, str] | None
    mountOptions: list[str] | None


_ANY_OBJECT: TypeAdapter[Any] = TypeAdapter(_Object)
_SHAPES: dict[str, TypeAdapter[Any]] = {
    kinds.PV.name: TypeAdapter(_Volume),
    kinds.PVC.name: TypeAdapter(_Claim),
    kinds.POD.name: TypeAdapter(_Pod),
    kinds.STORAGE_CLASS.name: TypeAdapter(_Class),
}
_SHAPES |= dict.fromkeys(
    ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"), TypeAdapter(_Grant)
)


def read_dumps(names: Sequence[str]) -> Snapshot:
    snapshot = Snapshot(ClusterIdentity())
    for name, documents in documents_in(names):
        snapshot.add(_objects_in(documents, name))
    system = snapshot.get(kinds.NAMESPACE.ref("kube-system"))
    # No kubelet is newer than its API server, so this errs on the old side.
    kubelets = [dig(n, "status", "nodeInfo", "kubeletVersion") for n in snapshot.all(kinds.NODE)]
    snapshot.identity = ClusterIdentity(
        uid=uid_of(system) or None if system else None, version=next(filter(None, kubelets), None)
    )
    return snapshot


def _objects_in(documents: list[Any], name: str, defaults: Obj | None = None) -> Iterator[Obj]:
    for document in documents:
        if isinstance(document, list):
            yield from _objects_in(document, name)
        elif (kind := str(dig(document, "kind"))).endswith("List") and "items" in document:
            # The items of a raw API list carry no kind of their own.
            implied = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
            items = document["items"] or []
            yield from _objects_in(items if isinstance(items, list) else [items], name, implied)
        elif isinstance(document, dict) and "items" in document and "kind" not in document:
            # kubectl writes a List's kind after its items.
            raise UsageError(
                f"Cannot read {name}: no `kind: List` follows its items, so it may be cut short.",
                MAKE_A_DUMP,
            )
        else:
            yield _checked(
                (defaults or {}) | document if isinstance(document, dict) else document, name
            )


def _checked(document: Any, name: str) -> Obj:
    kind = dig(document, "kind")
    try:
        _SHAPES.get(str(kind), _ANY_OBJECT).validate_python(document, strict=True)
    except ValidationError as error:
        what = f"{kind} {dig(document, 'metadata', 'name', default='')}" if kind else "an entry"
        raise UsageError(
            f"In {name}, {what} is not as kubectl writes it: {explain(error)}.",
            MAKE_A_DUMP
            if kind in _KNOWN_KINDS.values()
            else f"Leave out any file that holds no Kubernetes objects. {MAKE_A_DUMP}",
        ) from None
    obj: Obj = document
    return obj
