"""`status`: where each app stands, and what to run next."""

from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from migrator.engine.lock import holder_of_lock
from migrator.migration.context import current_estimate
from migrator.model.errors import ConflictError, MigrateError
from migrator.model.plan import App, ClusterIdentity, Plan
from migrator.model.plan_file import journal_path, read_plan
from migrator.model.reporting import Reporter
from migrator.operations.access import Access
from migrator.operations.session import check_cluster
from migrator.state import phases
from migrator.state.in_cluster import ClusterStore
from migrator.state.journal import Journal
from migrator.state.records import AppState, Side
from migrator.state.store import Store


class AppStatus(BaseModel):
    name: str
    state: AppState
    downtime_seconds: float | None
    estimated_downtime_seconds: float | None
    estimated_copy_seconds: float | None
    copy_seconds: float | None
    """Measured: the first copies of its volumes, added up."""
    stopped_at: datetime | None
    claims: list[str]
    blocked: bool
    down: bool
    """In an open cutover, with its workloads stopped or not yet Ready."""
    down_since: datetime | None
    side: Side
    """Where it runs, or is to come up."""
    switching: bool
    """Its PVCs may be bound to either side, or be missing."""
    error: str | None


class EventStatus(BaseModel):
    at: datetime
    scope: str
    step: str
    outcome: str
    text: str


class Status(BaseModel):
    plan: str
    cluster: ClusterIdentity
    old_servers: list[str]
    new_servers: list[str]
    started: bool
    finalized: bool
    lock_holder: str | None
    next: str
    apps: list[AppStatus]
    events: list[EventStatus] | None = None


def read_status(
    plan_path: Path, access: Access, reporter: Reporter, *, events: bool = False
) -> tuple[Plan, Status]:
    """From the cluster where it answers, else from the journal alone."""
    plan = read_plan(plan_path)
    with ExitStack() as stack:
        path = journal_path(plan_path)
        journal = stack.enter_context(closing(Journal(path, plan.id))) if path.exists() else None
        identity = None
        try:
            cluster = access.connect()
            check_cluster(cluster, plan)
            store, holder = Store(ClusterStore(cluster, plan.id), journal), holder_of_lock(cluster)
            identity = cluster.identity
        except ConflictError:
            raise
        except MigrateError as error:
            reporter.warn("", f"Going by the journal alone. {error.message}")
            store, holder = Store(None, journal), None
        status = status_of(plan, store, holder.identity if holder else None, identity)
        if events:
            logged = journal.events() if journal else []
            status.events = [EventStatus.model_validate(event.model_dump()) for event in logged]
        return plan, status


def status_of(
    plan: Plan, store: Store, lock_holder: str | None = None, cluster: ClusterIdentity | None = None
) -> Status:
    apps = [_app_status(plan, app, store) for app in plan.apps]
    return Status(
        plan=plan.id,
        cluster=cluster or plan.cluster,
        old_servers=sorted({volume.folder.server for volume in plan.volumes if volume.app}),
        new_servers=sorted({install.server for install in plan.installs}),
        started=store.started,
        finalized=store.run().finalized,
        lock_holder=lock_holder,
        next=_next(apps, store, lock_holder),
        apps=apps,
    )


def _app_status(plan: Plan, app: App, store: Store) -> AppStatus:
    record, blocked = store.app(app.name), plan.is_blocked(app)
    figures = app.estimate if blocked else current_estimate(plan, app, store)
    copies = [
        r.copy_seconds for v in plan.volumes_of(app) if (r := store.volume(v.pv)) and r.copy_seconds
    ]
    cutover = record.cutover
    down_since = cutover.stopped_at if cutover and not cutover.downtime_seconds else None
    return AppStatus(
        name=app.name,
        state=record.state,
        downtime_seconds=record.downtime_seconds,
        estimated_downtime_seconds=figures.downtime_seconds,
        estimated_copy_seconds=app.estimate.copy_seconds,
        copy_seconds=round(sum(copies), 2) if copies else None,
        stopped_at=record.stopped_at,
        claims=app.claims,
        blocked=blocked,
        down=down_since is not None,
        down_since=down_since,
        side=phases.landing(record),
        switching=phases.is_between_sides(cutover),
        error=record.error,
    )


def _next(apps: list[AppStatus], store: Store, lock_holder: str | None) -> str:
    states = {app.state for app in apps if not app.blocked}
    if lock_holder:
        return f"Wait for the run that holds the lock. If it has died: {_next(apps, store, None)}"
    if store.run().finalized:
        return "Nothing: the migration is finalized."
    if any(store.app(app.name).finalizing and app.state != "finalized" for app in apps):
        return "Run `migrate finalize` again: it was cut short."
    for app in apps:
        record = store.app(app.name)
        leaving = record.cutover and record.cutover.ends_as == "rolled-back"
        if leaving or (record.sync_back_begun and not record.finalizing):
            flag = " --sync-back" * record.sync_back_begun
            return f"Run `migrate rollback --only {app.name}{flag}`: the rollback was cut short."
    if states & {"cutting-over", "failed"} or (
        store.run().unfinished and states & {"planned", "staged"}
    ):
        return "Run `migrate apply --resume`."
    if "planned" in states or not store.started:
        return "Run `migrate apply --until staged` to copy with no downtime, then `migrate apply`."
    if "staged" in states:
        return "In the maintenance window, run `migrate apply`."
    if any(app.blocked and app.state == "planned" for app in apps):
        return "Fix what blocks the remaining apps, then run `migrate plan --refresh`."
    if "migrated" not in states and "rolled-back" in states:
        return "Try again with `migrate apply --only APP`, or end the run with `migrate finalize`."
    return "Run `migrate verify`. Days later, if you need no rollback, run `migrate finalize`."
