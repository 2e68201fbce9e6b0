"""The names that migrate leaves in a cluster. Records depend on them: never change one."""

STATE_NAMESPACE = "nfs-migrator"
"""Holds the lock and the recovery records, whatever the plan."""

PLAN_LABEL = "nfs-migrator/plan"
"""On an object that a plan has changed and must still put back. The value is the plan's id."""

SCRATCH_LABEL = "nfs-migrator/scratch"
"""On an object that exists only while a command needs it. The value says what for."""

RESCUED_ANNOTATION = "nfs-migrator/rescued-from"
"""On a static PV made by `rescue`. The value is the provisioner that failed to serve its claim."""

EXPORT_ANNOTATION = "nfs-migrator/export"
"""On a static PV made by `rescue`: the export that holds its folder."""
