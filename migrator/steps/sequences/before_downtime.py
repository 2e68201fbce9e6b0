"""Preparing, staging and adopting: all that stops no app."""

from functools import partial

from migrator.model.options import Options
from migrator.model.plan import App, Plan
from migrator.model.step import Step
from migrator.model.units import count
from migrator.steps import (
    copying,
    handover,
    install,
    proof,
    replacements,
    repointing,
    retention,
)
from migrator.steps.context import AppRun, Run
from migrator.steps.sequences.shared import IDENTITY_STEP, AppSteps, owner_step, those_needed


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
    return those_needed(
        (True, IDENTITY_STEP),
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
    return [IDENTITY_STEP, owner_step(plan, app, "new"), done]
