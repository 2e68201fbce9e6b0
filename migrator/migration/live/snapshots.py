"""Reads from a live cluster all that planning looks at."""

import threading
from collections.abc import Iterable, Sequence
from itertools import chain

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.migration.live.surroundings import Outlines
from migrator.model import kinds
from migrator.model.objects import Kind, Obj, Ref, dig
from migrator.model.parallel import each
from migrator.model.snapshot import Snapshot, Unreadable
from migrator.workloads.autoscalers import SCALED_OBJECT
from migrator.workloads.managers import ARGO_FIELD_MANAGERS, MANAGERS
from migrator.workloads.operators import SHOWN_BY_OWNERS
from migrator.workloads.recipes import RECIPES, scalable_kinds

_BUILT_IN_GROUPS = ("", "apps", "batch")
_MOUNTING = (kinds.POD, *(kind for kind in RECIPES if kind.group in _BUILT_IN_GROUPS))
_CUSTOM = (SCALED_OBJECT, *(kind for kind in RECIPES if kind.group not in _BUILT_IN_GROUPS))
_CLUSTER_WIDE = (kinds.PV, kinds.STORAGE_CLASS)
_PATIENCE_WITH_ADD_ONS = 3.0


class SnapshotReader:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.outlines = Outlines()
        self._turn = threading.Lock()
        self._crds: Snapshot | None = None

    def whole_cluster(self) -> Snapshot:
        """Without managedFields, which are half of the bytes."""
        required = (*_CLUSTER_WIDE, kinds.PVC, kinds.HPA, *_MOUNTING)
        snapshot, add_ons = self._add_ons(
            [""], [kinds.NODE, kinds.CSI_DRIVER, kinds.BUDGET], slim=True
        )
        for objects in each(lambda k: _collect(self._cluster.items(k), slim=True), required, 4):
            snapshot.add(objects)
        snapshot.add(add_ons)
        return snapshot

    def around(self, claims: Sequence[Ref], namespaces: Sequence[str]) -> Snapshot:
        """The claims, what may use them in these namespaces, and the managers anywhere."""
        snapshot, add_ons = self._add_ons(namespaces, [], slim=False)
        wanted = [(kind, name) for kind in (kinds.HPA, *_MOUNTING) for name in namespaces]
        found = each(lambda where: self._cluster.current(*where), wanted, workers=4)
        autoscalers, mounting = found[: len(namespaces)], found[len(namespaces) :]
        keys = [f"{claim.namespace}/{claim.name}" for claim in claims]
        snapshot.add(self.outlines.around(keys, [*chain(*mounting), *add_ons]))
        snapshot.add(chain(*autoscalers, add_ons))
        snapshot.add(filter(None, each(self._cluster.get, claims)))
        return snapshot

    def _add_ons(
        self, names: Sequence[str], extras: list[Kind], slim: bool
    ) -> tuple[Snapshot, list[Obj]]:
        """A snapshot that knows the CRDs and what cannot be read, and the objects that can."""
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
            try:
                found = self._cluster.items(kind, namespace, patience=_PATIENCE_WITH_ADD_ONS)
                return _collect(found, slim)
            except ApiError as error:
                # No role can name every custom kind; pods' owners still give away those in use.
                is_shown = kind in scalable or kind in SHOWN_BY_OWNERS
                harmless = kind in extras or (is_shown and error.status == 403)
                snapshot.unreadable[kind] = Unreadable(error.message, matters=not harmless)
                return []

        return snapshot, list(chain(*each(read, optional, workers=4)))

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
            writers = {entry.get("manager") for entry in obj["metadata"].pop("managedFields", [])}
            if argo := writers.intersection(ARGO_FIELD_MANAGERS):
                obj["metadata"]["managedFields"] = [{"manager": name} for name in sorted(argo)]
        collected.append(obj)
    return collected


def _without_schemas(crd: Obj) -> Obj:
    for version in dig(crd, "spec", "versions", default=[]):
        version.pop("schema", None)
    return crd | {"metadata": {"name": crd["metadata"]["name"]}}
