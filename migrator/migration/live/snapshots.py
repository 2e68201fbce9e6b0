"""Reads from a live cluster all that planning looks at."""

import threading
from collections.abc import Iterable, Sequence
from itertools import chain, product

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.migration.live.surroundings import Outlines
from migrator.model import kinds
from migrator.model.drivers import TRIDENT_BACKENDS
from migrator.model.objects import Kind, Obj, Ref, dig, owners_of
from migrator.model.parallel import each
from migrator.model.snapshot import Snapshot, Unreadable
from migrator.workloads.autoscalers import SCALED_OBJECT
from migrator.workloads.budgets import KRUISE_BUDGET
from migrator.workloads.consumers import controlling_owner, owners_above
from migrator.workloads.definitions import kind_defined_by, may_hold_pod_template, scalable_kinds
from migrator.workloads.managers import ARGO_FIELD_MANAGERS, MANAGERS
from migrator.workloads.operators import SHOWN_BY_OWNERS
from migrator.workloads.pods import mounts_something
from migrator.workloads.recipes import RECIPES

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
        self._may_mount: list[Kind] = []
        """The custom kinds whose schemas have room for a pod template."""
        self._seen_mounting: list[Kind] | None = None
        """Those of them that did mount something when the whole cluster was last read."""

    def whole_cluster(self) -> Snapshot:
        """Without managedFields, which are half of the bytes."""
        required = (*_CLUSTER_WIDE, kinds.PVC, kinds.HPA, *_MOUNTING)
        self._definitions()
        extras = [kinds.NODE, kinds.CSI_DRIVER, kinds.BUDGET, *TRIDENT_BACKENDS]
        snapshot, add_ons = self._add_ons([""], extras, self._may_mount, slim=True)
        for objects in each(lambda k: _collect(self._cluster.items(k), slim=True), required, 4):
            snapshot.add(objects)
        snapshot.add(add_ons)
        self._seen_mounting = [
            kind for kind in self._may_mount if any(map(mounts_something, snapshot.all(kind)))
        ]
        self._add_owners(snapshot, [""], slim=True)
        return snapshot

    def around(self, claims: Sequence[Ref], namespaces: Sequence[str]) -> Snapshot:
        """The claims, what may use them in these namespaces, and the managers anywhere."""
        self._definitions()
        # A cluster may have a hundred such kinds: too many to list again for each app.
        unknown = self._may_mount if self._seen_mounting is None else self._seen_mounting
        snapshot, add_ons = self._add_ons(namespaces, [], unknown, slim=False)
        wanted = [(kind, name) for kind in (kinds.HPA, *_MOUNTING) for name in namespaces]
        found = each(lambda where: self._cluster.current(*where), wanted, workers=4)
        autoscalers, mounting = found[: len(namespaces)], found[len(namespaces) :]
        keys = [f"{claim.namespace}/{claim.name}" for claim in claims]
        snapshot.add(self.outlines.around(keys, [*chain(*mounting), *add_ons]))
        snapshot.add(chain(*autoscalers, add_ons))
        snapshot.add(filter(None, each(self._cluster.get, claims)))
        self._add_owners(snapshot, namespaces, slim=False)
        return snapshot

    def _add_ons(
        self, names: Sequence[str], extras: list[Kind], unknown: list[Kind], slim: bool
    ) -> tuple[Snapshot, list[Obj]]:
        """A snapshot that knows the CRDs and what cannot be read, and the objects that can."""
        crds = self._definitions()
        snapshot = Snapshot(self._cluster.identity, crds)
        snapshot.unreadable |= crds.unreadable
        scalable = scalable_kinds(crds.all(kinds.CRD))
        custom = dict.fromkeys((*_CUSTOM, KRUISE_BUDGET, *scalable, *unknown))
        optional = [(kind, name) for kind in custom if kind not in MANAGERS for name in names]
        optional += [(kind, "") for kind in (*MANAGERS, *extras)]

        def read(wanted: tuple[Kind, str]) -> list[Obj]:
            kind, namespace = wanted
            try:
                return self._list(kind, namespace, slim)
            except ApiError as error:
                # No role can name every custom kind; pods' owners still give away those in use.
                is_shown = kind in SHOWN_BY_OWNERS or kind not in (*_CUSTOM, *MANAGERS)
                harmless = kind in (*extras, KRUISE_BUDGET) or (is_shown and error.status == 403)
                snapshot.unreadable[kind] = Unreadable(error.message, matters=not harmless)
                return []

        return snapshot, list(chain(*each(read, optional, workers=4)))

    def _add_owners(self, snapshot: Snapshot, names: Sequence[str], slim: bool) -> None:
        """Of the other custom kinds, those that stand above something which mounts a volume."""
        defined = set(map(kind_defined_by, snapshot.all(kinds.CRD)))
        untried = defined - {*snapshot.kinds(), *snapshot.unreadable, *MANAGERS}
        while untried and (wanted := untried & _kinds_of_missing_owners(snapshot)):
            untried -= wanted
            for kind, namespace in product(wanted, names):
                try:
                    snapshot.add(self._list(kind, namespace, slim))
                except ApiError as error:
                    snapshot.unreadable[kind] = Unreadable(error.message, matters=False)

    def _list(self, kind: Kind, namespace: str, slim: bool) -> list[Obj]:
        return _collect(self._cluster.items(kind, namespace, patience=_PATIENCE_WITH_ADD_ONS), slim)

    def _definitions(self) -> Snapshot:
        """The CRDs, cut down to what says whether a kind scales. Read once: they are large."""
        with self._turn:
            if self._crds is None:
                crds = Snapshot(self._cluster.identity)
                try:
                    for crd in self._cluster.items(kinds.CRD):
                        self._may_mount += [kind_defined_by(crd)] * may_hold_pod_template(crd)
                        crds.add([_without_schemas(crd)])
                except ApiError as error:
                    crds.unreadable[kinds.CRD] = Unreadable(error.message, error.status != 403)
                self._crds = crds
            return self._crds


def _kinds_of_missing_owners(snapshot: Snapshot) -> set[Kind]:
    mounting = (obj for obj in snapshot if owners_of(obj) and mounts_something(obj))
    outermost = ([obj, *owners_above(snapshot, obj)][-1] for obj in mounting)
    return {owner.kind for obj in outermost if (owner := controlling_owner(obj))}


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
