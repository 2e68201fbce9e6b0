"""Stops an app and its twin, and starts one of them. The two never run on the data at once."""

from collections import Counter

from migrator.migration.bindings import twin as twin_claims
from migrator.migration.bindings.sides import claim_binding
from migrator.migration.context import AppMove, other_side
from migrator.migration.cutover import holding, starting, stopping
from migrator.migration.cutover.late_writes import require_still
from migrator.migration.cutover.stopping import EndedPods
from migrator.migration.live import drift, readiness
from migrator.migration.live.occupancy import pods_of
from migrator.migration.live.one_writer import awake_on, has_the_data_by_itself
from migrator.migration.storage.retention import retain
from migrator.model.errors import BlockedError
from migrator.model.objects import Ref, dig, labels_of, uid_of
from migrator.model.parallel import each
from migrator.model.units import listed
from migrator.model.well_known import PLAN_LABEL
from migrator.state.records import Cutover, Hold, Side
from migrator.workloads.consumers import Workload
from migrator.workloads.pods import is_finished

_RUN_TO_AN_END = ("Job", "CronJob")


def pause_both(move: AppMove, cutover: Cutover) -> None:
    move.update(state="cutting-over", error=None, cutover=cutover)
    for site in move.sites:
        if (assessment := drift.assess_now(site)).holds.pauses:
            stopping.pause_controllers(site, site.cutover, assessment)


def stop_both(move: AppMove, cutover: Cutover, towards: Side) -> EndedPods:
    """The one that serves goes last, so that only its stop is downtime."""
    serving, is_committed = move.site(move.record.side), cutover.committed
    idle = move.site(other_side(move.record.side))
    before = drift.assess_now(idle)
    gone = stopping.stop_workloads(idle, _cutover_of(idle, is_committed), towards, before)
    stopping.wait_until_vacant(idle, gone)
    assessment = drift.assess_now(serving)
    ready = readiness.ready_pods(assessment)
    if move.record.side == "old" and not is_committed:
        each(lambda volume: retain(serving.run, volume.pv, volume.pv_uid), move.rebound)
        twin_claims.record_claims(move)
        _expect_pods(idle, before.workloads, ready | Counter(serving.record.pods_awaited))
    stopping.record_the_stop(move, cutover, towards, assessment.pods, ready)
    return stopping.stop_workloads(serving, _cutover_of(serving, is_committed), towards, assessment)


def _cutover_of(site: AppMove, is_committed: bool) -> Cutover:
    return site.cutover.model_copy(update={"committed": is_committed})


def _expect_pods(twin: AppMove, workloads: list[Workload], old: Counter[str]) -> None:
    """A twin that has no data shows nothing by its own pods, so it is held to the old app's."""
    by_short_name = {_without_namespace(name): number for name, number in old.items()}
    asked = {str(hold.ref): dig(hold.undo, "spec", "replicas") for hold in twin.cutover.stops}
    expected = Counter(twin.cutover.ready)
    for workload in (w for w in workloads if w.ref.kind.name not in _RUN_TO_AN_END):
        had = by_short_name.get(_without_namespace(workload.name), min(old.total(), 1))
        wanted = asked.get(workload.name)
        wanted = len(workload.pods) if wanted is None else wanted or had
        expected |= {workload.name: min(had, wanted)}
    twin.update_cutover(ready=dict(+expected))


def _without_namespace(name: str) -> tuple[str, ...]:
    return tuple(name.split("/")[::2])


def guard_late_writes(move: AppMove) -> EndedPods | None:
    """Between a commit and its resume, someone may have started either of the two."""
    if move.cutover.started or not move.run.reaches_old:
        return None
    ended = stop_both(move, move.cutover, move.cutover.towards)
    stopping.wait_until_vacant(move, ended)
    # Past the swap, the check before the start sees a late write, and syncs again.
    unmoved = [v for v in move.rebound if not claim_binding(move, v).is_on(move.cutover.towards)]
    each(lambda volume: require_still(move, volume), unmoved)
    return ended


def require_stopped(move: AppMove, side: Side) -> None:
    """The cluster is asked now: a record does not show what has been started since."""
    if side == "old" and not move.run.reaches_old:
        move.warn(
            "The old cluster cannot be reached, so nothing shows that the old app is stopped."
        )
        return
    site = move.site(side)
    if running := [pod for pod in pods_of(site) if not is_finished(pod)]:
        raise BlockedError(
            f"{Ref.of(running[0])} runs on the {side} side, where {move.app.name} must be stopped.",
            "Scale it to zero, pause whatever has started it, and repeat this command.",
        )
    each(lambda hold: holding.require_held(site, hold), site.cutover.stops)


def start_one(move: AppMove) -> None:
    starting.start_workloads(move)
    if move.landing == "new":
        _scale_up_from_zero(move.site("new"))
    elif _is_untouched(move):
        starting.bring_up(move.site("new"))


def _scale_up_from_zero(twin: AppMove) -> None:
    for hold in twin.cutover.stops:
        wanted = twin.record.pods_awaited.get(str(hold.ref))
        was_at_zero = wanted and dig(hold.undo, "spec", "replicas") == 0
        if was_at_zero and dig(twin.cluster.get(hold.ref), "spec", "replicas") == 0:
            twin.update(raised_from_zero=sorted({*twin.record.raised_from_zero, str(hold.ref)}))
            twin.cluster.patch(hold.ref, {"spec": {"replicas": wanted}}, uid=hold.uid)


def _is_untouched(move: AppMove) -> bool:
    """The move has failed before anything was switched, so the twin can go on as it was."""
    return not (move.cutover.committed or move.record.moves or _twin_has_the_data(move))


def _twin_has_the_data(move: AppMove) -> bool:
    return has_the_data_by_itself(move.plan, move.app)


def _running_sites(move: AppMove) -> list[AppMove]:
    also = [move.site("new")] if move.landing == "old" and _is_untouched(move) else []
    return [move.site(move.landing), *also]


def put_back(move: AppMove) -> None:
    """What runs gets its controllers back. The other stays stopped, with its own paused."""
    running = _running_sites(move)
    for site in running:
        holding.unpause(site)
        starting.tidy(site)
    for site in move.sites:
        if all(site.app.name != one.app.name for one in running):
            _leave_stopped(site)


def _leave_stopped(site: AppMove) -> None:
    """Without the label of a cutover that is under way."""
    pauses = site.run.store.pauses(site.run.pauses_key).pauses
    own = [pause.hold for pause in pauses if site.app.name in pause.apps]
    for hold in (*site.cutover.stops, *own):
        live = site.cluster.get(hold.ref)
        if live and uid_of(live) == hold.uid and labels_of(live).get(PLAN_LABEL) == site.plan.id:
            site.cluster.patch(hold.ref, {"metadata": {"labels": {PLAN_LABEL: None}}}, uid=hold.uid)
            holding.restore_field_owners(site, hold.ref, hold.managed_fields)
    if own:
        site.warn(
            f"It stays stopped, and so {listed([str(hold.ref) for hold in own])} stays paused. "
            "Resume that only once the app is gone from its manifests."
        )


def close_sites(move: AppMove) -> None:
    for site in _running_sites(move):
        _close(site, is_down=move.record.down_since is not None)


def _close(site: AppMove, *, is_down: bool) -> None:
    site.update(cutover=None, down_since=None, ready=site.record.pods_awaited if is_down else {})


def release_twin(move: AppMove) -> None:
    """When the run ends with the app on its old side."""
    twin = move.site("new")
    if _twin_has_the_data(move):
        move.warn("Its twin stays stopped, since it would run on the same files.")
        return
    twin.update_cutover(stops=[_as_deployed(twin, hold) for hold in twin.cutover.stops])
    starting.bring_up(twin)
    holding.unpause(twin)
    starting.tidy(twin)
    _close(twin, is_down=False)


def _as_deployed(twin: AppMove, hold: Hold) -> Hold:
    if str(hold.ref) not in twin.record.raised_from_zero:
        return hold
    spec = hold.undo["spec"] | {"replicas": 0}
    return hold.model_copy(update={"undo": hold.undo | {"spec": spec}})


def is_twin_held(move: AppMove) -> bool:
    return move.record.side == "old" and move.site("new").record.cutover is not None


def why_it_runs(move: AppMove, side: Side) -> str | None:
    """For the side that is meant to stay stopped."""
    awake = awake_on(side, move.plan, move.app, move.run.on(side).view())
    return f"{listed(awake)} runs again on the {side} side, beside the other." if awake else None
