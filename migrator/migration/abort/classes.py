"""Puts a class back as it was before the run."""

from migrator.migration import awaiting_git
from migrator.migration.context import Run
from migrator.migration.storage.removal import remove
from migrator.model import kinds
from migrator.model.objects import Obj, Ref, labels_of, uid_of
from migrator.model.plan import ClassMove
from migrator.model.storage import class_of, serves_alike
from migrator.model.well_known import PLAN_LABEL

_OLD_PARAMETERS = {
    "delete": {"archiveOnDelete": "false"},
    "archive": {"archiveOnDelete": "true"},
    "retain": {"onDelete": "retain"},
}


def put_back(run: Run, move: ClassMove) -> None:
    ref = kinds.STORAGE_CLASS.ref(move.name)
    live, known = run.cluster.get(ref), run.store.run().old_classes
    if live and not serves_alike(live, move.manifest):
        return
    if old := known[move.name] if move.name in known else _reconstructed(run, move):
        if live and not serves_alike(live, old):
            run.cluster.create(old, dry_run=True)
            awaiting_git.pause_over(run, live)
            remove(run.cluster, run.waiter.uninterruptible(), ref, uid_of(live))
        run.cluster.create(old)
    elif live and (reason := _why_it_stays(run, move, live)):
        run.warn("abort", f"{ref} stays: {reason}.")
    elif live:
        run.cluster.delete(ref, uid_of(live))


def _why_it_stays(run: Run, move: ClassMove, live: Obj) -> str | None:
    if move.source_uid is not None or not run.store.is_younger_than_the_run(live):
        return "migrate does not know what was there before"
    users = (
        f"{Ref.of(claim)} uses it"
        for claim in run.cluster.items(kinds.PVC)
        if class_of(claim) == move.name and labels_of(claim).get(PLAN_LABEL) != run.plan.id
    )
    return next(users, None)


def _reconstructed(run: Run, move: ClassMove) -> Obj | None:
    """Format 1 did not keep the old class. Its PVs still show most of it."""
    volumes = [v for v in run.plan.volumes if v.storage_class == move.source and v.provisioner]
    provisioner = move.source_provisioner or next((v.provisioner for v in volumes), None)
    if move.source_uid is None or not provisioner:
        return None
    run.warn(
        "abort",
        f"The old class {move.name} is not on record, so it is rebuilt from the plan. Compare it "
        "with your own manifest.",
    )
    sample = run.cluster.get(kinds.PV.ref(volumes[0].pv)) if volumes else None
    return move.manifest | {
        "provisioner": provisioner,
        "parameters": _OLD_PARAMETERS[move.deletion],
        "mountOptions": sample["spec"].get("mountOptions", []) if sample else [],
    }
