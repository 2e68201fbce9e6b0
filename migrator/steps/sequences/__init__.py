"""The steps in their order. The dry run, the runbook and the engine all read these lists."""

from migrator.steps.sequences.before_downtime import adopt_steps, prepare_steps, stage_steps
from migrator.steps.sequences.downtime import (
    CATCH_UP_STEP,
    cutover_steps,
    finish_steps,
    rollback_steps,
    steps_of,
)
from migrator.steps.sequences.ending import (
    RESTORE_CLASSES_STEP,
    SWEEP_STEP,
    finalize_steps,
    retire_steps,
    unstage_steps,
)
from migrator.steps.sequences.shared import AppSteps

__all__ = [
    "CATCH_UP_STEP",
    "RESTORE_CLASSES_STEP",
    "SWEEP_STEP",
    "AppSteps",
    "adopt_steps",
    "cutover_steps",
    "finalize_steps",
    "finish_steps",
    "prepare_steps",
    "retire_steps",
    "rollback_steps",
    "stage_steps",
    "steps_of",
    "unstage_steps",
]
