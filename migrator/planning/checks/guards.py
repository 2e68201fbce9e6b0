"""Would a budget refuse the deletion of the pods?"""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, dig
from migrator.model.units import count
from migrator.planning.assessment import Assessment
from migrator.workloads import budgets
from migrator.workloads.pods import is_finished, is_ready

POD_GUARDED = Code(
    "pod-guarded", "error", "Admission would refuse to let an app's pods go.", waivable=True
)

_NOT_SCALED = (kinds.POD.name, kinds.DAEMON_SET.name, kinds.JOB.name, kinds.CRON_JOB.name)


def check(app: Assessment) -> Iterator[Finding]:
    if app.rolls:  # One pod goes at a time, and a dry run of that tells all.
        return
    guarded: dict[Ref, list[tuple[Obj, bool]]] = {}
    for workload in app.workloads:
        is_scaled = workload.ref.kind.name not in _NOT_SCALED
        for pod in workload.pods:
            if (ref := budgets.kruise_budget_of(pod)) and not is_finished(pod):
                guarded.setdefault(ref, []).append((pod, is_scaled))
    for ref, pods in guarded.items():
        budget = app.view.snapshot.get(ref)
        ready = [pod for pod, _ in pods if is_ready(pod)]
        if not budget or not any(budgets.guards_against_deletion(budget, pod) for pod in ready):
            continue
        total = dig(budget, "status", "totalReplicas", default=len(pods))
        expected = budgets.fixed_total_of(budget) or total - sum(scaled for _, scaled in pods)
        left = max(dig(budget, "status", "currentAvailable", default=0) - len(ready), 0)
        if left < (to_keep := budgets.pods_to_keep(budget, max(expected, 0))):
            yield POD_GUARDED.at(
                ref,
                f"It has {budgets.rule_of(budget)}, so Kruise keeps {count(to_keep, 'pod')} from "
                f"being deleted, and the stop would leave {left}.",
                f"Lift it for the window: `kubectl annotate --overwrite {ref.kubectl} "
                "kruise.io/pub-protect-operations=EVICT`, or take DELETE out of its "
                "spec.protectOperations. Then run `migrate plan --refresh`.",
            )
