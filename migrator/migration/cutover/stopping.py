"""Takes an app down, and reaches the commit point."""

import time
from collections import Counter
from datetime import UTC, datetime

from migrator.migration import awaiting_git, evidence
from migrator.migration.context import AppMove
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
from migrator.migration.live.occupancy import describe, pods_of, watch_pods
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
from migrator.model.stalls import StallDetector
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


def _open_cutover(move: AppMove, towards: Side) -> Cutover:
    ends_as: AppState = "migrated" if towards == "new" else "rolled-back"
    discards = move.new_writes == "discard"
    return move.record.cutover or Cutover(
        towards=towards, ends_as=ends_as, discards_writes=discards
    )


def has_nothing_to_pause(move: AppMove) -> bool:
    return not (move.assessment or drift.assess_now(move)).holds.pauses


def pause_controllers(move: AppMove, towards: Side) -> None:
    move.update(state="cutting-over", error=None, cutover=_open_cutover(move, towards))
    pauses = list((move.assessment or drift.assess_now(move)).holds.pauses.values())
    confirming.wait_for_earlier_pauses_to_clear(move, pauses)
    holding.pause(move, lambda: list(drift.assess_now(move).holds.pauses.values()))
    confirming.wait_for_pauses_to_hold(move, pauses)
    awaiting_git.pause_over_edits(move)
    if move.app.held and move.assessment:
        for ref in move.assessment.holds.pauses:
            jobs.disown_pods(move, move.assessment, ref)
    move.assessment = None  # A CronJob may have started one more Job.


def stop_workloads(move: AppMove, towards: Side) -> None:
    if move.app.pod:
        _stop_one_pod(move, towards)
        return
    assessment = move.assessment or drift.assess_now(move)
    move.assessment = None
    cutover = _open_cutover(move, towards)
    if towards == "new" and not cutover.committed:
        drift.check_membership(move, assessment)
    stops = assessment.holds.stops | {
        hold.ref: hold for hold in cutover.stops if _still_stands(hold, assessment)
    }
    claims = {v.pv: c for v in move.rebound if (c := assessment.view.snapshot.get(v.claim_ref))}
    bare = [workload.obj for workload in assessment.workloads if workload.is_bare_pod]
    changes = {
        "saved_pods": cutover.saved_pods or bool(bare),
        "stops": list(stops.values()),
        "claims": cutover.claims | claims if not cutover.committed else cutover.claims,
    }
    ready = readiness.ready_pods(assessment)
    _record_the_stop(move, cutover.model_copy(update=changes), towards, assessment.pods, ready)
    if bare:
        bare_pods.save(move, bare)
    run_stop_or_start_hook(move, "stop")
    in_force = []
    for hold in stops.values():
        move.say(describe_stop(hold))
        in_force += [hold] if holding.apply_stop(move, hold) else []
        jobs.disown_pods(move, assessment, hold.ref)
    for pod in bare:
        move.say(f"Delete Pod {Ref.of(pod).namespace}/{Ref.of(pod).name}")
    _delete(move, [*bare, *stragglers.left_by(in_force, assessment.pods)])
    _wait_until_nothing_runs(move, in_force)


def _stop_one_pod(move: AppMove, towards: Side) -> None:
    move.assessment = None
    rolling.detach_set(move, _open_cutover(move, towards))
    ref = turn_taking.pod_of(move)
    pods = list(filter(None, [move.cluster.get(ref)]))
    ready = Counter(move.app.workloads[0] for pod in pods if is_ready(pod))
    _record_the_stop(move, move.cutover, towards, pods, ready)
    for pod in pods:
        move.say(f"Delete Pod {ref.namespace}/{ref.name}")
        move.cluster.delete(ref, uid_of(pod))
    _wait_until_nothing_runs(move, [])


def _record_the_stop(
    move: AppMove, cutover: Cutover, towards: Side, pods: list[Obj], ready_now: Counter[str]
) -> None:
    awaited = Counter(move.record.pods_awaited)
    if awaited and ready_now >= awaited:  # It has come up while no command was looking.
        came_up = readiness.last_change_of_readiness(filter(is_ready, pods))
        checking.end_outage(move, came_up or datetime.now(UTC))
    down_since, now = move.record.down_since, datetime.now(UTC)
    changes: Obj = {"ready": dict(awaited | ready_now), "stopped_at": cutover.stopped_at or now}
    if down_since is None:
        changes["serving"] = [uid_of(pod) for pod in pods if is_ready(pod)]
    move.update(
        state="cutting-over",
        error=None,
        cutover=cutover.model_copy(update=changes),
        down_since=down_since or now,
    )
    if not (down_since and cutover.stopped_at):
        move.announce("down", f"{move.app.name} is down, to move to its {towards} PVs.")


def _still_stands(earlier: Hold, assessment: Assessment) -> bool:
    """An earlier attempt knows the true state before, unless the object was put back since."""
    live = assessment.view.snapshot.get(earlier.ref)
    if live is None or earlier.ref not in assessment.holds.stops:
        return True
    held = PLAN_LABEL in labels_of(live) or is_applied(earlier.patch.get("spec", {}), live["spec"])
    return uid_of(live) == earlier.uid and held


def _wait_until_nothing_runs(move: AppMove, stops: list[Hold]) -> None:
    """Finished pods write no more, so the last pass can run while the kubelet clears them away."""
    watched_pods, looked = watch_pods(move), time.monotonic()

    def obstacle() -> str | None:
        nonlocal looked
        is_overdue = time.monotonic() - looked > _LOOK_AT_THE_STOPS_EVERY
        if is_overdue:
            each(lambda hold: holding.require_held(move, hold), stops)
            looked = time.monotonic()
        pods = pods_of(move)
        move.pods_at_stop = {uid_of(pod) for pod in pods}
        _remove_finished(move, pods)
        stalling = stragglers.stalling_their_sets(move, pods) if is_overdue else []
        for pod in stalling:
            move.say(f"Delete {Ref.of(pod)}, which is not Ready and holds its set up")
        _delete(move, [*stragglers.left_by(stops, pods), *stalling])
        return describe([pod for pod in pods if not is_finished(pod)])

    move.waiter.until(
        f"the pods of {move.app.name} to end",
        obstacle,
        _STUCK,
        futile=lambda: not all(map(is_finished, watched_pods())),
    )


def _remove_finished(move: AppMove, pods: list[Obj]) -> None:
    _delete(move, [pod for pod in pods if is_finished(pod) and not is_terminating(pod)])


def _delete(move: AppMove, pods: list[Obj]) -> None:
    each(lambda pod: move.cluster.delete(Ref.of(pod), uid_of(pod)), pods)


def wait_until_vacant(move: AppMove) -> None:
    watched_pods = watch_pods(move)

    def obstacle() -> str | None:
        pods = pods_of(move)
        if intruders := [pod for pod in pods if uid_of(pod) not in move.pods_at_stop]:
            raise MigrateError(
                f"{Ref.of(intruders[0])} was started while the app was meant to be stopped, and "
                "may have written.",
                "Find what started it. Pause that, or give the app stop and start hooks.",
            )
        return describe(pods)

    def only_the_old_are_left() -> bool:
        return {uid_of(pod) in move.pods_at_stop for pod in watched_pods()} == {True}

    move.waiter.until(
        f"the pods of {move.app.name} to be gone", obstacle, _STUCK, futile=only_the_old_are_left
    )
    move.stalls = StallDetector()


def commit(move: AppMove, towards: Side, ends_as: AppState) -> None:
    wait_until_vacant(move)
    for volume in move.rebound if move.run.options.to == "class" else ():
        remove_movers_on(move.cluster, volume.claim_ref)
    late_writes.check_before_commit(move, towards)
    cutover = move.cutover
    claims = dict(cutover.claims)
    if not cutover.committed:
        for volume, claim in zip(
            move.rebound, each(move.cluster.get, [v.claim_ref for v in move.rebound]), strict=True
        ):
            left = move.pv_on(move.record.side, volume)[0]
            if claim is None or is_terminating(claim) or dig(claim, "spec", "volumeName") != left:
                raise MigrateError(
                    f"{volume.claim_ref} was deleted or replaced while the app was stopped.",
                    f"Its data is safe on the PV {left}. Find what deleted it.",
                )
            claims[volume.pv] = claim
    if move.cancel.is_set():
        raise InterruptError()
    move.update_cutover(
        towards=towards,
        ends_as=ends_as,
        committed=True,
        started=False,
        claims=claims,
        evidence=evidence.at_commit(move, towards),
    )
    what, old = ("PVCs", "PVs") if move.rebound else ("inline volumes", "folders")
    move.say(
        f"Switching {what}; going back now needs a rollback"
        if towards == "new"
        else f"Switching {what} back to the old {old}"
    )
