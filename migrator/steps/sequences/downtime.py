"""A cutover, in either direction."""

from functools import partial

from migrator.model.plan import App, Plan
from migrator.model.records import AppState, Side
from migrator.model.step import Step
from migrator.model.units import count, listed
from migrator.steps import (
    copying,
    holding,
    limits,
    new_writes,
    readiness,
    replacements,
    repointing,
    starting,
    stateful_sets,
    stopping,
    swap,
)
from migrator.steps.context import AppRun, NewWrites
from migrator.steps.sequences.shared import IDENTITY_STEP, AppSteps, owner_step, those_needed


def cutover_steps(plan: Plan, app: App) -> AppSteps:
    """Up to the commit point. A failure in these restarts the app on its old volumes."""
    copied = plan.volumes_of(app, "copy")
    return those_needed(
        (True, IDENTITY_STEP),
        (
            copied,
            Step("catch-up", "Copy what changed since staging", copying.catch_up, _is_stopped),
        ),
        (True, _check_step("new")),
        (
            True,
            Step(
                "make-ready",
                "Free the new PVs from their temporary claims",
                replacements.make_ready,
            ),
        ),
        (True, Step("admit", "Check the time limits", limits.admit_cutover, _has_no_limits)),
        *((True, step) for step in _stop_steps(app, "new")),
        (
            copied,
            Step(
                "last-pass",
                "Copy and compare the last changes",
                lambda job: copying.last_pass(job, job.volumes("copy"), "new"),
            ),
        ),
        (
            repointing.at_new_addresses(plan, app),
            Step(
                "same-files",
                "Check that both addresses show the same files",
                repointing.require_same_files,
            ),
        ),
        (True, _commit_step("new", "migrated")),
    )


def rollback_steps(
    plan: Plan, app: App, writes: NewWrites, ends_as: AppState = "rolled-back"
) -> AppSteps:
    """The same cutover, towards the old volumes, up to its commit point."""
    copied = plan.volumes_of(app, "copy", "empty")
    before, after = {
        "refuse": ("Check that nothing was written since the cutover", "Check once more"),
        "sync-back": (
            "Copy the new writes to the old folders while the app runs",
            "Copy and compare the last changes",
        ),
        "discard": ("Check that no sync-back was begun", ""),
    }[writes]
    if writes == "sync-back" and not plan.volumes_of(app, "copy"):
        before, after = "Leave the writes to disposable volumes in the new folders", ""
    return those_needed(
        (True, Step("way-back", "Check that the old volumes are there", readiness.check_way_back)),
        (copied, Step("new-writes", before, new_writes.weigh_new_writes)),
        (True, _check_step("old")),
        *((True, step) for step in _stop_steps(app, "old")),
        (copied and after, Step("last-writes", after, new_writes.settle_new_writes)),
        (True, _commit_step("old", ends_as)),
    )


LATE_WRITES_STEP = Step(
    "late-writes", "Check that nothing was written since the commit", new_writes.guard_late_writes
)
READY_STEP = Step("ready", "Wait for the pods that were Ready before", starting.wait_until_ready)
CLOSE_STEP = Step("close", "Record the result", starting.close_cutover)


def bring_up_steps(plan: Plan, app: App, side: Side) -> AppSteps:
    """After the commit point, or back from before it."""
    claims = count(sum(v.route != "adopt" for v in plan.volumes_of(app)), "claim")
    hook = ", after the start hook" if app.hooks else ""
    return [
        Step("swap", f"Bind {claims} to the {side} volumes", swap.swap_claims),
        Step(
            "start",
            f"Start {listed(app.workloads) or 'nothing: no workload uses them'}{hook}",
            starting.start_workloads,
        ),
    ]


def put_back_steps(plan: Plan, app: App, side: Side) -> AppSteps:
    """With the app up again."""
    return those_needed(
        (
            app.recreates,
            Step(
                "recreate",
                f"Re-create {listed(app.recreates)} with the {side} class, keeping the pods",
                stateful_sets.recreate_stateful_sets,
            ),
        ),
        (plan.volumes_of(app, "adopt"), owner_step(plan, app, side)),
        (
            True,
            Step(
                "unpause",
                f"Resume {listed(app.pauses) or 'what was paused'}",
                holding.unpause,
                holding.holds_no_pause,
            ),
        ),
        (True, Step("tidy", "Restore the objects' field owners", starting.tidy)),
        (
            plan.volumes_of(app, "copy"),
            Step(
                "forget",
                "Remove the copy's bookkeeping from the server",
                copying.forget_passes,
                lambda job: not job.cutover.committed,
            ),
        ),
    )


def finish_steps(plan: Plan, app: App, side: Side) -> AppSteps:
    return [
        *bring_up_steps(plan, app, side),
        READY_STEP,
        *put_back_steps(plan, app, side),
        CLOSE_STEP,
    ]


def _check_step(towards: Side) -> Step[AppRun]:
    text = "Recompute the app from live state, and try each write as a dry run"
    return Step(
        "check",
        text,
        partial(readiness.check_before_stop, towards=towards),
        lambda job: bool(job.record.cutover and job.cutover.committed),
    )


def _stop_steps(app: App, towards: Side) -> AppSteps:
    hook = "Run the stop hook. " if app.hooks else ""
    stop = f"Stop {listed(app.workloads)}" if app.workloads else "Check that no pod uses the claims"
    return [
        Step(
            "pause",
            f"Pause {listed(app.pauses) or 'whatever would restart the app'}",
            partial(stopping.pause_controllers, towards=towards),
            stopping.has_nothing_to_pause,
        ),
        Step("stop", hook + stop, partial(stopping.stop_workloads, towards=towards)),
    ]


def _commit_step(towards: Side, ends_as: AppState) -> Step[AppRun]:
    return Step(
        "commit",
        "Commit point: save the claims' manifests",
        partial(stopping.commit, towards=towards, ends_as=ends_as),
    )


def _is_stopped(job: AppRun) -> bool:
    return job.record.cutover is not None


def _has_no_limits(job: AppRun) -> bool:
    return job.run.request.deadline is None and job.run.request.max_downtime is None
