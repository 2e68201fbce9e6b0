"""Takes an app down."""

import time
from collections import Counter
from datetime import UTC, datetime

from migrator.migration import awaiting_git
from migrator.migration.bindings import pod as bare_pods
from migrator.migration.context import AppMove
from migrator.migration.cutover import (
    checking,
    holding,
    jobs,
    rolling,
    settling,
    stragglers,
    turn_taking,
)
from migrator.migration.cutover.hooks import run_stop_or_start_hook
from migrator.migration.live import drift, readiness
from migrator.migration.live.occupancy import describe, pods_of, watch_pods
from migrator.model.errors import MigrateError
from migrator.model.objects import (
    Obj,
    Ref,
    is_terminating,
    labels_of,
    uid_of,
)
from migrator.model.parallel import each
from migrator.model.patches import is_applied
from migrator.model.well_known import PLAN_LABEL
from migrator.planning.assessment import Assessment
from migrator.state.records import Cutover, Hold, Side
from migrator.workloads.holds import describe_stop
from migrator.workloads.pods import is_finished, is_ready

EndedPods = frozenset[str]
"""The uids of the app's pods that had finished, but were not yet gone, when the stop ended."""

_LOOK_AT_THE_STOPS_EVERY = 1.5
_STUCK = (
    "See `kubectl describe pod`. migrate never forces a pod: on a node that hangs, it may still "
    "write. If something starts the pods again, give the app stop and start hooks."
)


def pause_controllers(move: AppMove, cutover: Cutover, assessment: Assessment) -> None:
    move.update(state="cutting-over", error=None, cutover=cutover)
    pauses = list(assessment.holds.pauses.values())

    def read_again() -> list[Hold]:
        nonlocal assessment
        assessment = drift.assess_now(move)
        return list(assessment.holds.pauses.values())

    settling.wait_for_earlier_pauses_to_clear(move, pauses)
    holding.pause(move, read_again)
    settling.wait_for_pauses_to_hold(move, pauses)
    awaiting_git.pause_over_edits(move)
    for ref in assessment.holds.pauses if move.app.held else ():
        jobs.disown_pods(move, assessment, ref)


def stop_workloads(
    move: AppMove, cutover: Cutover, towards: Side, assessment: Assessment | None = None
) -> EndedPods:
    """`assessment` saves a read, if nothing has been done or waited for since it was made."""
    if move.app.pod:
        return _stop_one_pod(move, cutover, towards)
    assessment = assessment or drift.assess_now(move)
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
    record_the_stop(move, cutover.model_copy(update=changes), towards, assessment.pods, ready)
    if bare:
        bare_pods.save(move, bare)
    run_stop_or_start_hook(move, "stop")
    in_force = []
    for hold in stops.values():
        if not (move.plan.options.has_twins and hold in cutover.stops and not assessment.pods):
            move.say(describe_stop(hold))
        in_force += [hold] if holding.apply_stop(move, hold) else []
        jobs.disown_pods(move, assessment, hold.ref)
    for pod in bare:
        move.say(f"Delete Pod {Ref.of(pod).namespace}/{Ref.of(pod).name}")
    _delete(move, [*bare, *stragglers.left_by(in_force, assessment.pods)])
    return _wait_until_nothing_runs(move, in_force)


def _stop_one_pod(move: AppMove, cutover: Cutover, towards: Side) -> EndedPods:
    rolling.detach_set(move, cutover)
    ref = turn_taking.pod_of(move)
    pods = list(filter(None, [move.cluster.get(ref)]))
    ready = Counter(move.app.workloads[0] for pod in pods if is_ready(pod))
    record_the_stop(move, move.cutover, towards, pods, ready)
    for pod in pods:
        move.say(f"Delete Pod {ref.namespace}/{ref.name}")
        move.cluster.delete(ref, uid_of(pod))
    return _wait_until_nothing_runs(move, [])


def record_the_stop(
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
    """An earlier attempt's hold has the true undo, unless the object was put back since."""
    live = assessment.view.snapshot.get(earlier.ref)
    if live is None or earlier.ref not in assessment.holds.stops:
        return True
    held = PLAN_LABEL in labels_of(live) or is_applied(earlier.patch.get("spec", {}), live["spec"])
    return uid_of(live) == earlier.uid and held


def _wait_until_nothing_runs(move: AppMove, stops: list[Hold]) -> EndedPods:
    """Finished pods write no more, so the last pass can run while the kubelet clears them away."""
    watched_pods, looked = watch_pods(move), time.monotonic()
    pods: list[Obj] = []

    def obstacle() -> str | None:
        nonlocal looked, pods
        is_overdue = time.monotonic() - looked > _LOOK_AT_THE_STOPS_EVERY
        if is_overdue:
            each(lambda hold: holding.require_held(move, hold), stops)
            looked = time.monotonic()
        pods = pods_of(move)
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
    return frozenset(map(uid_of, pods))


def _remove_finished(move: AppMove, pods: list[Obj]) -> None:
    _delete(move, [pod for pod in pods if is_finished(pod) and not is_terminating(pod)])


def _delete(move: AppMove, pods: list[Obj]) -> None:
    each(lambda pod: move.cluster.delete(Ref.of(pod), uid_of(pod)), pods)


def wait_until_vacant(move: AppMove, ended: EndedPods) -> None:
    watched_pods = watch_pods(move)

    def obstacle() -> str | None:
        pods = pods_of(move)
        if intruders := [pod for pod in pods if uid_of(pod) not in ended]:
            raise MigrateError(
                f"{Ref.of(intruders[0])} was started while the app was meant to be stopped, and "
                "may have written.",
                "Find what started it. Pause that, or give the app stop and start hooks.",
            )
        return describe(pods)

    def only_the_old_are_left() -> bool:
        return {uid_of(pod) in ended for pod in watched_pods()} == {True}

    move.waiter.until(
        f"the pods of {move.app.name} to be gone", obstacle, _STUCK, futile=only_the_old_are_left
    )
