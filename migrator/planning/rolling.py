"""Which apps can move one pod at a time, and which disruption budgets the others break."""

from collections.abc import Iterator
from typing import NamedTuple

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, dig, labels_of, name_of
from migrator.model.options import Options
from migrator.model.patterns import named_by
from migrator.model.plan import App
from migrator.model.units import count
from migrator.model.well_known import SET_FINALIZER
from migrator.planning.assessment import Assessment
from migrator.planning.view import View
from migrator.workloads import budgets
from migrator.workloads.pods import claim_prefixes_in, is_finished
from migrator.workloads.stateful_sets import outdated_pod, pod_names

BUDGET_BROKEN = Code("budget-broken", "warning", "Stopping an app breaks a PodDisruptionBudget.")
NOT_ROLLED = Code(
    "not-rolled", "error", "An app cannot move one pod at a time, as was asked.", waivable=True
)


def plan_rolling(app: App, assessment: Assessment, options: Options) -> list[Finding]:
    """Sets the app's `pods`, if it is to roll and can."""
    findings = list(broken_budgets(assessment))
    if options.has_twins:
        return findings
    if options.rolling == "auto":
        if not findings or _obstacle(assessment, app.claims) or _blocker(assessment):
            return findings
    elif not _is_asked_to_roll(app, assessment, options):
        return findings
    elif obstacle := _obstacle(assessment, app.claims):
        if _has_one_pod_at_most(assessment):
            return findings  # Its one pod is all that there is to stop.
        fix = f"Change that, leave the app out, or allow an outage with --accept {NOT_ROLLED.name}."
        message = f"It can only be stopped as a whole: {obstacle}."
        return [NOT_ROLLED.at(app.name, message, fix), *findings]
    app.pods = _pods_in_order(assessment.workloads[0].ref.name, app.claims)
    return []


def _has_one_pod_at_most(app: Assessment) -> bool:
    workload, *others = app.workloads
    is_a_set = workload.ref.kind.name == kinds.STATEFUL_SET.name
    return is_a_set and not others and len(pod_names(workload.obj)) < 2


def _is_asked_to_roll(app: App, assessment: Assessment, options: Options) -> bool:
    if isinstance(options.rolling, list):
        is_named = any(named_by(word, (app.name, *app.claims)) for word in options.rolling)
        return is_named and bool(assessment.workloads)
    has_a_set = any(w.ref.kind.name == kinds.STATEFUL_SET.name for w in assessment.workloads)
    return options.rolling is True and has_a_set


def queue_under_shared_budgets(view: View, apps: list[App]) -> None:
    """Two sets that rolled at once would each spend the same allowed disruption."""
    last_under: dict[tuple[Ref, str | None], str] = {}
    for app in (app for app in apps if app.pods):
        ref = set_of(app)
        labels = _template_labels(view.snapshot.get(ref))
        for budget in view.budgets.get(ref.namespace, []):
            if budgets.covers(budget, labels):
                key = Ref.of(budget), app.wave
                if key in last_under and last_under[key] not in app.after:
                    app.after.append(last_under[key])
                last_under[key] = app.name


def set_of(app: App) -> Ref:
    """The one workload of an app that rolls."""
    _, namespace, name = app.workloads[0].split("/")
    return kinds.STATEFUL_SET.ref(name, namespace)


def _pods_in_order(set_name: str, claims: list[str]) -> dict[str, list[str]]:
    """From the highest ordinal down, as a rollout goes."""
    pods: dict[str, list[str]] = {}
    for claim in sorted(claims, key=lambda claim: -int(claim.rpartition("-")[2])):
        pods.setdefault(f"{set_name}-{claim.rpartition('-')[2]}", []).append(claim)
    return pods


def _obstacle(app: Assessment, claims: list[str]) -> str | None:
    workload, *others = app.workloads
    stateful_set = workload.obj
    if others:
        return f"{workload.name} and {others[0].name} use the same volumes"
    if common := next(
        (volume for volume in app.volumes if volume.is_inline or volume.follows), None
    ):
        return f"the pods of {workload.name} share {common.source}, and must stop together"
    prefixes = claim_prefixes_in(stateful_set)
    parts = {claim: claim.rpartition("-") for claim in claims}
    shared = [
        c
        for c, (prefix, _, number) in parts.items()
        if not (prefix in prefixes and number.isdigit())
    ]
    if shared := shared or app.shared_claims:
        return f"the pods of {workload.name} share the PVC {shared[0]}, and must stop together"
    if workload.ref.kind != kinds.STATEFUL_SET:
        return f"{workload.name} is not Kubernetes' own StatefulSet"
    if len(pod_names(stateful_set)) < 2:
        return f"{workload.name} has {count(len(pod_names(stateful_set)), 'replica')}"
    if workload.operator or app.hooked:
        return f"{workload.operator or 'its stop hook'} decides when its pods run"
    if scalers := [ref for ref in app.holds.stops if ref != workload.ref]:
        return f"{scalers[0]} scales it"
    if held := set(stateful_set["metadata"].get("finalizers") or []) - {SET_FINALIZER}:
        return f"the finalizer {held.pop()} would keep the set from being re-created"
    for cover in _covers(app):
        if cover.to_keep >= cover.expected:
            rule = budgets.rule_of(cover.budget)
            return f"{Ref.of(cover.budget)} ({rule}) never allows a disruption"
    return None


def _blocker(app: Assessment) -> str | None:
    """What blocks a set that was asked to roll. One that was not is stopped whole instead."""
    (workload,) = app.workloads
    if behind := outdated_pod(workload.obj, workload.pods):
        return f"{workload.name} is in mid-update, with {name_of(behind)} on an older revision"
    return app.view.not_recreatable.get(workload.ref)


def broken_budgets(app: Assessment) -> Iterator[Finding]:
    for cover in _covers(app):
        if (left := cover.expected - cover.stopped) < cover.to_keep:
            obstacle = _obstacle(app, [volume.claim or "" for volume in app.volumes]) or _blocker(
                app
            )
            yield BUDGET_BROKEN.at(
                Ref.of(cover.budget),
                f"It has {budgets.rule_of(cover.budget)}, and the stop leaves {left} of its "
                f"{count(cover.expected, 'pod')}. Scaling down does not ask a budget.",
                f"Expect an outage. --rolling cannot help: {obstacle}."
                if obstacle
                else "To move one pod at a time, run `migrate plan --refresh --rolling`.",
            )


class _Cover(NamedTuple):
    budget: Obj
    expected: int
    stopped: int

    @property
    def to_keep(self) -> int:
        return budgets.pods_to_keep(self.budget, self.expected)


def _covers(app: Assessment) -> Iterator[_Cover]:
    """The budgets over the app's pods. A dump may hold no pods, so the templates count too."""
    own = {Ref.of(pod) for pod in app.pods}
    for namespace in sorted({workload.ref.namespace for workload in app.workloads}):
        for budget in app.view.budgets.get(namespace, []):
            stopped = 0
            for workload in (w for w in app.workloads if w.ref.namespace == namespace):
                template = _template_labels(workload.obj)
                covered = sum(_is_covered(budget, pod) for pod in workload.pods)
                stopped += max(covered, workload.replicas * budgets.covers(budget, template))
            if stopped:
                pods = app.view.pods_by_namespace.get(namespace, [])
                others = sum(_is_covered(budget, pod) for pod in pods if Ref.of(pod) not in own)
                yield _Cover(budget, stopped + others, stopped)


def _template_labels(workload: Obj | None) -> dict[str, str]:
    return dict(dig(workload, "spec", "template", "metadata", "labels", default={}))


def _is_covered(budget: Obj, pod: Obj) -> bool:
    return budgets.covers(budget, labels_of(pod)) and not is_finished(pod)
