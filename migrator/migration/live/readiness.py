"""How many of an app's pods are Ready, and what keeps the others from it."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from migrator.model.images import IMAGE_FAULTS
from migrator.model.kinds import JOB, STATEFUL_SET
from migrator.model.objects import (
    Kind,
    Obj,
    condition_of,
    controller_of,
    dig,
    is_terminating,
    namespace_of,
)
from migrator.model.plan import App, Plan
from migrator.planning.assessment import Assessment, workloads_using
from migrator.planning.view import View
from migrator.workloads.pods import claim_names_in, inline_folders_in, is_finished, is_ready
from migrator.workloads.stateful_sets import pod_names


def ready_pods(assessment: Assessment) -> Counter[str]:
    """By workload. A Job's pods do not count: they may well be done before anyone looks."""
    return Counter(
        workload.name
        for workload in assessment.workloads
        if workload.name not in assessment.held
        for pod in workload.pods
        if is_ready(pod) and assessment.holds_a_volume(pod) and not is_of_a_job(pod)
    )


class Readiness(NamedTuple):
    ready: int
    wanted: int
    since: datetime | None
    """When the last pod became Ready; with none Ready, when the last one stopped being so."""


def readiness_of(view: View, plan: Plan, app: App) -> Readiness:
    claims = {*app.claims, *app.shared_claims}

    def counts(pod: Obj) -> bool:
        keys = (f"{namespace_of(pod)}/{name}" for name in claim_names_in(pod))
        holds_a_volume = not claims.isdisjoint(keys) or any(inline_folders_in(pod))
        return holds_a_volume and not (is_finished(pod) or is_terminating(pod) or is_of_a_job(pod))

    pods, wanted = [], 0
    for workload in workloads_using(view, plan.volumes_of(app), app.shared_claims):
        if workload.name in app.held:
            continue
        its_own = list(filter(counts, workload.pods))
        pods += its_own
        if app.pod:
            wanted += workload.ref.kind == STATEFUL_SET and app.pod in pod_names(workload.obj)
        else:
            wanted += len(its_own) if workload.pods else workload.replicas
    ready = list(filter(is_ready, pods))
    return Readiness(len(ready), wanted, last_change_of_readiness(ready or pods))


def is_of_a_job(pod: Obj) -> bool:
    return (owner := controller_of(pod)) is not None and Kind.of(owner) == JOB


def last_change_of_readiness(pods: Iterable[Obj]) -> datetime | None:
    """By the nodes' clocks, to the second."""
    times = (
        condition_of(pod, "Ready").get("lastTransitionTime")
        or pod["metadata"].get("creationTimestamp")
        for pod in pods
    )
    return max((datetime.fromisoformat(time) for time in times if time), default=None)


def why_it_cannot_start(pod: Obj) -> str | None:
    """A cause that does not pass by itself."""
    for key in ("initContainerStatuses", "containerStatuses"):
        for status in dig(pod, "status", key, default=[]):
            waiting = dig(status, "state", "waiting", default={})
            if waiting.get("reason") in (*IMAGE_FAULTS, "ErrImagePull"):
                return f"cannot pull the image {status['image']} ({waiting['reason']})"
    scheduled = condition_of(pod, "PodScheduled")
    said = scheduled.get("message", "")
    # The scheduler may take a while to see a claim that has just been bound.
    if scheduled.get("reason") == "Unschedulable" and "persistentvolumeclaim" not in said.lower():
        return f"cannot be scheduled ({said.rstrip('.')})"
    return None
