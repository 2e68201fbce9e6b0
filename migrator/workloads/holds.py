"""The patches that keep a set of workloads stopped, and the ones that undo them."""

from dataclasses import dataclass, field
from itertools import takewhile

from migrator.model.kinds import HPA, JOB
from migrator.model.objects import Kind, Obj, Ref, dig, labels_of, name_of, uid_of
from migrator.model.options import Hooks
from migrator.model.patches import combine, inverse
from migrator.model.snapshot import Snapshot
from migrator.model.well_known import PLAN_LABEL
from migrator.state.records import Hold
from migrator.workloads import autoscalers
from migrator.workloads.consumers import Consumers, Workload, controlling_owner, owners_above
from migrator.workloads.managers import APPLICATION, MANAGERS, ManagerIndex
from migrator.workloads.operators import KAFKA_POD_SET
from migrator.workloads.pods import claim_templates_in, pod_specs_in, volumes_of
from migrator.workloads.recipes import RECIPES


@dataclass
class Holds:
    pauses: dict[Ref, Hold] = field(default_factory=dict)
    """Applied in this order before the stop, and undone in reverse once the app is Ready."""
    stops: dict[Ref, Hold] = field(default_factory=dict)
    """Applied, and undone, in this order."""
    unreachable: list[Ref] = field(default_factory=list)
    """Managers that are named on the objects but are not to be found."""
    scaled_blindly: list[Workload] = field(default_factory=list)
    """Custom resources with no recipe, which are stopped through their scale subresource."""
    overruled: dict[Ref, Ref] = field(default_factory=dict)
    """Managers and autoscalers whose own owner, an unknown operator, would undo their pause."""
    out_of_reach: dict[Ref, str] = field(default_factory=dict)
    """Custom resources that would keep pods when scaled to zero, each with what shows that."""


class HoldPlanner:
    def __init__(self, snapshot: Snapshot, consumers: Consumers, plan_id: str) -> None:
        self.managers = ManagerIndex(snapshot)
        self._snapshot = snapshot
        self._cookbook = consumers.cookbook
        self._autoscalers = autoscalers.AutoscalerIndex(snapshot)
        self._mark = {"metadata": {"labels": {PLAN_LABEL: plan_id}}}

    def holds_for(
        self, workloads: list[Workload], claims: list[Obj], hooks: Hooks | None = None
    ) -> Holds:
        holds = Holds()
        for obj in (*claims, *(workload.obj for workload in workloads)):
            self._pause_managers_of(obj, holds)
        for workload in workloads:
            if not self._cookbook.knows(workload.ref.kind):
                continue
            is_unknown = workload.ref.kind not in RECIPES
            beyond = is_unknown and self._beyond_its_scale(workload, claims)
            is_risky = beyond or (is_unknown and may_delete_claims(workload, claims))
            if is_risky and hooks and hooks.stop:
                self._hold_children(workload, holds)
                continue
            if beyond:
                holds.out_of_reach[workload.ref] = beyond
            self._hold_autoscalers(workload.ref, holds)
            self._hold_workload(workload, holds)
            holds.scaled_blindly += [workload] * is_unknown
        if hooks and not hooks.scale:
            holds.stops.clear()
            holds.scaled_blindly.clear()
        return holds

    def until_git_agrees(self, obj: Obj) -> dict[Ref, Hold]:
        """The pauses that keep a changed object from being synced back, if they can be ended.

        Only Argo CD goes on comparing while it is paused, and so can tell when Git has caught up.
        """
        holds = Holds()
        self._pause_managers_of(obj, holds)
        is_argos = {ref.kind for ref in self.managers.syncing(obj)} == {APPLICATION}
        return holds.pauses if is_argos and not (holds.unreachable or holds.overruled) else {}

    def _pause_managers_of(self, obj: Obj, holds: Holds) -> None:
        for ref in self.managers.above(obj):
            if manager := self._snapshot.get(ref):
                # Listed even with nothing to change: another app may be holding it paused.
                self._add(holds.pauses, manager, MANAGERS[ref.kind].pause(manager))
                _note_operator(manager, holds)
            elif ref not in holds.unreachable:
                holds.unreachable.append(ref)

    def _hold_autoscalers(self, workload: Ref, holds: Holds) -> None:
        for hpa in self._autoscalers.of(HPA, workload):
            self._pause_managers_of(hpa, holds)
            self._add(holds.pauses, hpa, autoscalers.LEAVE_ZERO_ALONE)
            _note_operator(hpa, holds)
        for scaled_object in self._autoscalers.of(autoscalers.SCALED_OBJECT, workload):
            self._pause_managers_of(scaled_object, holds)
            self._add(holds.stops, scaled_object, autoscalers.HOLD_AT_ZERO)
            _note_operator(scaled_object, holds)

    def _hold_workload(self, workload: Workload, holds: Holds) -> None:
        inner = [member for member in workload.members if member is not workload.obj]
        for member in inner:
            if Kind.of(member) == JOB:  # Jobs outlive a suspended CronJob.
                self._follow_recipe(member, holds)
        self._follow_recipe(workload.obj, holds)
        if self._cookbook.recipe_for(workload.obj).stops_children:
            self._hold_children(workload, holds)

    def _hold_children(self, workload: Workload, holds: Holds) -> None:
        """On each line down from it, the first that has a recipe."""
        below = {Ref.of(obj): obj for obj in workload.members} | workload.between
        for ref, child in below.items():
            if ref.kind in RECIPES and ref != workload.ref:
                owners = map(Ref.of, owners_above(self._snapshot, child))
                inner = takewhile(workload.ref.__ne__, owners)
                if not any(owner.kind in RECIPES for owner in inner):
                    self._follow_recipe(child, holds)

    def _beyond_its_scale(self, workload: Workload, claims: list[Obj]) -> str | None:
        """A scale subresource may count one part of a custom resource, such as its workers."""
        path = self._cookbook.path_to_count(workload.ref.kind)
        part, names = path[:-1], list(map(name_of, claims))
        for where, spec in pod_specs_in(workload.obj).items():
            named = (dig(v, "persistentVolumeClaim", "claimName") for v in volumes_of(spec))
            if where[: len(part)] != part and any(name in names for name in named):
                return f"{'.'.join(path)} does not count the pods of {'.'.join(where)}"
        if PLAN_LABEL in labels_of(workload.obj):  # It is stopped, and its parts may lag behind.
            return None
        own = dig(workload.obj, *path)
        inner = sum(
            count
            for kind in {ref.kind for ref in workload.between} - set(RECIPES)
            for child in self._snapshot.all(kind)
            if controlling_owner(child) == workload.ref
            and type(count := dig(child, *self._cookbook.path_to_count(kind))) is int
        )
        if type(own) is int and inner > own:
            return f"{'.'.join(path)} counts {own} of the {inner} pods that its parts ask for"
        return None

    def _follow_recipe(self, obj: Obj, holds: Holds) -> None:
        recipe = self._cookbook.recipe_for(obj)
        if recipe.pause:
            self._add(holds.pauses, obj, recipe.pause)
        if recipe.stop:
            self._add(holds.stops, obj, recipe.stop)
            holds.stops[Ref.of(obj)].leaves_pods = recipe.leaves_pods
        if recipe.is_undone_by_owner:
            del holds.stops[Ref.of(obj)].undo["spec"]

    def _add(self, holds: dict[Ref, Hold], obj: Obj, patch: Obj) -> None:
        undo = inverse(patch, obj)
        if "spec" in undo:
            undo["spec"] = _without_added_maps(undo["spec"], obj.get("spec") or {})
        holds[Ref.of(obj)] = Hold(
            ref=Ref.of(obj),
            uid=uid_of(obj),
            patch=combine(patch, self._mark),
            undo=combine(undo, {"metadata": {"labels": {PLAN_LABEL: None}}}),
            managed_fields=dig(obj, "metadata", "managedFields", default=[]),
        )


def may_delete_claims(workload: Workload, claims: list[Obj]) -> bool:
    """An operator that has made a claim may take it away again when it scales down."""
    templated = any(map(claim_templates_in, workload.members))
    return templated or workload.ref in map(controlling_owner, claims)


def describe_stop(hold: Hold) -> str:
    """Such as `Scale Deployment shop/web 3 -> 0`."""
    subject = f"{hold.ref.kind.name} {hold.ref.namespace}/{hold.ref.name}"
    if hold.ref.kind == autoscalers.SCALED_OBJECT:
        return f"Pause {subject} at 0 replicas"
    if notes := dig(hold.patch, "metadata", "annotations"):
        then = ", and delete its pods" if hold.leaves_pods else ""
        return f"Annotate {subject} with {', '.join(map('='.join, notes.items()))}{then}"
    if hold.ref.kind == KAFKA_POD_SET:
        return f"Remove the pods from {subject}"
    path = _path_to_zero(hold.patch.get("spec", {}))
    if not path:
        return f"Stop {subject} with a nodeSelector that matches no node"
    before = dig(hold.undo, "spec", *path)
    change = "to 0" if before is None else f"{before} -> 0"
    return f"Scale {subject} {'parallelism ' * (hold.ref.kind == JOB)}{change}"


def _path_to_zero(patch: Obj) -> list[str]:
    for key, value in patch.items():
        if value == 0:
            return [key]
        if isinstance(value, dict) and (below := _path_to_zero(value)):
            return [key, *below]
    return []


def _note_operator(obj: Obj, holds: Holds) -> None:
    owner = controlling_owner(obj)
    if owner and owner.kind not in MANAGERS:
        holds.overruled[Ref.of(obj)] = owner


def _without_added_maps(undo: Obj, before: Obj) -> Obj:
    """A custom resource keeps an emptied map, and would then differ from what it was."""
    return {
        key: (_without_added_maps(value, before[key] or {}) if key in before else None)
        if isinstance(value, dict)
        else value
        for key, value in undo.items()
    }
