"""Brings an app up, and closes its cutover."""

from contextlib import ExitStack

from migrator.migration import evidence
from migrator.migration.bindings import pod as bare_pods
from migrator.migration.context import AppMove
from migrator.migration.cutover import holding, rolling, syncing
from migrator.migration.cutover.hooks import run_stop_or_start_hook
from migrator.model.objects import annotations_of, uid_of
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.well_known import NUDGE_ANNOTATION
from migrator.state import phases
from migrator.workloads.operators import NEEDED_TO_START


def start_workloads(move: AppMove) -> None:
    if move.cutover.committed:
        move.update_cutover(started=True)
    else:  # A mover's pod may still have the claim that the app is to start on.
        syncing.stop_watching(move, move.to_classes)
    bring_up(move.site(move.landing))


def bring_up(move: AppMove) -> None:
    if move.app.pod:
        rolling.put_set_back(move)
    # One that fails keeps no other down. The stack runs them last to first.
    with ExitStack() as starts:
        starts.callback(holding.unpause, move, only=NEEDED_TO_START)
        if move.app.pod or move.cutover.stopped_at is None:
            return
        if move.cutover.saved_pods:
            starts.callback(bare_pods.recreate, move)
        for hold in reversed(move.cutover.stops):
            starts.callback(holding.undo_hold, move, hold)
        # The hook comes first: an operator that still wants no pods would scale them down again.
        run_stop_or_start_hook(move, "start")


def restore_claim_metadata(move: AppMove) -> None:
    cutover = move.cutover

    def tidy_claim(volume: Volume) -> None:
        saved, live = cutover.claims.get(volume.pv), move.cluster.get(volume.claim_ref)
        if not saved or not live or uid_of(live) == uid_of(saved):
            return
        if NUDGE_ANNOTATION in annotations_of(live):
            move.cluster.patch(
                volume.claim_ref, {"metadata": {"annotations": {NUDGE_ANNOTATION: None}}}
            )
        holding.restore_field_owners(
            move, volume.claim_ref, saved["metadata"].get("managedFields", [])
        )

    each(tidy_claim, move.rebound)


def tidy(move: AppMove) -> None:
    cutover = move.cutover
    restore_claim_metadata(move)
    if move.app.pod:
        rolling.restore_owners(move)
    each(
        lambda hold: holding.restore_field_owners(move, hold.ref, hold.managed_fields),
        cutover.stops,
    )
    if cutover.saved_pods:
        bare_pods.forget(move)


def claim_uids_now(move: AppMove) -> dict[str, str]:
    side = move.landing
    claims = each(move.run.on(side).cluster.get, [v.claim_on(side) for v in move.rebound])
    uids = {v.pv: uid_of(claim) for v, claim in zip(move.rebound, claims, strict=True) if claim}
    return move.record.claim_uids | uids


def close_cutover(move: AppMove) -> None:
    evidence.hand_to_volumes(move)
    record, cutover, side = move.record, move.cutover, move.landing
    changes: dict[str, object] = {"state": "migrated" if side == "new" else "staged"}
    if cutover.committed:
        changes = {
            "state": cutover.ends_as,
            "side": side,
            "moves": record.moves + 1,
            "sync_back_begun": False,
            "stopped_at": cutover.stopped_at,
            "error": record.going_back,
        }
    if record.going_back and side == "new":
        changes["state"] = "failed"
    move.update(
        cutover=None,
        claim_uids=claim_uids_now(move),
        ready=record.pods_awaited if record.down_since else {},
        going_back=record.going_back if phases.stays_turned_back(record) else None,
        **changes,
    )
