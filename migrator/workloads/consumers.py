"""Who mounts what: from claims and folders up to the workloads that can be stopped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from migrator.model.folders import Folder, FolderIndex
from migrator.model.kinds import DEPLOYMENT, POD, PVC, REPLICA_SET, REPLICATION_CONTROLLER
from migrator.model.objects import (
    Kind,
    Obj,
    Ref,
    annotations_of,
    controller_of,
    dig,
    is_custom,
    is_terminating,
    key_of,
    labels_of,
    namespace_of,
    owner_ref,
    owners_of,
)
from migrator.model.patches import combine
from migrator.model.snapshot import Snapshot
from migrator.model.storage import folder_of
from migrator.model.well_known import is_scratch
from migrator.workloads.managers import GITOPS, MANAGERS
from migrator.workloads.operators import (
    KAFKA,
    KAFKA_LABEL,
    KAFKA_NODE_POOL,
    KAFKA_POD_SET,
    POSTGRES_CLUSTER,
)
from migrator.workloads.pods import (
    claim_names_in,
    claim_prefixes_in,
    inline_folders_in,
    is_finished,
    is_read_only,
    pod_spec_of,
    pod_specs_in,
    volumes_in,
)
from migrator.workloads.recipes import RECIPES, Cookbook, is_finished_job

_TIMES_OF_AN_END = ("completionTime", "finishedAt", "endTime", "terminationTime")


@dataclass(eq=False)
class Workload:
    """The outermost object that can be stopped, with all under it that mounts something."""

    obj: Obj
    operator: Ref | None = None
    """An owner that migrate does not understand, or cannot find. A custom resource with a pod
    template that migrate cannot stop is its own."""
    members: list[Obj] = field(default_factory=list)
    """The pods, and the objects between, that mount something. May include `obj`."""
    between: dict[Ref, Obj] = field(default_factory=dict)
    """The owners of those, below `obj`."""
    likeness: Obj | None = None
    """For one with no pod: another's pod, which admission has treated as it would its own."""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.obj)

    @property
    def pods(self) -> list[Obj]:
        return [member for member in self.members if Kind.of(member) == POD]

    @property
    def pod_spec(self) -> Obj:
        """Its template, with the fsGroup that admission gives its pods."""
        spec = self.template
        pods = self.pods or filter(None, [self.likeness])
        groups = (dig(pod, "spec", "securityContext", "fsGroup") for pod in pods)
        group = next((group for group in groups if group is not None), None)
        if group is None:
            return spec
        return combine(spec, {"securityContext": {"fsGroup": group}})

    @property
    def template(self) -> Obj:
        usual = map(pod_spec_of, (self.obj, *self.members))
        others = (spec for member in self.members for spec in pod_specs_in(member).values())
        return next(filter(None, chain(usual, others)), {})

    @property
    def is_bare_pod(self) -> bool:
        return self.ref.kind == POD and self.operator is None

    @property
    def is_only_a_template(self) -> bool:
        """A custom resource that migrate cannot stop. What runs of it is a workload of its own."""
        return self.operator == self.ref and self.ref.kind not in RECIPES

    @property
    def replicas(self) -> int:
        count = dig(self.obj, "spec", "replicas")
        return count if isinstance(count, int) and not self.is_only_a_template else 0

    @property
    def is_spent(self) -> bool:
        """Whether it will never run again, so that only its pods stand in the way."""
        if self.ref.kind == POD:
            ownerless = self.operator is None or self.operator.kind in RECIPES
            return is_finished(self.obj) or (ownerless and is_terminating(self.obj))
        if self.is_only_a_template:
            return _has_run_to_its_end(self.obj)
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
            if kind == POD or ((is_custom(kind) or kind in RECIPES) and kind not in MANAGERS):
                for obj in snapshot.all(kind):
                    if not (Ref.of(obj) in skipped or is_scratch(obj) or is_old_revision(obj)):
                        self._add(obj)
        if snapshot.all(POSTGRES_CLUSTER) or snapshot.all(KAFKA):
            for claim in snapshot.all(PVC):
                self._add_operator_of(claim)
        self.inline = FolderIndex(self.inline_mounts)
        for workload in self._workloads.values():
            if not workload.pods:
                account = _account_of(workload.obj, workload.template)
                workload.likeness = self._restricted_pods.get(account)

    @cached_property
    def _restricted_pods(self) -> dict[tuple[str, str], Obj]:
        """By account. OpenShift's restricted constraints give an fsGroup to each of its pods."""
        return {
            _account_of(pod, pod["spec"]): pod
            for pod in self._snapshot.all(POD)
            if annotations_of(pod).get("openshift.io/scc", "").startswith("restricted")
        }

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
        (*between, top), operator = self._up_to_the_outermost(obj)
        workload = self._workloads.setdefault(Ref.of(top), Workload(top, operator))
        workload.members.append(obj)
        workload.between |= {Ref.of(owner): owner for owner in between[1:]}
        for claim in claims:
            self._by_claim.setdefault(claim, {})[workload] = None
        for prefix in prefixes:
            self._by_prefix.setdefault(prefix, {})[workload] = None
        for volume in volumes_in(obj) if folders else ():
            if folder := folder_of(volume):
                self.inline_mounts[folder, workload] = None
                if not is_read_only(obj, volume):
                    self._written.add(folder, workload)

    def _add_operator_of(self, claim: Obj) -> None:
        """These have no template, and between two pods only their claims show what they mount."""
        labels, owner = labels_of(claim), controlling_owner(claim)
        if labels.get("strimzi.io/kind") == KAFKA.name and KAFKA_LABEL in labels:
            owner = KAFKA.ref(labels[KAFKA_LABEL], namespace_of(claim))
        if owner and owner.kind in (POSTGRES_CLUSTER, KAFKA) and (obj := self._snapshot.get(owner)):
            (*_, top), operator = self._up_to_the_outermost(obj)
            workload = self._workloads.setdefault(Ref.of(top), Workload(top, operator))
            self._by_claim.setdefault(key_of(claim), {})[workload] = None

    def _up_to_the_outermost(self, obj: Obj) -> tuple[list[Obj], Ref | None]:
        """The object and its owners up to the last that can be stopped, and who owns that."""
        line = [obj, *owners_above(self._snapshot, obj)]
        last = 0
        for index, kind in enumerate(map(Kind.of, line)):
            # Above an unknown kind, a Deployment is that kind's operator, and runs other apps too.
            if self.cookbook.knows(kind) and (index == last + 1 or kind not in RECIPES):
                last = index
        del line[last + 1 :]
        top = Ref.of(line[-1])
        owner = controlling_owner(line[-1])
        if top.kind != POD and not self.cookbook.knows(top.kind):
            return line, top
        if owner and owner.kind not in MANAGERS:
            return line, owner
        # Only a Kafka puts a pod set back.
        return line, top if top.kind == KAFKA_POD_SET else None


def owners_above(snapshot: Snapshot, obj: Obj) -> Iterator[Obj]:
    """Of whatever kinds, from the nearest on, until one is a manager or is not to be found."""
    seen = {Ref.of(obj)}
    while (owner := controlling_owner(obj)) and owner.kind not in MANAGERS and owner not in seen:
        seen.add(owner)
        if (found := find_owner(snapshot, owner)) is None:
            return
        yield (obj := found)


def _account_of(obj: Obj, pod_spec: Obj) -> tuple[str, str]:
    return namespace_of(obj), str(pod_spec.get("serviceAccountName") or "default")


def _has_run_to_its_end(custom: Obj) -> bool:
    """A phase such as Failed would not do: an operator may well recover from it."""
    return any(dig(custom, "status", key) for key in _TIMES_OF_AN_END)


def find_owner(snapshot: Snapshot, owner: Ref) -> Obj | None:
    """Dumps often leave ReplicaSets out. A Deployment, which names its own, then stands in."""
    found = snapshot.get(owner)
    if found or owner.kind != REPLICA_SET:
        return found
    return snapshot.get(DEPLOYMENT.ref(owner.name.rpartition("-")[0], owner.namespace))


def controlling_owner(obj: Obj) -> Ref | None:
    """Some operators do not flag themselves as the controller, so any custom owner counts."""
    custom = (owner for owner in owners_of(obj) if is_custom(Kind.of(owner)))
    owner = controller_of(obj) or next(custom, None)
    is_of_a_pool = Kind.of(owner or obj) == KAFKA_NODE_POOL
    if is_of_a_pool and KAFKA_LABEL in labels_of(obj):
        # A pool is not paused by itself, and names its cluster only in a label.
        return KAFKA.ref(labels_of(obj)[KAFKA_LABEL], namespace_of(obj))
    return owner_ref(obj, owner) if owner else None


def custom_owner(obj: Obj) -> Ref | None:
    """An operator's resource, which may run others that work with it. GitOps does not count."""
    owner = controlling_owner(obj)
    return owner if owner and is_custom(owner.kind) and owner.kind not in GITOPS else None


def is_old_revision(obj: Obj) -> bool:
    """A Deployment's past ReplicaSets may name claims that it no longer uses."""
    idle = (
        Kind.of(obj) in (REPLICA_SET, REPLICATION_CONTROLLER) and dig(obj, "spec", "replicas") == 0
    )
    return idle and controller_of(obj) is not None
