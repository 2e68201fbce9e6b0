"""`status`: where each app stands, and what to run next."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from migrator.engine.lock import Holder, holder_of_lock
from migrator.migration.context import current_estimate
from migrator.migration.live.one_writer import awake_on, idle_side
from migrator.migration.live.readiness import Readiness, readiness_of
from migrator.migration.live.snapshots import SnapshotReader
from migrator.model.errors import MigrateError
from migrator.model.names import AppName
from migrator.model.plan import App, ClusterIdentity, Plan, Volume
from migrator.model.plan_file import journal_path, read_plan
from migrator.model.reporting import RUNNING_COPIES, Reporter, RunningCopy
from migrator.model.units import listed
from migrator.operations.access import Access
from migrator.operations.choosing import choose_apps
from migrator.operations.clusters import Clusters
from migrator.operations.next_step import next_step
from migrator.operations.session import records_at_hand
from migrator.planning.view import View
from migrator.state import phases
from migrator.state.journal import journal_to_read
from migrator.state.records import AppRecord, AppState, Receipt, Side
from migrator.state.store import Store

_MOST_TELLING_FIRST = (
    *("failed", "cutting-over", "half-moved", "rolled-back", "planned", "staged", "migrated"),
    *("finalized", "aborted"),
)


class OutageStatus(BaseModel):
    since: datetime
    seconds: float
    side: Side


class AppStatus(BaseModel):
    name: str
    state: AppState | Literal["half-moved"]
    wave: str | None
    downtime_seconds: float | None
    """All of `outages`."""
    outages: list[OutageStatus]
    """Those that migrate has caused, with the one that still lasts."""
    estimated_downtime_seconds: float | None
    estimated_copy_seconds: float | None
    copy_seconds: float | None
    """Measured: for how long a first copy of any of its volumes was running."""
    copies: list[RunningCopy] = []
    """Those that are running now."""
    stopped_at: datetime | None
    claims: list[str]
    blocked: bool
    ready_pods: int | None
    """None where the pods were not read."""
    wanted_pods: int | None
    down: bool
    """Stopped and not yet Ready again, or with none of its pods Ready."""
    down_since: datetime | None
    side: Side
    """Where it runs, or is to come up."""
    switching: bool
    """Its PVCs may be bound to either side, or be missing."""
    error: str | None
    old_app_runs: bool = False
    """Of the app and its twin, something has started the one that must stay stopped."""
    pods: "list[AppStatus]" = []
    """For an app that moves one pod at a time. They have the outages."""

    @property
    def has_error(self) -> bool:
        return self.error is not None


class EventStatus(BaseModel):
    at: datetime
    scope: str
    step: str
    outcome: str
    text: str


class Status(BaseModel):
    plan: str
    cluster: ClusterIdentity
    old_cluster: ClusterIdentity | None = None
    """Where the apps come from, if that is another."""
    old_servers: list[str]
    new_servers: list[str]
    started: bool
    finalized: bool
    aborted: bool
    is_live: bool
    """Whether the pods were read."""
    lock_holder: str | None
    next: str
    apps: list[AppStatus]
    receipts: list[Receipt]
    events: list[EventStatus] | None = None

    def down_or_failed(self) -> list[str]:
        """One pod of a rolling app counts once no command is at work on it."""
        pods = [] if self.lock_holder else [pod for app in self.apps for pod in app.pods]
        left_down = [pod.name for pod in pods if pod.down and pod.state == "cutting-over"]
        return [app.name for app in self.apps if app.down or app.state == "failed"] + left_down

    def running_twice(self) -> list[str]:
        return _running_twice(self.apps)


def _running_twice(apps: list[AppStatus]) -> list[str]:
    return [app.name for app in apps if app.old_app_runs]


def read_status(
    plan_path: Path,
    access: Access,
    reporter: Reporter,
    *,
    events: bool = False,
    wave: str | None = None,
) -> Status:
    plan = read_plan(plan_path)
    shown = {app.name for app in choose_apps(plan, wave=wave)}
    with journal_to_read(journal_path(plan_path), plan.id) as journal:
        store, clusters = records_at_hand(plan, journal, access, reporter)
        holder, views = _look(clusters, plan, reporter) if clusters else (None, {})
        home = clusters.home.identity if clusters else None
        status = status_of(plan, store, holder.identity if holder else None, home, views)
        running = _running_copies(holder) if holder and plan.id in holder.identity else []
        for app in status.apps:
            app.copies = [copy for copy in running if copy.claim in app.claims]
        if events:
            logged = journal.events() if journal else []
            status.events = [EventStatus.model_validate(event.model_dump()) for event in logged]
    status.apps = [app for app in status.apps if app.name in shown]
    claims = {claim for app in status.apps for claim in app.claims}
    status.receipts = [receipt for receipt in status.receipts if receipt.claim in claims]
    return status


def _look(
    clusters: Clusters, plan: Plan, reporter: Reporter
) -> tuple[Holder | None, dict[Side, View]]:
    """Who holds the lock, and the cluster of each side that can be read."""
    holder, views, old = None, dict[Side, View](), clusters.old
    try:
        holder = holder_of_lock(clusters.home)
        views["new"] = View(SnapshotReader(clusters.home).whole_cluster(), plan.id)
        if isinstance(old, MigrateError):
            reporter.warn("", old.message)
        else:
            views["old"] = (
                View(SnapshotReader(old).whole_cluster(), plan.id) if old else views["new"]
            )
    except MigrateError as error:
        reporter.warn("", f"The pods were not read. {error.message}")
    return holder, views


def _running_copies(holder: Holder) -> list[RunningCopy]:
    try:
        return RUNNING_COPIES.validate_json(holder.news)
    except ValidationError:  # Another release holds the lock.
        return []


def _elapsed(volumes: list[Volume], store: Store) -> float | None:
    """Copies that ran side by side count once."""
    records = filter(None, (store.volume(volume.pv) for volume in volumes))
    spans = sorted(
        (end - record.copy_seconds, end)
        for record in records
        if record.copy_seconds is not None
        for end in [record.copied_at.timestamp() if record.copied_at else 0.0]
    )
    seconds, reached = 0.0, -math.inf
    for start, end in spans:
        seconds += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return round(seconds, 2) if spans else None


def _readiness_on(side: Side, plan: Plan, app: App, views: Mapping[Side, View]) -> Readiness | None:
    if side not in views:
        return None
    return (
        readiness_of(views[side], plan.on(side), app.on(side))
        if app.twin
        else readiness_of(views[side], plan, app)
    )


def status_of(
    plan: Plan,
    store: Store,
    lock_holder: str | None = None,
    cluster: ClusterIdentity | None = None,
    views: Mapping[Side, View] | None = None,
) -> Status:
    plan, views = plan.by_pod(), views or {}
    apps = [_app_status(plan, app, store, views) for app in plan.apps]
    # One that was down before it was touched is no reason to put the migration off.
    advice = next_step(plan, store, [app.name for app in apps if app.down and app.outages])
    if twice := _running_twice(apps):
        advice = (
            f"{listed(twice)} runs on both sides. Stop the one that it has left, pause whatever "
            "has started it, and run `migrate verify`."
        )
    if lock_holder:
        advice = f"Wait for the run that holds the lock. If it has died: {advice}"
    volumes: dict[str, list[Volume]] = {}
    for app in plan.apps:
        volumes.setdefault(app.whole, []).extend(plan.volumes_of(app))
    wholes = [
        _joined(name, list(pods), _elapsed(volumes[name], store))
        for name, pods in groupby(apps, _whole_of)
    ]
    exports = [*(i.export for i in plan.installs), *(v.new_folder for v in plan.volumes)]
    return Status(
        plan=plan.id,
        cluster=cluster or plan.dest_cluster or plan.cluster,
        old_cluster=plan.cluster if plan.dest_cluster else None,
        old_servers=sorted({volume.folder.server for volume in plan.on_nfs if volume.app}),
        new_servers=sorted({export.server for export in exports if export}),
        started=store.started,
        finalized=store.run().finalized,
        aborted=store.run().aborted,
        is_live=bool(views) and all(app.ready_pods is not None for app in apps),
        lock_holder=lock_holder,
        next=advice,
        apps=sorted(wholes, key=lambda app: plan.waves.index(app.wave) if app.wave else 0),
        receipts=store.receipts(),
    )


def _app_status(plan: Plan, app: App, store: Store, views: Mapping[Side, View]) -> AppStatus:
    record, blocked = store.app(app.name), plan.is_blocked(app)
    live = _readiness_on(phases.landing(record), plan, app, views)
    idle = idle_side(plan, app, record)
    figures = app.estimate if blocked else current_estimate(plan, app, store, view=views.get("old"))
    outages = [OutageStatus.model_validate(outage.model_dump()) for outage in record.outages]
    came_up, side = _came_up(record, live), phases.landing(record)
    is_stopped = record.down_since is not None and came_up is None
    if record.down_since:
        seconds = ((came_up or datetime.now(UTC)) - record.down_since).total_seconds()
        if seconds > 0:
            outages += [OutageStatus(since=record.down_since, seconds=round(seconds, 2), side=side)]
    wanted = live and (sum(record.pods_awaited.values()) if is_stopped else live.wanted)
    has_no_pod_up = bool(live and wanted and not live.ready)
    return AppStatus(
        name=app.name,
        state=record.state,
        wave=app.wave,
        downtime_seconds=round(sum(outage.seconds for outage in outages), 2)
        if outages or side == "new"
        else None,
        outages=outages,
        estimated_downtime_seconds=figures.downtime_seconds,
        estimated_copy_seconds=app.estimate.copy_seconds,
        copy_seconds=_elapsed(plan.volumes_of(app), store),
        stopped_at=record.stopped_at,
        claims=app.claims,
        blocked=blocked,
        ready_pods=live and live.ready,
        wanted_pods=wanted,
        down=is_stopped or has_no_pod_up,
        down_since=record.down_since
        if is_stopped
        else live.since
        if live and has_no_pod_up
        else None,
        side=side,
        switching=phases.is_between_sides(record.cutover),
        error=record.error,
        old_app_runs=bool(idle and idle in views and awake_on(idle, plan, app, views[idle])),
    )


def _whole_of(part: AppStatus) -> str:
    return AppName.parse(part.name).whole


def _joined(name: str, pods: list[AppStatus], copy_seconds: float | None) -> AppStatus:
    if pods[0].name == name:
        return pods[0]

    states, sides = {pod.state for pod in pods}, {pod.side for pod in pods}
    states |= {"half-moved"} if len(sides) > 1 else set()
    is_live = pods[0].ready_pods is not None
    ready, wanted = (sum(p.ready_pods or 0 for p in pods), sum(p.wanted_pods or 0 for p in pods))
    is_down = len(pods) > 1 and all(pod.down for pod in pods)
    longest = [pod.estimated_downtime_seconds for pod in pods]
    return pods[0].model_copy(
        update={
            "name": name,
            "state": next(state for state in _MOST_TELLING_FIRST if state in states),
            "downtime_seconds": 0.0 if any(pod.outages for pod in pods) else None,
            "outages": [],
            "estimated_downtime_seconds": None
            if None in longest
            else max(filter(None, longest), default=0),
            "copy_seconds": copy_seconds,
            "claims": sorted(claim for pod in pods for claim in pod.claims),
            "ready_pods": ready if is_live else None,
            "wanted_pods": wanted if is_live else None,
            "down": is_down,
            "down_since": max(filter(None, (p.down_since for p in pods)), default=None)
            if is_down
            else None,
            "side": "new" if sides == {"new"} else "old",
            "switching": any(pod.switching for pod in pods),
            "error": next(filter(None, (pod.error for pod in pods)), None),
            "pods": pods,
        }
    )


def _came_up(record: AppRecord, live: Readiness | None) -> datetime | None:
    """When an app that no command has seen come up did so."""
    awaited = sum(record.pods_awaited.values())
    return live.since if live and live.ready >= awaited > 0 else None
