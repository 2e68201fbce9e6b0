"""Brings an app up, and closes its cutover."""

from contextlib import ExitStack

from migrator.migration import evidence
from migrator.migration.context import AppRun
from migrator.migration.cutover import bare_pods, holding, rolling
from migrator.migration.cutover.hooks import run_stop_or_start_hook
from migrator.model.objects import annotations_of, uid_of
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.well_known import NUDGE_ANNOTATION
from migrator.state import phases
from migrator.workloads.operators import NEEDED_TO_START


def start_workloads(job: AppRun) -> None:
    if job.cutover.committed:
        job.update_cutover(started=True)
    if job.app.pod:
        rolling.put_set_back(job)
    # One that fails keeps no other down. The stack runs them last to first.
    with ExitStack() as starts:
        starts.callback(holding.unpause, job, only=NEEDED_TO_START)
        if job.app.pod or job.cutover.stopped_at is None:
            return
        if job.cutover.saved_pods:
            starts.callback(bare_pods.recreate, job)
        for hold in reversed(job.cutover.stops):
            starts.callback(holding.undo_hold, job, hold)
        # The hook comes first: an operator that still wants no pods would scale them down again.
        run_stop_or_start_hook(job, "start")


def restore_claim_metadata(job: AppRun) -> None:
    cutover = job.cutover

    def tidy_claim(volume: Volume) -> None:
        saved, live = cutover.claims.get(volume.pv), job.cluster.get(volume.claim_ref)
        if not saved or not live or uid_of(live) == uid_of(saved):
            return
        if NUDGE_ANNOTATION in annotations_of(live):
            job.cluster.patch(
                volume.claim_ref, {"metadata": {"annotations": {NUDGE_ANNOTATION: None}}}
            )
        holding.restore_field_owners(
            job, volume.claim_ref, saved["metadata"].get("managedFields", [])
        )

    each(tidy_claim, job.rebound)


def tidy(job: AppRun) -> None:
    cutover = job.cutover
    restore_claim_metadata(job)
    if job.app.pod:
        rolling.restore_owners(job)
    each(
        lambda hold: holding.restore_field_owners(job, hold.ref, hold.managed_fields), cutover.stops
    )
    if cutover.saved_pods:
        bare_pods.forget(job)


def claim_uids_now(job: AppRun) -> dict[str, str]:
    claims = each(job.cluster.get, [volume.claim_ref for volume in job.rebound])
    uids = {v.pv: uid_of(claim) for v, claim in zip(job.rebound, claims, strict=True) if claim}
    return job.record.claim_uids | uids


def close_cutover(job: AppRun) -> None:
    evidence.hand_to_volumes(job)
    record, cutover, side = job.record, job.cutover, job.landing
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
    job.update(
        cutover=None,
        claim_uids=claim_uids_now(job),
        ready=record.pods_awaited if record.down_since else {},
        going_back=record.going_back if phases.stays_turned_back(record) else None,
        **changes,
    )
