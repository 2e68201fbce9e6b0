"""Would an operator obey the stop, and bring the app back as it was?"""

import re
from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Kind, Obj, annotations_of, dig, labels_of
from migrator.model.well_known import PLAN_LABEL
from migrator.planning.assessment import Assessment
from migrator.workloads import postgres
from migrator.workloads.consumers import Workload
from migrator.workloads.operators import KAFKA, KAFKA_PAUSE, POSTGRES_CLUSTER
from migrator.workloads.recipes import SCALED_JOB

OPERATOR_PAUSED = Code(
    "operator-paused", "error", "An operator that must start the pods again is paused."
)
DATABASE_UNHEALTHY = Code(
    "database-unhealthy",
    "error",
    "CloudNativePG would not hibernate a Cluster, as it is not healthy.",
    waivable=True,
)
JOBS_DELETED = Code(
    "keda-deletes-jobs",
    "error",
    "KEDA would delete a ScaledJob's Jobs when its pause ends.",
    waivable=True,
)

_PAUSED_BY = {KAFKA: KAFKA_PAUSE, POSTGRES_CLUSTER: postgres.HANDS_OFF}
_FIRST_KEDA_TO_KEEP_JOBS = (2, 14, 1)
_GENERATION = "scaledjob.keda.sh/generation"


def check(app: Assessment) -> Iterator[Finding]:
    for workload in app.workloads:
        ref, obj = workload.ref, workload.obj
        if (note := _pause_by_hand(obj)) and not app.hooked:
            yield OPERATOR_PAUSED.at(
                ref,
                f"It has the annotation {note}, so nothing would start its pods again.",
                f"Resume it: `kubectl annotate {ref.kubectl} {note}-`.",
            )
        elif app.has_moved:  # Nothing below may stand in the way of a rollback.
            continue
        elif ref.kind == POSTGRES_CLUSTER and (cause := postgres.why_it_would_not_hibernate(obj)):
            yield DATABASE_UNHEALTHY.at(
                ref,
                f"CloudNativePG hibernates only a healthy Cluster, and {cause}.",
                f"Mend it first (`kubectl describe {ref.kubectl}`). Or pass --accept "
                f"{DATABASE_UNHEALTHY.name} to have its operator paused and its pods deleted.",
            )
        elif ref.kind == SCALED_JOB and _would_lose_its_jobs(app, workload):
            yield JOBS_DELETED.at(
                ref,
                "When its pause ends, this KEDA deletes its Jobs, whether they have run or not.",
                "Set its spec.rollout.strategy to gradual, upgrade to KEDA 2.14.1 or later, or "
                f"pass --accept {JOBS_DELETED.name}.",
            )


def _pause_by_hand(obj: Obj) -> str | None:
    notes = _PAUSED_BY.get(Kind.of(obj))
    if not notes or PLAN_LABEL in labels_of(obj):
        return None
    return next(iter(notes)) if notes.items() <= annotations_of(obj).items() else None


def _would_lose_its_jobs(app: Assessment, workload: Workload) -> bool:
    """A later KEDA notes on each Job which version of the ScaledJob made it, and spares those."""
    spec = workload.obj["spec"]
    if (spec.get("rolloutStrategy") or dig(spec, "rollout", "strategy")) == "gradual":
        return False
    jobs = (member for member in workload.members if Kind.of(member) == kinds.JOB)
    found = (re.search(r"/keda:v?(\d+)\.(\d+)\.(\d+)", image) for image in app.view.images)
    versions = (tuple(map(int, match.groups())) for match in found if match)
    return any(_GENERATION not in annotations_of(job) for job in jobs) or any(
        (2, 12) <= version < _FIRST_KEDA_TO_KEEP_JOBS for version in versions
    )
