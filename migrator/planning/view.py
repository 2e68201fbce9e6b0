"""A snapshot with the indexes that planning asks of it, each built when first needed."""

from functools import cached_property
from os.path import commonprefix

from migrator.model import kinds
from migrator.model.drivers import TRIDENT_BACKENDS, backend_servers, nfs_folder_of
from migrator.model.folders import Folder, FolderIndex
from migrator.model.objects import Kind, Obj, Ref, dig, labels_of, name_of, namespace_of, phase_of
from migrator.model.snapshot import Snapshot
from migrator.model.storage import claim_key_of, claim_ref, class_of, folder_of
from migrator.model.well_known import PLAN_LABEL, is_scratch
from migrator.provisioners.legacy import Provisioners
from migrator.provisioners.places import Places, place_of
from migrator.workloads.consumers import Consumers, controlling_owner
from migrator.workloads.holds import HoldPlanner
from migrator.workloads.pods import pod_spec_of


class View:
    def __init__(
        self, snapshot: Snapshot, plan_id: str = "", not_recreatable: dict[Ref, str] | None = None
    ) -> None:
        self.snapshot = snapshot
        self.plan_id = plan_id
        self.not_recreatable = not_recreatable or {}
        """The StatefulSets that failed a dry run of their re-creation, each with the cause."""

    @cached_property
    def provisioners(self) -> Provisioners:
        return Provisioners(self.snapshot)

    @cached_property
    def consumers(self) -> Consumers:
        return Consumers(self.snapshot, self.provisioners.refs)

    @cached_property
    def holds(self) -> HoldPlanner:
        return HoldPlanner(self.snapshot, self.consumers, self.plan_id)

    @cached_property
    def pvs_of_users(self) -> list[Obj]:
        """All PVs, less those through which a provisioner or a mover mounts an export."""
        mounts, pvs = self.provisioners.root_claims, self.snapshot.all(kinds.PV)
        return [pv for pv in pvs if not is_scratch(pv) and claim_key_of(pv) not in mounts]

    @cached_property
    def user_pvs(self) -> list[Obj]:
        """Those of them that are plain NFS."""
        return [pv for pv in self.pvs_of_users if folder_of(pv["spec"])]

    @cached_property
    def pvs_by_class(self) -> dict[str, list[Obj]]:
        grouped: dict[str, list[Obj]] = {}
        for pv in self.user_pvs:
            grouped.setdefault(class_of(pv), []).append(pv)
        return grouped

    @cached_property
    def bound_pvs(self) -> FolderIndex[Obj]:
        index: FolderIndex[Obj] = FolderIndex()
        for pv in self.user_pvs:
            if (folder := folder_of(pv["spec"])) and self.claim_bound_to(pv):
                index.add(folder, pv)
        return index

    @cached_property
    def folders(self) -> FolderIndex[tuple[str, Folder]]:
        """Every user PV's name and folder, bound or not."""
        located = ((name_of(pv), folder_of(pv["spec"])) for pv in self.user_pvs)
        return FolderIndex((folder, (name, folder)) for name, folder in located if folder)

    @cached_property
    def places(self) -> Places:
        return Places(self.pvs_of_users)

    def pvs_sharing(self, pv: Obj | None) -> list[Obj]:
        """The other PVs that lead to its files, or to a part of them."""
        place = place_of(pv) if pv else None
        names = dict.fromkeys(self.places.sharing(place, None)) if place else ()
        return list(filter(None, (self.snapshot.get(kinds.PV.ref(name)) for name in names)))

    def servers_of(self, pv: Obj) -> dict[str, bool]:
        """The NFS servers that a PV of any driver may be on, each with whether that is sure."""
        if folder := nfs_folder_of(pv["spec"]):
            return {folder.server: True}
        backends = (one for kind in TRIDENT_BACKENDS for one in self.snapshot.all(kind))
        return backend_servers(pv["spec"], backends)

    @cached_property
    def images(self) -> set[str]:
        """Of the Deployments and StatefulSets, which is how controllers run."""
        running = (*self.snapshot.all(kinds.DEPLOYMENT), *self.snapshot.all(kinds.STATEFUL_SET))
        containers = (one for obj in running for one in pod_spec_of(obj).get("containers") or [])
        return {str(dig(container, "image")) for container in containers}

    @cached_property
    def owned_claim_patterns(self) -> dict[tuple[str, Kind], str]:
        """By namespace and owner's kind: a pattern that names those claims and no others."""
        names: dict[str, dict[Kind | None, list[str]]] = {}
        for claim in self.snapshot.all(kinds.PVC):
            owner = controlling_owner(claim)
            by_kind = names.setdefault(namespace_of(claim), {})
            by_kind.setdefault(owner.kind if owner else None, []).append(name_of(claim))
        patterns = {}
        for namespace, by_kind in names.items():
            for kind, own in by_kind.items():
                shared = commonprefix(own)  # noqa: RUF071
                prefix = shared[: shared.rfind("-") + 1]
                others = (name for key, rest in by_kind.items() if key != kind for name in rest)
                if kind and prefix and not any(name.startswith(prefix) for name in others):
                    patterns[namespace, kind] = f"{namespace}/{prefix}*"
        return patterns

    @cached_property
    def budgets(self) -> dict[str, list[Obj]]:
        return self._by_namespace(kinds.BUDGET)

    @cached_property
    def pods_by_namespace(self) -> dict[str, list[Obj]]:
        return self._by_namespace(kinds.POD)

    def _by_namespace(self, kind: Kind) -> dict[str, list[Obj]]:
        grouped: dict[str, list[Obj]] = {}
        for obj in self.snapshot.all(kind):
            grouped.setdefault(namespace_of(obj), []).append(obj)
        return grouped

    def claim_bound_to(self, pv: Obj) -> Obj | None:
        key = claim_key_of(pv)
        claim = self.snapshot.get(claim_ref(key)) if key else None
        bound = dig(claim, "spec", "volumeName") == name_of(pv) and phase_of(pv) != "Released"
        return claim if bound else None

    def other_plan_of(self, obj: Obj) -> str | None:
        """The id of another plan that has changed the object, and is not finalized."""
        plan_id = labels_of(obj).get(PLAN_LABEL)
        return None if plan_id == self.plan_id else plan_id

    def storage_class(self, name: str) -> Obj | None:
        return self.snapshot.get(kinds.STORAGE_CLASS.ref(name))
