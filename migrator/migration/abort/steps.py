"""Calling a run off, with every app up on its old volumes."""

from functools import partial

from migrator.engine.step import Step
from migrator.migration import awaiting_git, passes
from migrator.migration.abort import classes, copies, new_volumes, uninstalling
from migrator.migration.context import Run
from migrator.migration.finalize import finalizing
from migrator.migration.finalize.steps import RELEASE_TWIN_STEP, SWEEP_STEP, unstage_steps
from migrator.migration.shared_steps import AppSteps
from migrator.model.plan import App, Plan


def _has_ended(run: Run) -> bool:
    """A later plan may have changed the same objects since."""
    return run.store.run().finalized


def opening_steps(plan: Plan) -> list[Step[Run]]:
    """The classes come first, so that no new PVC comes to need the provisioner meanwhile."""
    return [
        Step(
            "call-off",
            "Record that the run is called off",
            lambda run: run.store.update_run(aborted=True, unfinished=None),
            is_bookkeeping=True,
        ),
        *(
            Step(
                f"class-back/{move.source}",
                f"Remove the class {move.name}"
                if move.source_uid is None
                else f"Re-create the class {move.name} as it was",
                partial(classes.put_back, move=move),
                _has_ended,
            )
            for move in plan.handovers
        ),
        awaiting_git.RESUME_STEP,
    ]


def app_steps(plan: Plan, app: App) -> AppSteps:
    steps = {step.key: step for step in unstage_steps(plan, app) if step.key != "rolled-back"}
    steps |= {RELEASE_TWIN_STEP.key: RELEASE_TWIN_STEP} if app.twin else {}
    if forget := steps.pop("forget", None):
        text = "Take a fingerprint of each copy"
        return [
            forget,
            Step("seal", text, passes.seal_copies, is_bookkeeping=True),
            *steps.values(),
        ]
    return list(steps.values())


DELETE_NEW_PVS_STEP = Step(
    "delete-new-pvs",
    "Delete the new PV objects, while they are Retain",
    new_volumes.delete,
    _has_ended,
)
APP_ENDING_STEPS: AppSteps = [
    Step("restore-policies", "Restore the PVs' reclaim policy", finalizing.restore_policies),
    Step(
        "aborted",
        "Record the app as called off",
        lambda job: job.update(state="aborted", finalizing=True, error=None),
        is_bookkeeping=True,
    ),
]
"""After the new PVs have gone: a repointed one shares the old PV's files."""


def closing_steps(plan: Plan, delete_copies: bool) -> list[Step[Run]]:
    return [
        Step(
            "release",
            "Remove migrate's labels from the remaining PVs",
            finalizing.release_remaining_pvs,
        ),
        Step("delete-copies", "Delete the copies that no app has run on", copies.delete)
        if delete_copies
        else Step(
            "name-copies", "List the copies, which stay", copies.name_them, is_bookkeeping=True
        ),
        SWEEP_STEP,
        Step(
            "uninstall",
            "Remove the provisioner that migrate installed, if nothing needs it",
            uninstalling.uninstall,
            lambda _run: plan.options.install == "none",
        ),
        Step(
            "finalized",
            "Record the run as ended",
            lambda run: run.store.update_run(finalized=True),
            is_bookkeeping=True,
        ),
    ]
