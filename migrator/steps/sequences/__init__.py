"""The steps in their order. The dry run, the runbook and the engine all read these lists."""

from migrator.steps.sequences.before_downtime import adopt_steps, prepare_steps, stage_steps
from migrator.steps.sequences.downtime import (
    CLOSE_STEP,
    LATE_WRITES_STEP,
    READY_STEP,
    bring_up_steps,
    cutover_steps,
    finish_steps,
    put_back_steps,
    rollback_steps,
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
    "CLOSE_STEP",
    "LATE_WRITES_STEP",
    "READY_STEP",
    "RESTORE_CLASSES_STEP",
    "SWEEP_STEP",
    "AppSteps",
    "adopt_steps",
    "bring_up_steps",
    "cutover_steps",
    "finalize_steps",
    "finish_steps",
    "prepare_steps",
    "put_back_steps",
    "retire_steps",
    "rollback_steps",
    "stage_steps",
    "unstage_steps",
]
