"""The names that migrate leaves in a cluster. Records depend on them: never change one."""

import zlib

from migrator.model.objects import Obj, labels_of

STATE_NAMESPACE = "nfs-migrator"
"""Holds the lock and the recovery records, whatever the plan."""

FIELD_MANAGER = "nfs-migrator"
"""The API server takes it from the user agent."""

PLAN_LABEL = "nfs-migrator/plan"
"""On an object that a plan has changed and must still put back. The value is the plan's id."""

POLICY_ANNOTATION = "nfs-migrator/reclaim-policy"
"""On a PV that was set to Retain: the policy that `finalize` gives it."""

NUDGE_ANNOTATION = "nfs-migrator/nudge"
"""On a claim while it waits to be bound."""

SCRATCH_LABEL = "nfs-migrator/scratch"
"""On an object that exists only while a command needs it. The value says what for."""

RESCUED_ANNOTATION = "nfs-migrator/rescued-from"
"""On a static PV made by `rescue`. The value is the provisioner that failed to serve its claim."""

USED_BY_ANNOTATION = "nfs-migrator/used-by"
EXPORT_ANNOTATION = "nfs-migrator/export"
"""On a static PV made by `rescue` or `restore`: the export that holds its folder."""


SET_FINALIZER = "nfs-migrator/moving-a-pod"
"""On a deleted StatefulSet while one of its pods moves. It keeps the name and the manifest."""

MOVER_PREFIX = "nfs-mover-"
"""Begins the names of the Job mover's Jobs and claims."""

JOB_VARIABLE = "MIGRATE_JOB"
"""In the environment of the Job that `manifests --job` prints: that Job's uid."""


def is_scratch(obj: Obj) -> bool:
    return SCRATCH_LABEL in labels_of(obj)


def staging_class_prefix(plan_id: str) -> str:
    """Replacement volumes come from short-lived classes whose names start so."""
    return f"nfs-migrator-{plan_id}-"


def temporary_claim_name(claim_name: str, plan_id: str) -> str:
    """Short enough for the folder that a provisioner names after it."""
    if len(claim_name) > 100:
        claim_name = f"{claim_name[:90].rstrip('.-')}-{zlib.crc32(claim_name.encode()):08x}"
    return f"{claim_name}-m{plan_id}"
