"""Reads from a live cluster all that planning looks at."""

import threading
from collections.abc import Iterable, Sequence

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.model import kinds
from migrator.model.objects import Kind, Obj, dig
from migrator.model.parallel import each
from migrator.model.snapshot import Snapshot, Unreadable
from migrator.workloads.autoscalers import SCALED_OBJECT
from migrator.workloads.managers import MANAGERS
from migrator.workloads.recipes import RECIPES, scalable_kinds

_BUILT_IN_GROUPS = ("", "apps", "batch")
_NAMESPACED = (
    kinds.POD,
    kinds.PVC,
    kinds.HPA,
    *(kind for kind in RECIPES if kind.group in _BUILT_IN_GROUPS),
)
_CUSTOM = (SCALED_OBJECT, *(kind for kind in RECIPES if kind.group not in _BUILT_IN_GROUPS))
_CLUSTER_WIDE = (kinds.PV, kinds.STORAGE_CLASS)
_PATIENCE_WITH_ADD_ONS = 3.0


class Surveyor:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._turn = threading.Lock()
        self._crds: Snapshot | None = None

    def whole_cluster(self) -> Snapshot:
        """Without managedFields, which are half of the bytes."""
        required = [(kind, "") for kind in (*_CLUSTER_WIDE, *_NAMESPACED)]
        return self._take(required, [""], [kinds.NODE, kinds.CSI_DRIVER], slim=True)

    def namespaces(self, names: Sequence[str]) -> Snapshot:
        """The workloads and claims in these namespaces, and the managers anywhere."""
        return self._take(
            [(kind, name) for kind in _NAMESPACED for name in names], names, [], slim=False
        )

    def _take(
        self, required: list[tuple[Kind, str]], names: Sequence[str], extras: list[Kind], slim: bool
    ) -> Snapshot:
        crds = self._definitions()
        snapshot = Snapshot(self._cluster.identity, crds)
        snapshot.unreadable |= crds.unreadable
        scalable = [
            k for k in scalable_kinds(crds.all(kinds.CRD)) if k not in (*_CUSTOM, *MANAGERS)
        ]
        optional = [(kind, name) for kind in (*_CUSTOM, *scalable) for name in names]
        optional += [(kind, "") for kind in (*MANAGERS, *extras)]

        def read(wanted: tuple[Kind, str]) -> list[Obj]:
            kind, namespace = wanted
            if wanted in required:
                return _collect(self._cluster.items(kind, namespace), slim)
            try:
                found = self._cluster.items(kind, namespace, patience=_PATIENCE_WITH_ADD_ONS)
                return _collect(found, slim)
            except ApiError as error:
                # No role can name every custom kind; pods' owners still give away those in use.
                harmless = kind in extras or (kind in scalable and error.status == 403)
                snapshot.unreadable[kind] = Unreadable(error.message, matters=not harmless)
                return []

        for objects in each(read, [*required, *optional], workers=4):
            snapshot.add(objects)
        return snapshot

    def _definitions(self) -> Snapshot:
        """The CRDs, cut down to what says whether a kind scales. Read once: they are large."""
        with self._turn:
            if self._crds is None:
                crds = Snapshot(self._cluster.identity)
                try:
                    crds.add(map(_without_schemas, self._cluster.items(kinds.CRD)))
                except ApiError as error:
                    crds.unreadable[kinds.CRD] = Unreadable(error.message, error.status != 403)
                self._crds = crds
            return self._crds


def _collect(objects: Iterable[Obj], slim: bool) -> list[Obj]:
    collected = []
    for obj in objects:
        if slim:
            obj["metadata"].pop("managedFields", None)
        collected.append(obj)
    return collected


def _without_schemas(crd: Obj) -> Obj:
    for version in dig(crd, "spec", "versions", default=[]):
        version.pop("schema", None)
    return crd | {"metadata": {"name": crd["metadata"]["name"]}}
