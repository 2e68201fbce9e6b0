"""Brings an app up, and closes its cutover."""

from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime

from migrator.migration.context import AppRun
from migrator.migration.cutover import bare_pods, holding
from migrator.migration.cutover.hooks import run_hook
from migrator.migration.live.occupancy import describe, glance_at_pods, pods_of
from migrator.model.kinds import POD
from migrator.model.objects import Obj, Ref, annotations_of, dig, name_of, namespace_of, uid_of
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.units import format_duration
from migrator.model.well_known import NUDGE_ANNOTATION
from migrator.workloads.consumers import controlling_owner
from migrator.workloads.pods import is_ready

_FEW_PODS = 4


def start_workloads(job: AppRun) -> None:
    if job.cutover.committed:
        job.update_cutover(started=True)
    if job.cutover.stopped_at is None:
        return
    # One that fails keeps no other down. The stack runs them last to first.
    with ExitStack() as starts:
        if job.cutover.saved_pods:
            starts.callback(bare_pods.recreate, job)
        for hold in reversed(job.cutover.stops):
            starts.callback(holding.undo_hold, job, hold)
        # The hook comes first: an operator that still wants no pods would scale them down again.
        run_hook(job, "start")


def wait_until_ready(job: AppRun) -> None:
    cutover = job.cutover
    stopped = {str(hold.ref): hold.ref for hold in cutover.stops}
    names: dict[Ref, str | None] = {}
    glance = glance_at_pods(job)

    def name_above(ref: Ref | None) -> str | None:
        if ref is None or str(ref) in cutover.ready:
            return ref and str(ref)
        if ref not in names:
            obj = (
                job.cluster.get(ref)
                if ref.kind.group in ("", "apps") or str(ref) in stopped
                else None
            )
            names[ref] = name_above(controlling_owner(obj)) if obj else None
        return names[ref]

    def name_of_workload(pod: Obj) -> str | None:
        return name_above(controlling_owner(pod) or Ref.of(pod))

    def obstacle() -> str | None:
        # Reading a few pods is cheaper than listing a busy namespace, and tells as much.
        likely = [POD.ref(name_of(pod), namespace_of(pod)) for pod in glance() if is_ready(pod)]
        if 0 < len(likely) <= _FEW_PODS:
            live = [pod for pod in each(job.cluster.get, likely) if pod]
            if shortfall(live) is None:
                return None
        return shortfall(pods_of(job))

    def shortfall(pods: list[Obj]) -> str | None:
        ready = Counter(name_of_workload(pod) for pod in pods if is_ready(pod))
        for name, before in cutover.ready.items():
            if ready[name] < before and ready[name] < _still_wanted(job, stopped.get(name), before):
                late = [p for p in pods if not is_ready(p) and name_of_workload(p) == name]
                return f"{name} has {ready[name]} of {before}" + (
                    f"; {describe(late)}" if late else ""
                )
        return None

    def too_few_are_ready() -> bool:
        is_watched = any(job.cluster.glance(POD, name) for name in job.app.namespaces)
        return is_watched and sum(map(is_ready, glance())) < sum(cutover.ready.values())

    or_roll_back = (
        f", or go back with `migrate rollback --only {job.app.name}`"
        if job.landing == "new"
        else ""
    )
    job.waiter.until(
        f"{job.app.name} to be Ready",
        obstacle,
        f"See `kubectl describe pod` and the pod's log{or_roll_back}.",
        futile=too_few_are_ready,
    )
    if cutover.stopped_at:
        seconds = round((datetime.now(UTC) - cutover.stopped_at).total_seconds(), 2)
        job.update_cutover(downtime_seconds=cutover.downtime_seconds or seconds)
        job.say(
            f"Up on the {job.landing} PVs after {format_duration(job.cutover.downtime_seconds)}"
        )


def _still_wanted(job: AppRun, workload: Ref | None, before: int) -> int:
    """An autoscaler may want fewer pods by now."""
    if workload is None:
        return before
    live = job.cluster.get(workload)
    return int(dig(live, "spec", "replicas", default=before)) if live else 0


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
    record, cutover, side = job.record, job.cutover, job.landing
    changes: dict[str, object] = {"state": "migrated" if side == "new" else "staged"}
    if cutover.committed:
        changes = {
            "state": cutover.ends_as,
            "side": side,
            "moves": record.moves + 1,
            "source_fingerprints": cutover.fingerprints if side == "new" else {},
            "sync_back_begun": False,
            "stopped_at": cutover.stopped_at,
            "downtime_seconds": cutover.downtime_seconds,
            "error": None,
        }
    job.update(cutover=None, claim_uids=claim_uids_now(job), **changes)
