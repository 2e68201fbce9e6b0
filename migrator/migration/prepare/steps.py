"""The steps that are taken once for a plan, in order."""

from functools import partial

from migrator.engine.step import Step
from migrator.migration.context import Run
from migrator.migration.prepare import install, smoke_test, storage_classes
from migrator.migration.storage import retention
from migrator.model.options import Options
from migrator.model.plan import Plan
from migrator.model.units import count
from migrator.routes import Does


def prepare_steps(plan: Plan, options: Options) -> list[Step[Run]]:
    retained = sum(volume.retain for volume in plan.volumes)
    steps: list[Step[Run]] = [
        Step(
            "retain",
            f"Set {count(retained, 'old PV')} to Retain",
            lambda run: retention.retain_legacy_volumes(run.old),
        )
    ]
    # A class that is taken as it is needs no step: each app's staging shows whether it works.
    for target in plan.provisioners:
        checked = partial(_is_checked, target.name)
        where = "" if options.to == "ganesha" else f" for {target.root}"
        if options.install != "none":
            text = f"Deploy {target.provisioner}{where} in namespace {target.namespace}"
            steps.append(
                Step(
                    f"deploy/{target.name}", text, partial(install.deploy, install=target), checked
                )
            )
        text = f"Check {target.provisioner} with a test PVC"
        steps.append(
            Step(
                f"prove/{target.name}",
                text,
                partial(smoke_test.check_provisioner, install=target),
                checked,
            )
        )
    if (
        options.path_map
        and options.mover == "ssh"
        and any(v.does(Does.COPY_DATA) for v in plan.on_nfs)
    ):
        text = "Check --path-map through a real mount"
        steps.append(
            Step(
                "prove-path-map",
                text,
                smoke_test.check_path_map,
                lambda run: _is_checked(smoke_test.path_map_key(run), run),
            )
        )
    for move in plan.handovers:
        verb = "Re-create" if move.source_uid is not None else "Create"
        steps.append(
            Step(
                f"class/{move.source}",
                f"{verb} the class {move.name} for {move.manifest['provisioner']}",
                partial(storage_classes.recreate_class, move=move),
                partial(storage_classes.is_recreated, move=move),
            )
        )
    return steps


def _is_checked(key: str, run: Run) -> bool:
    return key in run.store.run().proven
