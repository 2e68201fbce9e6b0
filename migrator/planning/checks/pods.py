"""Will the pods go, and come back?"""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.nodes import is_not_ready
from migrator.model.objects import (
    Ref,
    dig,
    is_terminating,
    labels_of,
    name_of,
    phase_of,
)
from migrator.model.snapshot import minor_version
from migrator.model.units import count
from migrator.model.well_known import PLAN_LABEL
from migrator.planning.assessment import Assessment
from migrator.workloads.consumers import Workload, controlling_owner
from migrator.workloads.pods import is_finished, is_ready
from migrator.workloads.recipes import FIRST_MINOR_THAT_TRACKS_JOB_PODS
from migrator.workloads.stateful_sets import outdated_pod

BARE_POD = Code("bare-pod", "error", "Nothing would bring a pod back.", waivable=True)
NODE_NOT_READY = Code("node-not-ready", "error", "A pod is on a node that cannot confirm its end.")
ROLLOUT_UNFINISHED = Code(
    "rollout-unfinished",
    "error",
    "A restart would replace working pods by another version.",
    waivable=True,
)
SET_IN_MID_UPDATE = Code(
    "set-in-mid-update", "error", "A StatefulSet cannot be rolled while its pods' revisions differ."
)
ORDERED_RESTART = Code(
    "ordered-restart",
    "error",
    "A StatefulSet would stall on a pod that is not Ready.",
    waivable=True,
)
FINISHED_PODS = Code("finished-pods", "info", "Finished pods hold a claim, and will be removed.")
JOB_INTERRUPTED = Code(
    "job-interrupted", "warning", "A running Job's pods are stopped and run again."
)
JOB_REPEATS = Code(
    "job-repeats", "error", "A running Job would forget its completions.", waivable=True
)


def check(app: Assessment) -> Iterator[Finding]:
    for workload in app.workloads:
        if workload.is_bare_pod:
            yield BARE_POD.at(
                workload.ref,
                "It has no controller, so nothing would start it again.",
                f"Delete it, or pass --accept {BARE_POD.name} to have it deleted and re-created.",
            )
        if app.rolls and (behind := outdated_pod(workload.obj, workload.pods)):
            yield SET_IN_MID_UPDATE.at(
                workload.ref,
                f"{Ref.of(behind)} runs an older revision, which re-creating the set would forget.",
                f"Finish or undo the update (`kubectl rollout history {workload.ref.kubectl}`), "
                "or plan with --no-rolling.",
            )
        elif any(map(is_ready, workload.pods)) and _runs_older_version(workload):
            yield ROLLOUT_UNFINISHED.at(
                workload.ref,
                "Some of its pods run an older version. After a restart only the new one would.",
                f"Finish or undo the rollout (`kubectl rollout history {workload.ref.kubectl}`), "
                f"or pass --accept {ROLLOUT_UNFINISHED.name}.",
            )
        # In a rollback, pods that are not Ready may be the very reason for going.
        if (stuck := _pod_in_the_way(workload)) and not (app.has_moved or app.rolls):
            yield ORDERED_RESTART.at(
                workload.ref,
                f"It stops and starts its pods in order, and {stuck} is not Ready: the pods after "
                "it might not stop, or not come back.",
                f"Fix that pod, or pass --accept {ORDERED_RESTART.name}.",
            )
    for ref in app.holds.stops:
        if ref.kind == kinds.JOB:
            yield from _completions_at_risk(app, ref)
            yield JOB_INTERRUPTED.at(
                ref,
                "If it still runs at the cutover, its pods are stopped and then run again.",
                "If it must not be cut short: `kubectl wait --for=condition=Complete "
                f"{ref.kubectl}`.",
            )
    for pod in app.pods:
        name = dig(pod, "spec", "nodeName", default="")
        node = app.view.snapshot.get(kinds.NODE.ref(name))
        if node and is_not_ready(node) and not is_finished(pod):
            yield NODE_NOT_READY.at(
                Ref.of(pod),
                f"Its node {name} is not Ready, so nothing could confirm that it has stopped "
                "writing.",
                f"Fix the node, or power it off and run `kubectl delete node {name}`.",
            )
    if finished := [pod for pod in app.pods if is_finished(pod) and app.holds_a_volume(pod)]:
        yield FINISHED_PODS.at(
            Ref.of(finished[0]),
            f"The cutover removes {count(len(finished), 'finished pod')}, which would hold the "
            "claim.",
            "Save their logs first if you need them.",
        )


def _completions_at_risk(app: Assessment, job: Ref) -> Iterator[Finding]:
    done = [
        pod
        for pod in app.pods
        if controlling_owner(pod) == job
        and phase_of(pod) == "Succeeded"
        and not is_terminating(pod)
    ]
    minor = minor_version(app.view.snapshot.identity.version) or 0
    if done and minor < FIRST_MINOR_THAT_TRACKS_JOB_PODS:
        yield JOB_REPEATS.at(
            job,
            f"The cutover must remove its {count(len(done), 'finished pod')}, and before "
            "Kubernetes 1.26 a Job then does that work again.",
            f"Run `kubectl wait --for=condition=Complete {job.kubectl}`, or pass --accept "
            f"{JOB_REPEATS.name}.",
        )


def _runs_older_version(workload: Workload) -> bool:
    status, kind = workload.obj.get("status") or {}, workload.ref.kind
    if "observedGeneration" not in status or PLAN_LABEL in labels_of(workload.obj):
        return False
    if kind == kinds.DAEMON_SET:
        return bool(
            status.get("updatedNumberScheduled", 0) < status.get("currentNumberScheduled", 0)
        )
    updated = status.get("updatedReplicas", 0)
    if kind == kinds.DEPLOYMENT:
        # Paused before its first new pod, it scales the old version back up.
        has_new_version = updated or not dig(workload.obj, "spec", "paused")
    else:
        has_new_version = status.get("currentRevision") != status.get("updateRevision")
    return bool(has_new_version and updated < status.get("replicas", 0))


def _pod_in_the_way(workload: Workload) -> Ref | None:
    """A pod of an ordered StatefulSet that is not Ready, and is not the last."""
    in_order = dig(workload.obj, "spec", "podManagementPolicy") != "Parallel"
    if workload.ref.kind.name != kinds.STATEFUL_SET.name or not in_order:
        return None
    # The names differ in their ordinal alone, so this is numeric order.
    pods = sorted(workload.pods, key=lambda pod: (len(name_of(pod)), name_of(pod)))
    stuck = (p for p in pods[:-1] if "status" in p and not (is_ready(p) or is_terminating(p)))
    return next(map(Ref.of, stuck), None)
