"""The steps in their order. The dry run, the runbook and the engine all read these lists."""

from functools import partial

from migrator.model.options import Options
from migrator.model.plan import App, Plan
from migrator.model.records import AppState, Side
from migrator.model.step import Step
from migrator.model.units import count, listed
from migrator.steps import (
    adoption,
    copying,
    drift,
    finalizing,
    handover,
    holding,
    install,
    limits,
    new_writes,
    proof,
    readiness,
    replacements,
    repointing,
    retention,
    source_deletion,
    starting,
    stateful_sets,
    stopping,
    swap,
)
from migrator.steps.context import AppRun, NewWrites, Run

AppSteps = list[Step[AppRun]]


def prepare_steps(plan: Plan, options: Options) -> list[Step[Run]]:
    retained = sum(volume.retain for volume in plan.volumes)
    steps = [
        Step(
            "retain",
            f"Set {count(retained, 'legacy PV')} to Retain",
            retention.retain_legacy_volumes,
        )
    ]
    for target in plan.installs:
        proven = partial(_is_proven, target.name)
        where = "" if options.to == "ganesha" else f" for {target.root}"
        if options.install != "none":
            text = f"Deploy {target.provisioner}{where} in namespace {target.namespace}"
            steps.append(
                Step(f"deploy/{target.name}", text, partial(install.deploy, install=target), proven)
            )
        text = f"Prove {target.provisioner} with a test claim"
        steps.append(
            Step(
                f"prove/{target.name}",
                text,
                partial(proof.prove_provisioner, install=target),
                proven,
            )
        )
    if options.path_map and options.mover == "ssh" and any(v.route == "copy" for v in plan.volumes):
        text = "Prove --path-map through a real mount"
        steps.append(
            Step(
                "prove-path-map",
                text,
                proof.prove_path_map,
                lambda run: _is_proven(proof.path_map_key(run), run),
            )
        )
    for move in plan.classes:
        verb = "Re-create" if move.source_uid is not None else "Create"
        steps.append(
            Step(
                f"class/{move.source}",
                f"{verb} the class {move.name} for {move.manifest['provisioner']}",
                partial(handover.hand_over, move=move),
                partial(handover.is_handed_over, move=move),
            )
        )
    return steps


def _is_proven(key: str, run: Run) -> bool:
    return key in run.ledger.run().proven


def stage_steps(plan: Plan, app: App) -> AppSteps:
    """While the app runs."""
    provisioned = plan.volumes_of(app, "copy", "empty")
    repointed, copied = plan.volumes_of(app, "repoint"), plan.volumes_of(app, "copy")
    return _those_needed(
        (True, _IDENTITY),
        (
            provisioned,
            Step(
                "replace",
                f"Create {count(len(provisioned), 'replacement claim')}",
                replacements.provision,
                lambda job: not replacements.lacking_replacement(job, "copy", "empty"),
            ),
        ),
        (
            repointed,
            Step(
                "repoint",
                f"Look at {count(len(repointed), 'folder')} through a mount, and write the new PVs",
                repointing.repoint,
                lambda job: not replacements.lacking_replacement(job, "repoint"),
            ),
        ),
        (
            copied,
            Step(
                "pre-copy",
                "Copy and compare the data while the app runs",
                copying.pre_copy,
                copying.is_staged,
            ),
        ),
        (
            True,
            Step(
                "staged",
                "Record the app as staged",
                lambda job: job.update(state="staged", error=None),
                lambda job: job.record.state == "staged",
            ),
        ),
    )


def adopt_steps(plan: Plan, app: App) -> AppSteps:
    """For an app that needs no restart."""
    done = Step[AppRun](
        "migrated",
        "Record the app as migrated",
        lambda job: job.update(state="migrated", side="new", error=None, downtime_seconds=0.0),
    )
    return [_IDENTITY, _owner_step(plan, app, "new"), done]


def cutover_steps(plan: Plan, app: App) -> AppSteps:
    """Up to the commit point. A failure in these restarts the app on its old volumes."""
    copied = plan.volumes_of(app, "copy")
    return _those_needed(
        (True, _IDENTITY),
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
        (True, _commit_step("new", "migrated")),
    )


def rollback_steps(
    plan: Plan, app: App, writes: NewWrites, ends_as: AppState = "rolled-back"
) -> AppSteps:
    """The same cutover, towards the old volumes, up to its commit point."""
    copied = plan.volumes_of(app, "copy")
    before, after = {
        "refuse": ("Check that nothing was written since the cutover", "Check once more"),
        "sync-back": (
            "Copy the new writes to the old folders while the app runs",
            "Copy and compare the last changes",
        ),
        "discard": ("Check that no sync-back was begun", ""),
    }[writes]
    return _those_needed(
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
    return _those_needed(
        (
            app.recreates,
            Step(
                "recreate",
                f"Re-create {listed(app.recreates)} with the {side} class, keeping the pods",
                stateful_sets.recreate_stateful_sets,
            ),
        ),
        (plan.volumes_of(app, "adopt"), _owner_step(plan, app, side)),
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


def unstage_steps(plan: Plan, app: App) -> AppSteps:
    """Rolls back an app whose claims never left their old PVs."""

    def record(job: AppRun) -> None:
        job.update(state="rolled-back", side="old", error=None, moves=job.record.moves + 1)

    return _those_needed(
        (plan.volumes_of(app, "adopt"), _owner_step(plan, app, "old")),
        (
            plan.volumes_of(app, "copy", "empty"),
            Step("unstage", "Delete the temporary claims; keep their PVs", replacements.unstage),
        ),
        (
            plan.volumes_of(app, "copy"),
            Step("forget", "Remove the copy's bookkeeping from the server", copying.forget_passes),
        ),
        (True, Step("rolled-back", "Record the app as rolled back", record)),
    )


def finalize_steps(plan: Plan, app: App, delete_sources: bool) -> AppSteps:
    sources = [volume.source for volume in plan.volumes_of(app, "copy")]
    return _those_needed(
        (
            True,
            Step(
                "no-way-back",
                "Close the way back",
                lambda job: job.update(finalizing=True),
                lambda job: job.record.finalizing,
            ),
        ),
        (
            delete_sources and sources,
            Step(
                "delete-sources",
                f"Delete {listed(sources)}",
                source_deletion.delete_sources,
                lambda job: not source_deletion.sources_to_delete(job),
            ),
        ),
        (
            plan.restarts(app),
            Step(
                "delete-spare-pvs",
                "Delete the spare PV objects, while they are Retain",
                finalizing.delete_spare_pvs,
                _is_finalized,
            ),
        ),
        (
            True,
            Step(
                "restore-policies",
                "Give the PVs their reclaim policy back",
                finalizing.restore_policies,
                _is_finalized,
            ),
        ),
        (
            True,
            Step(
                "finalized",
                "Record the app as finalized",
                lambda job: job.update(state="finalized", error=None),
                _is_finalized,
            ),
        ),
    )


def retire_steps(plan: Plan) -> list[Step[Run]]:
    """Once every app is finalized."""
    return [
        Step(
            "release",
            "Take the plan's marks off the remaining PVs",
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
            "finalized",
            "Record the run as finalized",
            lambda run: run.ledger.update_run(finalized=True),
        ),
    ]


RESTORE_CLASSES_STEP = Step(
    "restore-classes", "Put back any class that is missing", handover.restore_missing_classes
)
SWEEP_STEP = Step("sweep", "Remove the temporary classes and test claims", proof.sweep)

_IDENTITY = Step[AppRun](
    "identity", "Check that the claims and PVs are those of the plan", drift.check_identity
)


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


def _owner_step(plan: Plan, app: App, side: Side) -> Step[AppRun]:
    pvs = count(len(plan.volumes_of(app, "adopt")), "PV")
    return Step(
        "assign", f"Give {pvs} to the {side} provisioner", partial(adoption.assign_owner, side=side)
    )


def _those_needed(*candidates: tuple[object, Step[AppRun]]) -> AppSteps:
    return [step for needed, step in candidates if needed]


def _is_stopped(job: AppRun) -> bool:
    return job.record.cutover is not None


def _has_no_limits(job: AppRun) -> bool:
    return job.run.request.deadline is None and job.run.request.max_downtime is None


def _is_finalized(job: AppRun) -> bool:
    return job.record.state == "finalized"
