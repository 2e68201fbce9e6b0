"""A cutover, in either direction."""

from functools import partial
from itertools import chain

from migrator.engine.step import Step
from migrator.migration import evidence, passes
from migrator.migration.context import AppMove, NewWrites
from migrator.migration.cutover import (
    checking,
    holding,
    last_checks,
    late_writes,
    limits,
    new_writes,
    starting,
    stateful_sets,
    stopping,
    switching,
    switching_back,
    syncing,
    turn_taking,
)
from migrator.migration.shared_steps import IDENTITY_STEP, AppSteps, owner_step, those_needed
from migrator.migration.stage import operators_copy, replacements, repointing
from migrator.migration.storage import templates
from migrator.model.plan import App, Plan
from migrator.model.units import count, listed
from migrator.routes import Does
from migrator.state.phases import BEFORE_COMMIT, Phase, is_committed
from migrator.state.records import AppState, Side

CATCH_UP_STEP = Step[AppMove](
    "catch-up",
    "Copy what changed since staging",
    syncing.catch_up,
    lambda move: move.record.cutover is not None,
    is_bookkeeping=True,
)
_JOBS_STEP = Step[AppMove](
    "await-jobs",
    "Wait for the Jobs that mount an inline volume",
    templates.wait_for_jobs,
    lambda move: bool(move.record.cutover and move.cutover.stopped_at),
    is_bookkeeping=True,
)
_TURN_STEP = Step[AppMove](
    "turn",
    "Wait until the other pods are Ready and the budget allows a disruption",
    turn_taking.wait_for_its_turn,
    lambda move: move.record.cutover is not None,
    is_bookkeeping=True,
)


def steps_of(phase: Phase, move: AppMove, towards: Side, ends_as: AppState) -> AppSteps:
    plan, app = move.plan, move.app
    if phase is Phase.RETREATING:
        switching_back.forget_last_pass(move)
        return rollback_steps(plan, app, "refuse", "failed")
    if phase not in BEFORE_COMMIT:
        return _after_commit(plan, app, move.landing)[phase]
    if towards == "new":
        return _forward(plan, app)[phase]
    return _back(plan, app, move.new_writes, ends_as)[phase]


def cutover_steps(plan: Plan, app: App) -> AppSteps:
    """Up to the commit point. A failure in these restarts the app on its old volumes."""
    return list(chain.from_iterable(_forward(plan, app).values()))


def rollback_steps(
    plan: Plan, app: App, writes: NewWrites, ends_as: AppState = "rolled-back"
) -> AppSteps:
    """The same cutover, towards the old volumes, up to its commit point."""
    return list(chain.from_iterable(_back(plan, app, writes, ends_as).values()))


def finish_steps(plan: Plan, app: App, side: Side) -> AppSteps:
    """From the commit point on, when nothing goes wrong."""
    steps = _after_commit(plan, app, side)
    rare = (Phase.RESUMING, Phase.SWITCHING_BACK, Phase.GIVING_UP)
    return [step for phase in steps if phase not in rare for step in steps[phase]]


def _forward(plan: Plan, app: App) -> dict[Phase, AppSteps]:
    copied = plan.volumes_of(app, Does.COPY_DATA)
    at_new_addresses = plan.volumes_of(app, Does.FIND_COPY)
    running = those_needed(
        (True, IDENTITY_STEP),
        (copied, CATCH_UP_STEP),
        (
            at_new_addresses,
            Step(
                "compare-again",
                "Look for changes to either folder, if the new address holds a copy",
                operators_copy.compare,
                lambda move: bool(move.record.cutover) or operators_copy.has_none(move),
                is_bookkeeping=True,
            ),
        ),
        (app.pod, _TURN_STEP),
        (True, _check_step("new")),
        (
            True,
            Step(
                "make-ready",
                "Release the new PVs from their temporary PVCs",
                replacements.make_ready,
                is_bookkeeping=True,
            ),
        ),
        (
            True,
            Step(
                "admit",
                "Check the limits on time and failures",
                limits.admit_cutover,
                _has_no_limits,
                is_bookkeeping=True,
            ),
        ),
    )
    last = those_needed(
        (
            copied,
            Step(
                "last-pass",
                "Sync and compare the last changes",
                lambda move: syncing.last_pass(move, move.volumes(Does.COPY_DATA), "new"),
                is_bookkeeping=True,
            ),
        ),
        (
            at_new_addresses,
            Step(
                "same-files",
                "Check that both addresses show the same files",
                repointing.require_same_files,
                is_bookkeeping=True,
            ),
        ),
        (True, _commit_step("new", "migrated")),
    )
    return {
        Phase.RUNNING: running,
        Phase.STOPPING: _stop_steps(plan, app, "new"),
        Phase.SYNCING: last,
    }


def _back(plan: Plan, app: App, writes: NewWrites, ends_as: AppState) -> dict[Phase, AppSteps]:
    copied = plan.volumes_of(app, Does.LEAVE_FOLDER)
    looks_for_replicas = writes != "discard" and plan.volumes_of(app, Does.FIND_COPY)
    before, after = {
        "refuse": (
            "Check that nothing was written since the cutover",
            "Check once more for new writes",
        ),
        "sync-back": (
            "Copy the new writes to the old folders while the app runs",
            "Sync and compare the last changes",
        ),
        "discard": ("Check that no sync-back was begun", ""),
    }[writes]
    if writes == "sync-back" and not plan.volumes_of(app, Does.HAS_COPY):
        before, after = "Leave the writes to disposable volumes in the new folders", ""
    running = those_needed(
        (
            True,
            Step(
                "way-back",
                "Check that the old PVs exist",
                last_checks.check_old_pvs,
                is_bookkeeping=True,
            ),
        ),
        # First, so that no old folder is written to for an app that cannot be stopped.
        (True, _check_step("old")),
        (looks_for_replicas, _replicas_step(is_stopped=False)),
        (copied, Step("new-writes", before, new_writes.weigh_new_writes, _keeps_its_folders)),
        (app.pod, _TURN_STEP),
    )
    last = those_needed(
        (looks_for_replicas, _replicas_step(is_stopped=True)),
        (
            copied and after,
            Step(
                "last-writes",
                after,
                new_writes.settle_new_writes,
                _keeps_its_folders,
                is_bookkeeping=True,
            ),
        ),
        (True, _commit_step("old", ends_as)),
    )
    return {
        Phase.RUNNING: running,
        Phase.STOPPING: _stop_steps(plan, app, "old"),
        Phase.SYNCING: last,
    }


def _replicas_step(*, is_stopped: bool) -> Step[AppMove]:
    return Step(
        "still-same" if is_stopped else "replicas",
        "Check that both addresses still show the same files",
        partial(repointing.notice_replicas, is_stopped=is_stopped),
        is_bookkeeping=True,
    )


def _keeps_its_folders(move: AppMove) -> bool:
    return not move.volumes(Does.LEAVE_FOLDER)


def _after_commit(plan: Plan, app: App, side: Side) -> dict[Phase, AppSteps]:
    """Or back from before it."""
    claims = count(len(plan.volumes_of(app, Does.REBIND)), "PVC")
    switch = f"Bind {claims} to the {side} PVs"
    if inline := plan.volumes_of(app, Does.EDIT_TEMPLATES):
        edit = f"point {count(len(inline), 'inline volume')} at the {side} folders"
        switch = f"{switch}, and {edit}" if plan.volumes_of(app, Does.REBIND) else edit.capitalize()
    hook = ", after the start hook" if app.has_stop_hook else ""
    start = f"Start {listed(app.workloads) or 'nothing: no workload uses them'}{hook}"
    start = f"Re-create {app.workloads[0]}, which starts {app.pod}" if app.pod else start
    recheck = Step(
        "recheck",
        "Check that nothing was written since the last sync",
        late_writes.check_before_start,
        _leaves_no_folder,
        is_bookkeeping=True,
    )
    return {
        Phase.RESUMING: [
            Step(
                "late-writes",
                "Check that nothing was written since the commit",
                new_writes.guard_late_writes,
                is_bookkeeping=True,
            )
        ],
        Phase.SWITCHING: those_needed(
            (
                True,
                Step(
                    "swap",
                    switch,
                    switching.swap_claims,
                    is_bookkeeping=True,
                ),
            ),
            (plan.volumes_of(app, Does.HAS_COPY), recheck),
        ),
        Phase.SWITCHING_BACK: [
            Step("switch-back", f"Bind {claims} back, to sync again", switching_back.switch_back)
        ],
        Phase.STARTING: [Step("start", start, starting.start_workloads, is_bookkeeping=True)],
        Phase.CHECKING: those_needed(
            (
                True,
                Step(
                    "ready",
                    "Wait for the pods that were Ready before",
                    checking.wait_until_ready,
                    is_bookkeeping=True,
                ),
            ),
            (
                app.pod,
                Step(
                    "available",
                    "Wait for the pod's minReadySeconds",
                    turn_taking.wait_until_available,
                    is_bookkeeping=True,
                ),
            ),
            (
                side == "new" and app.hooks and app.hooks.check,
                Step(
                    "check-hook",
                    "Run the check hook until it passes",
                    checking.pass_the_check,
                    lambda move: move.cutover.ends_as != "migrated",
                    is_bookkeeping=True,
                ),
            ),
        ),
        Phase.GIVING_UP: [
            Step(
                "give-up",
                "Roll back, with the writes that the app has made",
                lambda move: move.update(going_back=move.trouble),
            )
        ],
        Phase.UNPAUSING: _put_back_steps(plan, app, side),
        Phase.CLOSING: [
            Step("close", "Record the result", starting.close_cutover, is_bookkeeping=True)
        ],
    }


def _put_back_steps(plan: Plan, app: App, side: Side) -> AppSteps:
    """With the app up again."""
    return those_needed(
        (
            app.recreates and not app.pod,
            Step(
                "recreate",
                f"Re-create {listed(app.recreates)} with the {side} class, keeping the pods",
                stateful_sets.recreate_stateful_sets,
            ),
        ),
        (plan.volumes_of(app, Does.CHANGE_OWNER), owner_step(plan, app, side)),
        (
            True,
            Step(
                "unpause",
                f"Resume {listed(app.pauses) or 'what was paused'}",
                holding.unpause,
                holding.holds_no_pause,
            ),
        ),
        (
            True,
            Step("tidy", "Restore the objects' field owners", starting.tidy, is_bookkeeping=True),
        ),
        (
            plan.volumes_of(app, Does.HAS_COPY),
            Step(
                "late-look",
                "Check once more for late writes",
                late_writes.check_after_start,
                _leaves_no_folder,
                is_bookkeeping=True,
            ),
        ),
        (
            plan.volumes_of(app, Does.HAS_COPY),
            Step(
                "forget",
                "Remove the copy's state files from the server",
                passes.forget_passes,
                lambda move: not move.cutover.committed,
                is_bookkeeping=True,
            ),
        ),
    )


def _leaves_no_folder(move: AppMove) -> bool:
    return not (move.cutover.committed and evidence.compared_volumes(move))


def _check_step(towards: Side) -> Step[AppMove]:
    text = "Check the app against the cluster, and try each write as a dry run"
    return Step(
        "check",
        text,
        partial(last_checks.check_before_stop, towards=towards),
        lambda move: (
            is_committed(move.record.cutover) or bool(move.app.pod and move.record.cutover)
        ),
        is_bookkeeping=True,
    )


def _stop_steps(plan: Plan, app: App, towards: Side) -> AppSteps:
    hook = "Run the stop hook. " if app.has_stop_hook else ""
    stop = f"Stop {listed(app.workloads)}" if app.workloads else "Check that no pod uses the PVCs"
    stop = f"Delete {app.workloads[0]} with Orphan, then the pod {app.pod}" if app.pod else stop
    has_inline = plan.volumes_of(app, Does.EDIT_TEMPLATES)
    are_cron_jobs = app.pauses and all(name.startswith("CronJob/") for name in app.pauses)
    pause = "Suspend" if are_cron_jobs else "Pause"
    return [
        Step(
            "pause",
            f"{pause} {listed(app.pauses) or 'whatever would restart the app'}",
            partial(stopping.pause_controllers, towards=towards),
            stopping.has_nothing_to_pause,
        ),
        *those_needed(
            (has_inline and any(name.startswith("CronJob/") for name in app.workloads), _JOBS_STEP)
        ),
        Step(
            "stop",
            hook + stop,
            partial(stopping.stop_workloads, towards=towards),
            is_bookkeeping=True,
        ),
    ]


def _commit_step(towards: Side, ends_as: AppState) -> Step[AppMove]:
    return Step(
        "commit",
        "Save the PVCs' manifests; from here on, the switch goes ahead",
        partial(stopping.commit, towards=towards, ends_as=ends_as),
        is_bookkeeping=True,
    )


def _has_no_limits(move: AppMove) -> bool:
    request = move.run.request
    return (request.deadline, request.max_downtime, request.failure_limit) == (None, None, None)
