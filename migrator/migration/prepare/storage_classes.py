"""Re-creates a class under its own name, for the new provisioner."""

from contextlib import suppress

from migrator.cluster.errors import ApiError
from migrator.migration import awaiting_git
from migrator.migration.context import Run
from migrator.migration.storage.removal import remove
from migrator.model import kinds
from migrator.model.errors import ConflictError
from migrator.model.objects import Obj, Ref, manifest_of, name_of, uid_of
from migrator.model.parallel import each
from migrator.model.plan import ClassMove
from migrator.model.storage import class_of, serves_alike
from migrator.model.well_known import NUDGE_ANNOTATION
from migrator.planning.checks.other_plans import finish_first
from migrator.planning.classes import ClassPlanner, pending_claims
from migrator.planning.exports import deletion_to_keep
from migrator.planning.targets import Targets
from migrator.state.in_cluster import ClusterStore, stored_plan_ids
from migrator.state.store import Store


def is_recreated(run: Run, move: ClassMove) -> bool:
    live = run.cluster.get(kinds.STORAGE_CLASS.ref(move.name))
    return _is_new(live, move) and move.source in run.store.run().handed_over


def _is_new(live: Obj | None, move: ClassMove) -> bool:
    return live is not None and serves_alike(live, move.manifest)


def check_class(run: Run, move: ClassMove) -> Obj | None:
    """Returns the class that has to make way, provided that it is the one that the plan saw."""
    ref = kinds.STORAGE_CLASS.ref(move.name)
    live = run.cluster.get(ref)
    if live is None or _is_new(live, move):
        return None
    for plan_id, is_finalized in _other_plans_that_made(run, live):
        if not is_finalized:
            raise ConflictError(
                f"{ref} belongs to the plan {plan_id}, which is not finalized.",
                finish_first(plan_id),
            )
    if move.source in run.store.run().handed_over:
        raise ConflictError(
            f"{ref} was migrated, but someone has re-created it for {live['provisioner']}.",
            f"Stop whatever manages it{_managers(move)}, run `kubectl delete {ref.kubectl}`, "
            "and repeat this command: it puts the new class back.",
        )
    planner = ClassPlanner(run.view(), run.plan.options, Targets(run.view(), run.plan.options))
    install = run.plan.install_named(move.install)
    # Under one uid, parameters cannot change; what a release reads into them can.
    deletion = (
        move.deletion
        if move.source_uid
        else deletion_to_keep(run.view(), live["provisioner"], live)
    )
    unchanged = planner.successor(live, move.name, install, deletion) == _manifest(run, move)
    if move.source_uid is None or move.source_uid not in (uid_of(live), "") or not unchanged:
        raise ConflictError(
            f"{ref} has changed since the plan was made.", "Run `migrate plan --refresh`."
        )
    return live


def went_to_another_plan(run: Run, move: ClassMove) -> bool:
    live = run.cluster.get(kinds.STORAGE_CLASS.ref(move.name))
    return bool(live and not _is_new(live, move) and _other_plans_that_made(run, live))


def _other_plans_that_made(run: Run, live: Obj) -> list[tuple[str, bool]]:
    """Each one's id, and whether it is finalized."""
    found = []
    for plan_id in sorted(set(stored_plan_ids(run.cluster)) - {run.plan.id}):
        store = Store(ClusterStore(run.cluster, plan_id), None)
        if any(
            move.name == name_of(live) and _is_new(live, move)
            for move in store.stored_plan().handovers
        ):
            found.append((plan_id, store.run().finalized))
    return found


def _manifest(run: Run, move: ClassMove) -> Obj:
    if required := run.destination.required_parameters(run.cluster.identity.version):
        return move.manifest | {"parameters": required | move.manifest["parameters"]}
    return move.manifest


def _managers(move: ClassMove) -> str:
    return f" ({', '.join(move.managed_by)})" if move.managed_by else ""


def recreate_class(run: Run, move: ClassMove) -> None:
    old, known = check_class(run, move), run.store.run().old_classes
    is_missing = not old and not run.cluster.get(kinds.STORAGE_CLASS.ref(move.name))
    # A class that the plan saw must not go on record as absent: `abort` would not bring it back.
    if move.name not in known and (old or (is_missing and move.source_uid is None)):
        run.store.update_run(old_classes=known | {move.name: old and manifest_of(old)})
    if old:
        run.cluster.create(_manifest(run, move), dry_run=True)
        awaiting_git.pause_over(run, old)
        remove(run.cluster, run.waiter.uninterruptible(), Ref.of(old), uid_of(old))
    if not _is_new(run.cluster.create(_manifest(run, move)), move):
        raise ConflictError(
            f"{Ref.of(move.manifest)} was re-created by someone else while migrate replaced it.",
            f"Pause whatever manages it{_managers(move)}, then run `migrate plan --refresh`.",
        )
    waiting = [claim for claim in pending_claims(run.view()) if class_of(claim) == move.name]
    each(lambda claim: _wake(run, Ref.of(claim)), waiting)
    run.store.update_run(handed_over=sorted({*run.store.run().handed_over, move.source}))


def _wake(run: Run, claim: Ref) -> None:
    """Saves a Pending claim the wait for the controller's next round."""
    with suppress(ApiError):
        for value in ("1", None):
            run.cluster.patch(claim, {"metadata": {"annotations": {NUDGE_ANNOTATION: value}}})


def restore_missing_classes(run: Run) -> None:
    """After a crash in `recreate_class`, or after `helm uninstall` of the legacy release."""
    for move in run.plan.handovers:
        was_there = move.source_uid is not None or move.source in run.store.run().handed_over
        if was_there and not run.cluster.get(kinds.STORAGE_CLASS.ref(move.name)):
            run.warn("classes", f"The class {move.name} is missing; creating it again.")
            recreate_class(run, move)
