"""Who mounts what: from claims and folders up to the workloads that can be stopped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from migrator.model.folders import Folder, FolderIndex
from migrator.model.kinds import DEPLOYMENT, POD, REPLICA_SET, REPLICATION_CONTROLLER
from migrator.model.objects import (
    Kind,
    Obj,
    Ref,
    controller_of,
    dig,
    is_terminating,
    labels_of,
    namespace_of,
    owner_ref,
    owners_of,
)
from migrator.model.snapshot import Snapshot
from migrator.model.storage import folder_of
from migrator.model.well_known import is_scratch
from migrator.workloads.managers import GITOPS, MANAGERS
from migrator.workloads.operators import KAFKA, KAFKA_LABEL, KAFKA_NODE_POOL, KAFKA_POD_SET
from migrator.workloads.pods import (
    claim_names_in,
    claim_prefixes_in,
    inline_folders_in,
    is_finished,
    is_read_only,
    pod_spec_of,
    volumes_in,
)
from migrator.workloads.recipes import RECIPES, Cookbook, is_finished_job

_LONGEST_CHAIN = 10


@dataclass(eq=False)
class Workload:
    """The outermost object that can be stopped, with all under it that mounts something."""

    obj: Obj
    operator: Ref | None = None
    """An owner that migrate does not understand, or cannot find."""
    members: list[Obj] = field(default_factory=list)
    """The pods, and the objects between, that mount something. May include `obj`."""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.obj)

    @property
    def pods(self) -> list[Obj]:
        return [member for member in self.members if Kind.of(member) == POD]

    @property
    def pod_spec(self) -> Obj:
        return pod_spec_of(self.obj) or pod_spec_of(self.members[0])

    @property
    def is_bare_pod(self) -> bool:
        return self.ref.kind == POD and self.operator is None

    @property
    def is_spent(self) -> bool:
        """Whether it will never run again, so that only its pods stand in the way."""
        if self.ref.kind == POD:
            ownerless = self.operator is None or self.operator.kind in RECIPES
            return is_finished(self.obj) or (ownerless and is_terminating(self.obj))
        return is_finished_job(self.obj)

    @property
    def name(self) -> str:
        """Pods come and go under an operator, so there the operator is the lasting name."""
        return str(self.operator if self.operator and self.ref.kind == POD else self.ref)


class Consumers:
    def __init__(self, snapshot: Snapshot, ignored: Iterable[Ref] = ()) -> None:
        """`ignored` are the provisioners themselves, which mount whole exports."""
        self.cookbook = Cookbook(snapshot)
        self._snapshot = snapshot
        self._workloads: dict[Ref, Workload] = {}
        # Ordered sets: a workload of a thousand pods must count once.
        self._by_claim: dict[str, dict[Workload, None]] = {}
        self._by_prefix: dict[str, dict[Workload, None]] = {}
        self.inline_mounts: dict[tuple[Folder, Workload], None] = {}
        self._written: FolderIndex[Workload] = FolderIndex()
        skipped = set(ignored)
        for kind in snapshot.kinds():
            if kind == POD or (self.cookbook.knows(kind) and kind not in MANAGERS):
                for obj in snapshot.all(kind):
                    if not (Ref.of(obj) in skipped or is_scratch(obj) or is_old_revision(obj)):
                        self._add(obj)
        self.inline = FolderIndex(self.inline_mounts)

    def of_claim(self, key: str) -> list[Workload]:
        prefix, _, ordinal = key.rpartition("-")
        from_templates = self._by_prefix.get(prefix, {}) if ordinal.isdigit() else {}
        return list(self._by_claim.get(key, {}) | from_templates)

    def of_folder(self, folder: Folder) -> Iterator[Workload]:
        """Those that mount it inline, less those that only read a folder above it."""
        return chain(self.inline.at_or_inside(folder), self._written.around(folder))

    def _add(self, obj: Obj) -> None:
        namespace = namespace_of(obj)
        claims = [f"{namespace}/{name}" for name in claim_names_in(obj)]
        prefixes = claim_prefixes_in(obj)
        folders = list(inline_folders_in(obj))
        if not (claims or prefixes or folders):
            return
        top, operator = self._outermost(obj)
        workload = self._workloads.setdefault(Ref.of(top), Workload(top, operator))
        workload.members.append(obj)
        for claim in claims:
            self._by_claim.setdefault(claim, {})[workload] = None
        for prefix in prefixes:
            self._by_prefix.setdefault(prefix, {})[workload] = None
        for volume in volumes_in(obj) if folders else ():
            if folder := folder_of(volume):
                self.inline_mounts[folder, workload] = None
                if not is_read_only(obj, volume):
                    self._written.add(folder, workload)

    def _outermost(self, obj: Obj) -> tuple[Obj, Ref | None]:
        for _ in range(_LONGEST_CHAIN):
            owner = controlling_owner(obj)
            if owner is None or owner.kind in MANAGERS:
                break
            parent = find_owner(self._snapshot, owner)
            if parent is None or not self.cookbook.knows(owner.kind):
                return obj, owner
            obj = parent
        # Only a Kafka puts a pod set back.
        return obj, Ref.of(obj) if Kind.of(obj) == KAFKA_POD_SET else None


def find_owner(snapshot: Snapshot, owner: Ref) -> Obj | None:
    """Dumps often leave ReplicaSets out. A Deployment, which names its own, then stands in."""
    found = snapshot.get(owner)
    if found or owner.kind != REPLICA_SET:
        return found
    return snapshot.get(DEPLOYMENT.ref(owner.name.rpartition("-")[0], owner.namespace))


def controlling_owner(obj: Obj) -> Ref | None:
    """Some operators do not flag themselves as the controller, so any custom owner counts."""
    custom = (owner for owner in owners_of(obj) if "." in Kind.of(owner).group)
    owner = controller_of(obj) or next(custom, None)
    if owner and Kind.of(owner) == KAFKA_NODE_POOL and KAFKA_LABEL in labels_of(obj):
        # A pool is not paused by itself, and names its cluster only in a label.
        return KAFKA.ref(labels_of(obj)[KAFKA_LABEL], namespace_of(obj))
    return owner_ref(obj, owner) if owner else None


def custom_owner(obj: Obj) -> Ref | None:
    """An operator's resource, which may run others that work with it. GitOps does not count."""
    owner = controlling_owner(obj)
    return owner if owner and "." in owner.kind.group and owner.kind not in GITOPS else None


def is_old_revision(obj: Obj) -> bool:
    """A Deployment's past ReplicaSets may name claims that it no longer uses."""
    idle = (
        Kind.of(obj) in (REPLICA_SET, REPLICATION_CONTROLLER) and dig(obj, "spec", "replicas") == 0
    )
    return idle and controller_of(obj) is not None
