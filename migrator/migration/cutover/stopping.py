"""Takes an app down, and reaches the commit point."""

import time
from collections import Counter
from datetime import UTC, datetime

from migrator.migration import awaiting_git, evidence
from migrator.migration.context import AppRun
from migrator.migration.cutover import (
    bare_pods,
    checking,
    confirming,
    holding,
    jobs,
    late_writes,
    rolling,
    stragglers,
    turn_taking,
)
from migrator.migration.cutover.hooks import run_stop_or_start_hook
from migrator.migration.live import drift, readiness
from migrator.migration.live.occupancy import describe, glance_at_pods, pods_of
from migrator.migration.storage.removal import remove_movers_on
from migrator.model.errors import InterruptError, MigrateError
from migrator.model.objects import (
    Obj,
    Ref,
    dig,
    is_terminating,
    labels_of,
    uid_of,
)
from migrator.model.parallel import each
from migrator.model.patches import is_applied
from migrator.model.pulse import Pulse
from migrator.model.well_known import PLAN_LABEL
from migrator.planning.assessment import Assessment
from migrator.state.records import AppState, Cutover, Hold, Side
from migrator.workloads.holds import describe_stop
from migrator.workloads.pods import is_finished, is_ready

_LOOK_AT_THE_STOPS_EVERY = 1.5
_STUCK = (
    "See `kubectl describe pod`. migrate never forces a pod: on a node that hangs, it may still "
    "write. If something starts the pods again, give the app stop and start hooks."
)


def _open_cutover(job: AppRun, towards: Side) -> Cutover:
    ends_as: AppState = "migrated" if towards == "new" else "rolled-back"
    discards = job.new_writes == "discard"
    return job.record.cutover or Cutover(towards=towards, ends_as=ends_as, discards_writes=discards)


def has_nothing_to_pause(job: AppRun) -> bool:
    return not (job.assessment or drift.assess_now(job)).holds.pauses


def pause_controllers(job: AppRun, towards: Side) -> None:
    job.update(state="cutting-over", error=None, cutover=_open_cutover(job, towards))
    pauses = list((job.assessment or drift.assess_now(job)).holds.pauses.values())
    confirming.wait_for_earlier_pauses_to_clear(job, pauses)
    holding.pause(job, lambda: list(drift.assess_now(job).holds.pauses.values()))
    confirming.wait_for_pauses_to_hold(job, pauses)
    awaiting_git.pause_over_edits(job)
    if job.app.held and job.assessment:
        for ref in job.assessment.holds.pauses:
            jobs.disown_pods(job, job.assessment, ref)
    job.assessment = None  # A CronJob may have started one more Job.


def stop_workloads(job: AppRun, towards: Side) -> None:
    if job.app.pod:
        _stop_one_pod(job, towards)
        return
    assessment = job.assessment or drift.assess_now(job)
    job.assessment = None
    cutover = _open_cutover(job, towards)
    if towards == "new" and not cutover.committed:
        drift.check_membership(job, assessment)
    stops = assessment.holds.stops | {
        hold.ref: hold for hold in cutover.stops if _still_stands(hold, assessment)
    }
    claims = {v.pv: c for v in job.rebound if (c := assessment.view.snapshot.get(v.claim_ref))}
    bare = [workload.obj for workload in assessment.workloads if workload.is_bare_pod]
    changes = {
        "saved_pods": cutover.saved_pods or bool(bare),
        "stops": list(stops.values()),
        "claims": cutover.claims | claims if not cutover.committed else cutover.claims,
    }
    ready = readiness.ready_pods(assessment)
    _record_the_stop(job, cutover.model_copy(update=changes), towards, assessment.pods, ready)
    if bare:
        bare_pods.save(job, bare)
    run_stop_or_start_hook(job, "stop")
    in_force = []
    for hold in stops.values():
        job.say(describe_stop(hold))
        in_force += [hold] if holding.apply_stop(job, hold) else []
        jobs.disown_pods(job, assessment, hold.ref)
    for pod in bare:
        job.say(f"Delete Pod {Ref.of(pod).namespace}/{Ref.of(pod).name}")
    _delete(job, [*bare, *stragglers.left_by(in_force, assessment.pods)])
    _wait_until_nothing_runs(job, in_force)


def _stop_one_pod(job: AppRun, towards: Side) -> None:
    job.assessment = None
    rolling.detach_set(job, _open_cutover(job, towards))
    ref = turn_taking.pod_of(job)
    pods = list(filter(None, [job.cluster.get(ref)]))
    ready = Counter(job.app.workloads[0] for pod in pods if is_ready(pod))
    _record_the_stop(job, job.cutover, towards, pods, ready)
    for pod in pods:
        job.say(f"Delete Pod {ref.namespace}/{ref.name}")
        job.cluster.delete(ref, uid_of(pod))
    _wait_until_nothing_runs(job, [])


def _record_the_stop(
    job: AppRun, cutover: Cutover, towards: Side, pods: list[Obj], ready_now: Counter[str]
) -> None:
    awaited = Counter(job.record.pods_awaited)
    if awaited and ready_now >= awaited:  # It has come up while no command was looking.
        came_up = readiness.last_change_of_readiness(filter(is_ready, pods))
        checking.end_outage(job, came_up or datetime.now(UTC))
    down_since, now = job.record.down_since, datetime.now(UTC)
    changes: Obj = {"ready": dict(awaited | ready_now), "stopped_at": cutover.stopped_at or now}
    if down_since is None:
        changes["serving"] = [uid_of(pod) for pod in pods if is_ready(pod)]
    job.update(
        state="cutting-over",
        error=None,
        cutover=cutover.model_copy(update=changes),
        down_since=down_since or now,
    )
    if not (down_since and cutover.stopped_at):
        job.announce("down", f"{job.app.name} is down, to move to its {towards} PVs.")


def _still_stands(earlier: Hold, assessment: Assessment) -> bool:
    """An earlier attempt knows the true state before, unless the object was put back since."""
    live = assessment.view.snapshot.get(earlier.ref)
    if live is None or earlier.ref not in assessment.holds.stops:
        return True
    held = PLAN_LABEL in labels_of(live) or is_applied(earlier.patch.get("spec", {}), live["spec"])
    return uid_of(live) == earlier.uid and held


def _wait_until_nothing_runs(job: AppRun, stops: list[Hold]) -> None:
    """Finished pods write no more, so the last pass can run while the kubelet clears them away."""
    glance, looked = glance_at_pods(job), time.monotonic()

    def obstacle() -> str | None:
        nonlocal looked
        is_overdue = time.monotonic() - looked > _LOOK_AT_THE_STOPS_EVERY
        if is_overdue:
            each(lambda hold: holding.require_held(job, hold), stops)
            looked = time.monotonic()
        pods = pods_of(job)
        job.pods_at_stop = {uid_of(pod) for pod in pods}
        _remove_finished(job, pods)
        stalling = stragglers.stalling_their_sets(job, pods) if is_overdue else []
        for pod in stalling:
            job.say(f"Delete {Ref.of(pod)}, which is not Ready and holds its set up")
        _delete(job, [*stragglers.left_by(stops, pods), *stalling])
        return describe([pod for pod in pods if not is_finished(pod)])

    job.waiter.until(
        f"the pods of {job.app.name} to end",
        obstacle,
        _STUCK,
        futile=lambda: not all(map(is_finished, glance())),
    )


def _remove_finished(job: AppRun, pods: list[Obj]) -> None:
    _delete(job, [pod for pod in pods if is_finished(pod) and not is_terminating(pod)])


def _delete(job: AppRun, pods: list[Obj]) -> None:
    each(lambda pod: job.cluster.delete(Ref.of(pod), uid_of(pod)), pods)


def wait_until_vacant(job: AppRun) -> None:
    glance = glance_at_pods(job)

    def obstacle() -> str | None:
        pods = pods_of(job)
        if intruders := [pod for pod in pods if uid_of(pod) not in job.pods_at_stop]:
            raise MigrateError(
                f"{Ref.of(intruders[0])} was started while the app was meant to be stopped, and "
                "may have written.",
                "Find what started it. Pause that, or give the app stop and start hooks.",
            )
        return describe(pods)

    def only_the_old_are_left() -> bool:
        return {uid_of(pod) in job.pods_at_stop for pod in glance()} == {True}

    job.waiter.until(
        f"the pods of {job.app.name} to be gone", obstacle, _STUCK, futile=only_the_old_are_left
    )
    job.pulse = Pulse()


def commit(job: AppRun, towards: Side, ends_as: AppState) -> None:
    wait_until_vacant(job)
    for volume in job.rebound if job.run.options.to == "class" else ():
        remove_movers_on(job.cluster, volume.claim_ref)
    late_writes.check_before_commit(job, towards)
    cutover = job.cutover
    claims = dict(cutover.claims)
    if not cutover.committed:
        for volume, claim in zip(
            job.rebound, each(job.cluster.get, [v.claim_ref for v in job.rebound]), strict=True
        ):
            left = job.pv_on(job.record.side, volume)[0]
            if claim is None or is_terminating(claim) or dig(claim, "spec", "volumeName") != left:
                raise MigrateError(
                    f"{volume.claim_ref} was deleted or replaced while the app was stopped.",
                    f"Its data is safe on the PV {left}. Find what deleted it.",
                )
            claims[volume.pv] = claim
    if job.cancel.is_set():
        raise InterruptError()
    job.update_cutover(
        towards=towards,
        ends_as=ends_as,
        committed=True,
        started=False,
        claims=claims,
        evidence=evidence.at_commit(job, towards),
    )
    what, old = ("PVCs", "PVs") if job.rebound else ("inline volumes", "folders")
    job.say(
        f"Switching {what}; going back now needs a rollback"
        if towards == "new"
        else f"Switching {what} back to the old {old}"
    )
