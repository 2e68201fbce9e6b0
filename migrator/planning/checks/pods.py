"""Will the pods go, and come back?"""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Kind, Ref, dig, has_condition
from migrator.model.units import count
from migrator.planning.assessment import Assessment
from migrator.workloads.pods import is_finished, is_ready

BARE_POD = Code("bare-pod", "error", "Nothing would bring a pod back.", waivable=True)
NODE_NOT_READY = Code("node-not-ready", "error", "A pod is on a node that cannot confirm its end.")
ROLLOUT_UNFINISHED = Code(
    "rollout-unfinished",
    "error",
    "A restart would replace working pods by ones that are not Ready.",
    waivable=True,
)
FINISHED_PODS = Code("finished-pods", "info", "Finished pods hold a claim, and will be removed.")
JOB_INTERRUPTED = Code(
    "job-interrupted", "warning", "A running Job's pods are stopped and run again."
)


def check(app: Assessment) -> Iterator[Finding]:
    for workload in app.workloads:
        if workload.is_bare_pod:
            yield BARE_POD.at(
                workload.ref,
                "It has no controller, so nothing would start it again.",
                f"Delete it, or pass --accept {BARE_POD.name} to have it deleted and re-created.",
            )
        updated = dig(workload.obj, "status", "updatedReplicas", default=0)
        ready = sum(map(is_ready, workload.pods))
        rolling = Kind.of(workload.obj) == kinds.DEPLOYMENT and "status" in workload.obj
        if rolling and ready and 0 < updated < dig(workload.obj, "status", "replicas", default=0):
            yield ROLLOUT_UNFINISHED.at(
                workload.ref,
                "It is in mid-rollout. After a restart only the new version would run.",
                f"Let it finish or undo it: `kubectl rollout status {workload.ref.kubectl}`.",
            )
    for ref in app.holds.stops:
        if ref.kind == kinds.JOB:
            yield JOB_INTERRUPTED.at(
                ref,
                "If it still runs at the cutover, its pods are stopped and then run again.",
                "If it must not be cut short: `kubectl wait --for=condition=Complete "
                f"{ref.kubectl}`.",
            )
    for pod in app.pods:
        name = dig(pod, "spec", "nodeName", default="")
        node = app.view.snapshot.get(kinds.NODE.ref(name))
        if node and not has_condition(node, "Ready") and not is_finished(pod):
            yield NODE_NOT_READY.at(
                Ref.of(pod),
                f"Its node {name} is not Ready, so nothing could prove that it has stopped "
                "writing.",
                f"Mend the node, or power it off and run `kubectl delete node {name}`.",
            )
    if finished := [pod for pod in app.pods if is_finished(pod)]:
        yield FINISHED_PODS.at(
            Ref.of(finished[0]),
            f"The cutover removes {count(len(finished), 'finished pod')}, which would hold the "
            "claim.",
            "Save their logs first if you need them.",
        )
