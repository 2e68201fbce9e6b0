"""The steps for an app that is not stopped for them, in order."""

from migrator.engine.step import Step
from migrator.migration import passes
from migrator.migration.context import AppMove
from migrator.migration.live import drift
from migrator.migration.shared_steps import IDENTITY_STEP, AppSteps, owner_step, those_needed
from migrator.migration.stage import (
    first_copy,
    operators_copy,
    own_folders,
    placing,
    replacements,
    repointing,
)
from migrator.model.plan import App, Plan
from migrator.model.units import count
from migrator.routes import Does


def stage_steps(plan: Plan, app: App) -> AppSteps:
    """While the app runs."""
    provisioned = plan.volumes_of(app, Does.PROVISION)
    repointed, copied = (
        plan.volumes_of(app, Does.REPOINT),
        plan.volumes_of(app, Does.COPY_DATA),
    )
    return those_needed(
        (True, IDENTITY_STEP),
        (
            provisioned,
            Step(
                "replace",
                f"Create {count(len(provisioned), 'temporary PVC')}",
                replacements.provision,
                lambda move: not replacements.lacking_replacement(move, Does.PROVISION),
                is_bookkeeping=True,
            ),
        ),
        (
            provisioned and plan.options.to == "class",
            Step(
                "nodes",
                "Check that the pods can run where their new volumes are",
                lambda move: placing.check_nodes(move, drift.assess_now(move)),
                is_bookkeeping=True,
            ),
        ),
        (
            own_folders.needing_one(plan, app),
            Step(
                "make-folders",
                "Make the folders that keep their paths, and any PVs for them",
                own_folders.make_them,
                is_bookkeeping=True,
            ),
        ),
        (
            repointed,
            Step(
                "repoint",
                f"Look at {count(len(repointed), 'folder')} through a mount"
                + ", and write the new PVs" * any(not volume.is_inline for volume in repointed),
                repointing.repoint,
                lambda move: not replacements.lacking_replacement(move, Does.REPOINT),
            ),
        ),
        (
            plan.volumes_of(app, Does.FIND_COPY),
            Step(
                "compare",
                "Compare all content, if the new address holds a copy",
                repointing.compare_copies,
                operators_copy.has_none,
                is_bookkeeping=True,
            ),
        ),
        (
            copied,
            Step(
                "remake",
                "Make the folders of removed copies again",
                first_copy.remake_removed,
                lambda move: move.run.removed_copies.isdisjoint(v.pv for v in move.volumes()),
                is_bookkeeping=True,
            ),
        ),
        (
            copied,
            Step(
                "pre-copy",
                "Copy and compare the data while the app runs",
                first_copy.pre_copy,
                first_copy.is_staged,
                is_bookkeeping=True,
            ),
        ),
        (
            copied,
            Step(
                "seal",
                "Take a fingerprint of each copy, if the window is later",
                passes.seal_copies,
                lambda move: move.run.request.until != "staged",
                is_bookkeeping=True,
            ),
        ),
        (
            True,
            Step(
                "staged",
                "Record the app as staged",
                lambda move: move.update(state="staged", error=None),
                lambda move: move.record.state == "staged",
                is_bookkeeping=True,
            ),
        ),
    )


def adopt_steps(plan: Plan, app: App) -> AppSteps:
    """For an app that needs no restart."""
    done = Step[AppMove](
        "migrated",
        "Record the app as migrated",
        lambda move: move.update(state="migrated", side="new", error=None),
        is_bookkeeping=True,
    )
    return [IDENTITY_STEP, owner_step(plan, app, "new"), done]
