"""Unstaging, finalizing and cleaning up."""

from functools import partial

from migrator.engine.step import Step
from migrator.migration import passes, replaced_files, scratch
from migrator.migration.context import AppMove, Run
from migrator.migration.cutover import twins
from migrator.migration.finalize import finalizing, idle_provisioners, source_deletion
from migrator.migration.prepare import storage_classes
from migrator.migration.shared_steps import AppSteps, owner_step, those_needed
from migrator.migration.stage import replacements
from migrator.migration.stage.abandoned import remove_abandoned
from migrator.model.plan import App, Plan, Volume
from migrator.model.units import listed
from migrator.routes import Does


def unstage_steps(plan: Plan, app: App) -> AppSteps:
    """Rolls back an app whose claims never left their old PVs."""

    def record(move: AppMove) -> None:
        move.update(state="rolled-back", side="old", error=None, moves=move.record.moves + 1)

    return those_needed(
        (
            plan.volumes_of(app, Does.CHANGE_OWNER),
            Step(
                "unadopt",
                "Record that the app no longer counts as migrated",
                lambda move: move.update(state="planned", side="old"),
                lambda move: move.record.side == "old",
                is_bookkeeping=True,
            ),
        ),
        (plan.volumes_of(app, Does.CHANGE_OWNER), owner_step(plan, app, "old")),
        (
            plan.volumes_of(app, Does.PROVISION),
            Step("unstage", "Delete the temporary PVCs; keep their PVs", replacements.unstage),
        ),
        (
            plan.volumes_of(app, Does.COPY_DATA),
            Step(
                "forget",
                "Remove the copy's state files from the server",
                passes.forget_passes,
                is_bookkeeping=True,
            ),
        ),
        (True, Step("rolled-back", "Record the app as rolled back", record)),
    )


def finalize_steps(plan: Plan, app: App, doomed: list[Volume]) -> AppSteps:
    """`doomed` are the volumes whose old folders are to be deleted."""
    copied = plan.volumes_of(app, Does.HAS_COPY)
    return those_needed(
        (
            True,
            Step(
                "no-way-back",
                "Record that the app can no longer be rolled back",
                lambda move: move.update(finalizing=True),
                lambda move: move.record.finalizing,
                is_bookkeeping=True,
            ),
        ),
        (
            copied,
            Step(
                "forget",
                "Remove what an unfinished sync-back left on the server",
                passes.forget_passes,
                lambda move: not move.record.sync_back_begun or _is_finalized(move),
                is_bookkeeping=True,
            ),
        ),
        (
            copied,
            Step(
                "delete-replaced",
                "Delete the files that a sync-back or a second copy replaced, if any",
                replaced_files.delete,
                lambda move: not move.replaced_files,
            ),
        ),
        (
            doomed,
            Step(
                "delete-sources",
                f"Delete {listed([volume.source for volume in doomed])}",
                source_deletion.delete_sources,
                lambda move: not source_deletion.sources_to_delete(move),
            ),
        ),
        (app.twin, RELEASE_TWIN_STEP),
        (
            plan.volumes_of(app, Does.REBIND),
            Step(
                "delete-spare-pvs",
                "Delete the unused PV objects, while they are Retain",
                finalizing.delete_unused_pvs,
                _is_finalized,
            ),
        ),
        (
            True,
            Step(
                "restore-policies",
                "Restore the PVs' reclaim policy",
                finalizing.restore_policies,
                _is_finalized,
            ),
        ),
        (
            True,
            Step(
                "finalized",
                "Record the app as finalized",
                lambda move: move.update(state="finalized", error=None),
                _is_finalized,
                is_bookkeeping=True,
            ),
        ),
    )


def retire_steps(plan: Plan) -> list[Step[Run]]:
    """Once every app is finalized."""
    return [
        ABANDONED_STEP,
        Step(
            "release",
            "Remove migrate's labels from the remaining PVs",
            finalizing.release_remaining_pvs,
        ),
        *(
            Step(
                f"retire/{old.ref}",
                f"Retire {old.ref}, if no PV needs it",
                partial(finalizing.retire, legacy=old),
            )
            for old in plan.legacy
        ),
        Step(
            "name-idle",
            "Name the provisioners that serve nothing",
            idle_provisioners.name_them,
            is_bookkeeping=True,
        ),
        Step(
            "finalized",
            "Record the run as finalized",
            lambda run: run.store.update_run(finalized=True),
            is_bookkeeping=True,
        ),
    ]


RELEASE_TWIN_STEP = Step(
    "release-twin",
    "After a rollback, start the twin again, on its own PVCs",
    twins.release_twin,
    lambda move: not twins.is_twin_held(move),
)

ABANDONED_STEP = Step(
    "abandoned",
    "Remove what was staged for claims that are gone",
    remove_abandoned,
    lambda run: set(run.store.names("volume")) <= {v.pv for v in run.plan.volumes if v.app},
    is_bookkeeping=True,
)
RESTORE_CLASSES_STEP = Step(
    "restore-classes", "Put back any class that is missing", storage_classes.restore_missing_classes
)
SWEEP_STEP = Step("sweep", "Remove the temporary classes, test PVCs and Jobs", scratch.sweep)


def _is_finalized(move: AppMove) -> bool:
    return move.record.state == "finalized"
