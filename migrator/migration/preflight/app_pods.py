"""Asks admission, by dry runs, whether an app's pods could go and come back, and as what.

Their controllers make these writes, and a rule may treat those better than this login. So what is
found here can be accepted.
"""

from collections.abc import Iterator
from dataclasses import replace

from migrator.cluster.errors import ApiError
from migrator.migration.context import AppMove
from migrator.model.findings import Code, Finding
from migrator.model.objects import (
    Obj,
    Ref,
    controller_of,
    dig,
    is_custom,
    labels_of,
    name_of,
    uid_of,
)
from migrator.planning.assessment import Assessment
from migrator.planning.checks.guards import POD_GUARDED
from migrator.provisioners.catalog import by_destination
from migrator.state.records import Side
from migrator.workloads import budgets
from migrator.workloads.consumers import Workload, controlling_owner
from migrator.workloads.pods import (
    claim_templates_in,
    is_ready,
    path_to_pod_spec,
    volumes_of,
)

POD_REFUSED = Code(
    "pod-refused", "error", "Admission would refuse an app's pods once they are stopped.", True
)


def pod_findings(move: AppMove, assessment: Assessment, towards: Side) -> Iterator[Finding]:
    for workload in assessment.workloads:
        if workload.is_bare_pod:  # migrate itself deletes and creates it.
            continue
        ready = (pod for pod in workload.pods if is_ready(pod) and assessment.holds_a_volume(pod))
        if pod := next(ready, None):
            yield from _try_deleting(move, assessment, pod)
            yield from _try_replacing(move, assessment, workload, pod)
        elif not workload.pods and towards == "new" and assessment.edited:
            yield from _about_its_first_pod(move, assessment, workload)


def _try_deleting(move: AppMove, assessment: Assessment, pod: Obj) -> Iterator[Finding]:
    try:
        move.cluster.delete(Ref.of(pod), uid_of(pod), dry_run=True)
    except ApiError as error:
        # Scaling down changes what a Kruise budget allows, so a check of the plan judges that.
        budget = budgets.kruise_budget_of(pod)
        is_judged = budget and assessment.view.snapshot.get(budget) and not assessment.rolls
        if _is_a_refusal(error) and not (is_judged and "podunavailablebudget" in error.detail):
            yield POD_GUARDED.at(
                Ref.of(pod),
                f"A dry run of its deletion failed: {error.detail}",
                "Lift that rule for the window. If it lets the pod's controller through, run "
                f"`migrate plan --refresh --accept {POD_GUARDED.name}`.",
            )


def _try_replacing(
    move: AppMove, assessment: Assessment, workload: Workload, pod: Obj
) -> Iterator[Finding]:
    """A rule that is younger than the pod would keep the app down, on either side."""
    owner = controlling_owner(pod)
    maker = assessment.view.snapshot.get(owner) if owner and not is_custom(owner.kind) else None
    if not (manifest := maker and _pod_from(maker)):
        return
    reference = (controller_of(pod) or {}) | {"blockOwnerDeletion": False}
    manifest["metadata"] |= {"labels": labels_of(pod), "ownerReferences": [reference]}
    try:
        move.cluster.create(manifest, dry_run=True)
    except ApiError as error:
        if _is_a_refusal(error):
            yield POD_REFUSED.at(
                workload.name,
                f"It could not start again. A dry run of a new pod failed: {error.detail}",
                "Make its pods meet that rule. If it lets their controller through, run "
                f"`migrate plan --refresh --accept {POD_REFUSED.name}`.",
            )


def _about_its_first_pod(
    move: AppMove, assessment: Assessment, workload: Workload
) -> Iterator[Finding]:
    """With no pod to look at, only a dry run shows what admission adds to the template."""
    if is_custom(workload.ref.kind) or not (manifest := _pod_from(workload.obj)):
        return
    try:
        admitted = move.cluster.create(manifest, dry_run=True)
    except ApiError:
        return  # It does not run now, so the move takes nothing from it.
    volumes = [v for v in assessment.edited if not (v.is_inline or v.given_pv)]

    def findings(one: Workload) -> list[Finding]:
        snapshot = move.run.view().snapshot
        options = move.plan.options
        groups = by_destination(options, volumes).items()
        return [
            f for to, some in groups if some for f in to.check_app(snapshot, options, some, [one])
        ]

    if (as_admitted := replace(workload, likeness=admitted)).pod_spec != workload.pod_spec:
        known = findings(workload)
        yield from (finding for finding in findings(as_admitted) if finding not in known)


def _pod_from(maker: Obj) -> Obj | None:
    if not (path := path_to_pod_spec(maker))[1:]:
        return None
    template = dig(maker, *path[:-1])
    claimed = [name_of(claim) for claim in claim_templates_in(maker)]
    volumes = [volume for volume in volumes_of(template["spec"]) if volume["name"] not in claimed]
    volumes += [
        {"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{name_of(maker)}-0"}}
        for name in claimed
    ]
    metadata = {key: dig(template, "metadata", key) for key in ("labels", "annotations")}
    metadata |= {"name": f"{name_of(maker)}-dry-run", "namespace": Ref.of(maker).namespace}
    spec = template["spec"] | {"volumes": volumes}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _is_a_refusal(error: ApiError) -> bool:
    """A dry run is charged to the quota on top of the pod that it would replace."""
    if error.status >= 500 and "webhook" not in error.detail:
        raise error
    return not (error.lacks_right or error.over_quota)
