"""What a step works with: the run, and for most steps one app of it."""

import hashlib
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from migrator.cluster.client import Cluster
from migrator.engine.step import Step
from migrator.migration.announcing import Announcer, News
from migrator.migration.live.snapshots import SnapshotReader
from migrator.model.cancel import Cancel
from migrator.model.destinations import ANY_CLASS
from migrator.model.errors import (
    ConflictError,
    DeadlineError,
    HeldBackError,
    InterruptError,
    MigrateError,
)
from migrator.model.folders import Folder
from migrator.model.kinds import PV, SECRET
from migrator.model.locations import Location
from migrator.model.options import Options
from migrator.model.plan import App, Estimate, Install, Plan, Volume
from migrator.model.reporting import Reporter
from migrator.model.storage import mount_options_of
from migrator.model.waiting import Waiter
from migrator.planning.assessment import workloads_using
from migrator.planning.estimates import estimate, restart_seconds
from migrator.planning.view import View
from migrator.provisioners.catalog import DESTINATIONS
from migrator.provisioners.destination import Destination
from migrator.routes import Does
from migrator.state import phases
from migrator.state.in_cluster import ClusterStore
from migrator.state.records import ApplyRequest, AppRecord, Cutover, Side, VolumeRecord
from migrator.state.store import Store
from migrator.transfer.job.mount_options import ANY_OTHER_SERVER, of_newest_protocol
from migrator.transfer.mover import Copy, Mover
from migrator.transfer.movers import open_mover

_VIEW_LIFETIME = 60.0
_LONGEST_SILENCE = 5.0


@dataclass(frozen=True)
class Invocation:
    """How and why a command was given."""

    command: str = "migrate"
    reason: str | None = None
    webhook: str | None = field(default=None, repr=False)
    job: str | None = None
    """The uid of the Job whose pod runs it."""


@dataclass(frozen=True)
class Measured:
    """What preflight found on the servers, by the old PVs' names."""

    sizes: Mapping[str, int | None] = field(default_factory=dict)
    file_counts: Mapping[str, int | None] = field(default_factory=dict)
    removed_copies: frozenset[str] = frozenset()
    """The volumes whose staged copies are gone."""


class Run:
    """One command's work on one plan. With two clusters, it works in the new one."""

    pauses_key = "pauses"

    def __init__(
        self,
        plan: Plan,
        options: Options,
        cluster: Cluster,
        store: Store,
        reporter: Reporter,
        timeout: float,
        old_cluster: Cluster | MigrateError | None = None,
    ) -> None:
        """`old_cluster` is given where that is another, or is why it cannot be reached."""
        self.as_planned = plan
        self.plan = plan.by_pod()
        self.options = options
        self.cluster = cluster
        self.store = store
        self.reporter = reporter
        self.request = ApplyRequest()
        self.overrides: dict[str, Any] = {}
        self.accepted: frozenset[str] = frozenset()
        """The codes that this command was given with --accept."""
        self.invocation = Invocation()
        self.command = 0
        """Its number in the history."""
        self.failed_apps: set[str] = set()
        self.announcer = Announcer(cluster, plan.id, reporter)
        self.cancel = Cancel()
        self.waiter = Waiter(timeout, self.cancel, lambda text: reporter.note("", text))
        self.snapshots = SnapshotReader(cluster)
        self.destination: Destination = DESTINATIONS[options.to]
        self._turn = threading.Lock()
        self._reading = threading.Lock()
        self._view: tuple[float, View] | None = None
        self._said: set[str] = set()
        self._movers: dict[str, Mover] = {}
        self._reminders: dict[tuple[str, str], threading.Timer] = {}
        self._old: Run | MigrateError = self
        if old_cluster:
            self._old = (
                old_cluster
                if isinstance(old_cluster, MigrateError)
                else _InTheOldCluster(self, old_cluster)
            )

    @property
    def old(self) -> "Run":
        """The same run, in the cluster that has the old PVs."""
        if isinstance(self._old, MigrateError):
            raise self._old
        return self._old

    @property
    def reaches_old(self) -> bool:
        return isinstance(self._old, Run)

    @property
    def in_each_cluster(self) -> "list[Run]":
        """Those that can be reached."""
        return [self, self._old] if isinstance(self._old, Run) and self._old is not self else [self]

    def on(self, side: Side) -> "Run":
        return self.old if side == "old" else self

    @property
    def mover(self) -> Mover:
        return self._mover(self.options.mover)

    @property
    def mounts(self) -> Mover:
        """Sees folders as pods do, through real mounts."""
        return self._mover("job")

    def mover_at(self, new: Location) -> Mover:
        """The one for a volume that goes there."""
        return self.mover if isinstance(new, Folder) else self.mounts

    def mover_for(self, volume: Volume) -> Mover:
        mover = (
            self.mover_at(self.plan.destination_of(volume)) if volume.export else self.old.mounts
        )
        return mover.leaving_out(volume.excludes)

    def by_mover(self, volumes: Iterable[Volume]) -> list[tuple[Mover, list[Volume]]]:
        """For looks that one call can make for many."""
        groups: dict[tuple[object, ...], list[Volume]] = {}
        for volume in volumes:
            groups.setdefault(
                (self.plan.goes_to_a_class(volume), bool(volume.export), *volume.excludes), []
            ).append(volume)
        return [(self.mover_for(some[0]), some) for some in groups.values()]

    @property
    def copies_by_jobs(self) -> bool:
        """Then even a look at the files writes to the cluster."""
        copied = (volume for volume in self.plan.volumes if volume.does(Does.COPY_DATA))
        return self.options.mover == "job" or any(map(self.plan.is_copied_by_jobs, copied))

    def destination_at(self, install: Install) -> Destination:
        return DESTINATIONS[ANY_CLASS] if install.is_taken_as_it_is else self.destination

    def _mover(self, name: str) -> Mover:
        with self._turn:
            if name not in self._movers:
                self._movers[name] = self.new_mover(name, self.waiter.uninterruptible())
            return self._movers[name]

    def new_mover(self, name: str, waiter: Waiter) -> Mover:
        choices = self._source_mount_options() if name == "job" else []
        choices += [(install.server, install.mount_options) for install in self.plan.installs]
        if self.destination.has_own_storage:
            choices += [(ANY_OTHER_SERVER, v.mount_options) for v in self.plan.volumes if v.install]
        choices += [
            (volume.new_folder.server, volume.mount_options)
            for volume in self.plan.volumes
            if volume.new_folder and not volume.is_inline
        ]
        mount_options = of_newest_protocol(choices)
        options = self.plan.with_own_login(self.options.model_copy(update={"mover": name}))
        labels = self.destination.namespace_labels()
        may_log_in = self.plan.tries_login and "mover" not in self.overrides
        helps_jobs = name == "job" and self.options.mover == "ssh"
        logins = {
            volume.folder.server
            for volume in self.plan.on_nfs
            if may_log_in or (helps_jobs and self.plan.goes_to_a_class(volume))
        }
        return open_mover(options, self.cluster, waiter, mount_options, labels, logins)

    def _source_mount_options(self) -> list[tuple[str, list[str]]]:
        """Read from the old PVs, by server: the plan has only the options of the new PVs."""
        with_pvs = (v for v in self.plan.on_nfs if v.app and not v.is_inline)
        samples = {(v.folder.server, *v.mount_options): v for v in with_pvs}
        found = []
        for (server, *_), volume in samples.items():
            pv = self.old.cluster.get(PV.ref(volume.pv)) if self.reaches_old else None
            found.append((server, mount_options_of(pv) if pv else volume.mount_options))
        return found

    def view(self, max_age: float = _VIEW_LIFETIME) -> View:
        """The whole cluster. Too costly to read for each app, so it may be a little old."""
        if self._view and time.monotonic() - self._view[0] <= max_age:
            return self._view[1]  # Without waiting for another thread's read.
        with self._reading:
            if self._view is None or time.monotonic() - self._view[0] > max_age:
                view = View(self.snapshots.whole_cluster(), self.plan.id)
                self._view = time.monotonic(), view
            return self._view[1]

    def begin_step(self, scope: str, step: Step[Any]) -> None:
        self.cluster.before_write()
        say = self.reporter.detail if step.is_bookkeeping else self.reporter.step
        say(scope, step.description)
        self.store.log(scope, step.key, "begun", step.description)
        if step.is_bookkeeping:
            words = (scope, f"in progress: {step.description}")
            reminder = threading.Timer(_LONGEST_SILENCE, self.reporter.note, words)
            reminder.daemon = True
            self._reminders[scope, step.key] = reminder
            reminder.start()

    def end_step(self, scope: str, step: Step[Any], error: MigrateError | None) -> None:
        if reminder := self._reminders.pop((scope, step.key), None):
            reminder.cancel()
        if step.is_bookkeeping and error and not isinstance(error, InterruptError):
            self.reporter.note(scope, f"failed: {step.description}")
        outcome, text = ("failed", error.message) if error else ("done", step.description)
        self.store.log(scope, step.key, outcome, text)

    def warn(self, scope: str, text: str) -> None:
        self.reporter.warn(scope, text)
        self.store.log(scope, "", "warning", text)

    def say_once(self, text: str) -> None:
        with self._turn:
            is_new = text not in self._said
            self._said.add(text)
        if is_new:
            self.warn("", text)

    def close(self) -> None:
        while self._reminders:
            self._reminders.popitem()[1].cancel()
        for run in self.in_each_cluster:
            while run._movers:
                run._movers.popitem()[1].close()


class _InTheOldCluster(Run):
    """It has its own cluster, views, pods and pauses, and shares all else with its run."""

    pauses_key = "pauses/old"

    def __init__(self, run: Run, cluster: Cluster) -> None:
        self._run, self._old = run, self
        self.cluster = cluster
        self.snapshots = SnapshotReader(cluster)
        self._reading = threading.Lock()
        self._view = None
        self._movers = {}

    if not TYPE_CHECKING:  # It would hide every misspelt attribute.

        def __getattr__(self, name):
            return getattr(self._run, name)


@dataclass
class AppMove:
    """One app of a run: its volumes, its records, and the limits on its time.

    What one step learns and a later one needs is not kept here: `app_move.py` hands it on.
    """

    run: Run
    app: App
    measured: Measured = field(default_factory=Measured)
    called_off: MigrateError | None = None
    _timers: list[threading.Timer] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cluster = self.run.cluster
        self.plan = self.run.plan
        self._interruption = self.run.cancel.child()
        self.set_interruptible(True)

    def site(self, side: Side) -> "AppMove":
        """The app alone, or its twin alone. With no twin, that is the app itself."""
        return Site(self, side) if self.app.twin else self

    @property
    def sites(self) -> "list[AppMove]":
        """Those that can be reached."""
        sides: list[Side] = ["old", "new"] if self.app.twin and self.run.reaches_old else ["new"]
        return [self.site(side) for side in sides]

    @property
    def whole(self) -> "AppMove":
        """The move that a site is a part of."""
        return self

    def call_off_after(self, seconds: float, reason: MigrateError) -> None:
        def call_off() -> None:
            self.called_off = self.called_off or reason
            self._interruption.set()

        if seconds <= 0:
            call_off()
            return
        timer = threading.Timer(seconds, call_off)
        timer.daemon = True
        timer.start()
        self._timers.append(timer)

    def set_interruptible(self, interruptible: bool) -> None:
        """Neither a limit nor a Ctrl-C stops the work that brings an app up."""
        self.cancel = self._interruption if interruptible else Cancel()
        self.waiter = Waiter(self.run.waiter.timeout, self.cancel, self.note)

    def drop_limits(self) -> None:
        for timer in self._timers:
            timer.cancel()

    def begin_step(self, _scope: str, step: Step[Any]) -> None:
        self.run.begin_step(self.app.name, step)

    def end_step(self, _scope: str, step: Step[Any], error: MigrateError | None) -> None:
        self.run.end_step(self.app.name, step, error)

    def say(self, text: str) -> None:
        self.run.reporter.step(self.app.name, text)

    def note(self, text: str) -> None:
        self.run.reporter.note(self.app.name, text)

    def warn(self, text: str) -> None:
        self.run.warn(self.app.name, text)

    def volumes(self, that: Does | None = None) -> list[Volume]:
        """For `FIND_COPY`, only those whose new address has turned out to hold a copy."""
        found = self.plan.volumes_of(self.app, that)
        if that is None or Does.FIND_COPY not in that:
            return found
        return [v for v in found if v.does(that & ~Does.FIND_COPY) or self.has_found_copy(v)]

    def mover(self, volume: Volume) -> Mover:
        return self.run.mover_for(volume)

    @property
    def to_classes(self) -> list[Volume]:
        return [volume for volume in self.rebound if self.plan.goes_to_a_class(volume)]

    def has_found_copy(self, volume: Volume) -> bool:
        record = self.run.store.volume(volume.pv)
        return record is not None and record.holds(Does.FIND_COPY)

    @property
    def rebound(self) -> list[Volume]:
        return self.volumes(Does.REBIND)

    @property
    def inline(self) -> list[Volume]:
        return self.volumes(Does.EDIT_TEMPLATES)

    @property
    def record(self) -> AppRecord:
        return self.run.store.app(self.app.name)

    def update(self, **changes: object) -> None:
        record = self.record.model_copy(update=changes)
        if record != self.record:
            record.command = self.run.command
            record.volumes = [volume.pv for volume in self.volumes()]
        self.run.store.save(f"app/{self.app.name}", record)

    def announce(self, news: News, text: str) -> None:
        stops = self.record.cutover.stops if self.record.cutover else []
        about = [
            *(hold.ref for hold in stops),
            *(v.claim_on("new") for v in self.volumes(Does.HAS_CLAIM)),
        ]
        self.run.announcer.about_app(news, self.app.name, text, about)

    def count_failure(self, error: Exception) -> None:
        """Called at once, so that --max-failures holds other apps back while this one recovers."""
        is_orderly = isinstance(error, InterruptError | DeadlineError | HeldBackError)
        if not is_orderly and self.app.name not in self.run.failed_apps:
            self.run.failed_apps.add(self.app.name)
            self.announce("failed", f"{self.app.name} failed: {error}")

    @property
    def cutover(self) -> Cutover:
        assert self.record.cutover, "only steps of a cutover ask for it"
        return self.record.cutover

    def update_cutover(self, **changes: object) -> None:
        self.update(cutover=self.cutover.model_copy(update=changes))

    @property
    def landing(self) -> Side:
        """The side on which the app is to come up."""
        return phases.landing(self.record)

    def replacement(self, volume: Volume) -> VolumeRecord:
        record = self.run.store.volume(volume.pv)
        if record is None:
            raise ConflictError(
                f"{volume.claim_ref} has no replacement on record.", "Run `migrate pull`."
            )
        return record

    def save_replacement(self, volume: Volume, record: VolumeRecord) -> None:
        self.run.store.save(f"volume/{volume.pv}", record)

    def update_replacement(self, volume: Volume, **changes: object) -> None:
        self.save_replacement(volume, self.replacement(volume).model_copy(update=changes))

    @property
    def replaced_files(self) -> list[Folder]:
        records = filter(None, (self.run.store.volume(volume.pv) for volume in self.volumes()))
        return [folder for record in records for folder in record.replaced_files.values()]

    def pv_on(self, side: Side, volume: Volume) -> tuple[str, str]:
        """The name and uid of the volume's PV on that side."""
        if side == "old" or volume.does(Does.CHANGE_OWNER):
            return volume.pv, volume.pv_uid
        replacement = self.replacement(volume)
        return replacement.pv, replacement.pv_uid

    def copy_towards(self, side: Side, volume: Volume) -> Copy:
        replacement = self.replacement(volume)
        old, new = volume.location, replacement.folder
        source, destination = (old, new) if side == "new" else (new, old)
        digest = hashlib.sha256(f"{source} {destination}".encode()).hexdigest()[:16]
        key = f"{self.plan.id}-{digest}-{self.record.moves}"
        copy = Copy(key, source, destination, self.run.request.checksum)
        copy = replace(
            copy, lacks=frozenset(replacement.lacks), tries=side not in replacement.tried
        )
        if side == "new":
            return replace(copy, source_inode=replacement.source_inode)
        kept = replacement.replaced_files.get("old")
        return replace(copy, keep_in=kept.path.rpartition("/")[2] if kept else "")

    def estimate(self) -> Estimate:
        run = self.run
        view = run.old.view() if run.reaches_old else None
        return current_estimate(self.plan, self.app, run.store, run.request.checksum, view)

    @cached_property
    def vault(self) -> ClusterStore:
        """For manifests that may hold secrets in their env. Never copied to the journal."""
        return ClusterStore(self.cluster, self.plan.id, SECRET)


class Site(AppMove):
    """An app or its twin, as the steps that stop and start an app need it."""

    def __init__(self, move: AppMove, side: Side) -> None:
        self._move, self.side = move, side
        self.run, self.plan, self.app = move.run.on(side), move.plan.on(side), move.app.on(side)
        self.cluster, self.cancel, self.waiter = self.run.cluster, move.cancel, move.waiter
        self.measured, self.called_off = move.measured, move.called_off

    @property
    def whole(self) -> AppMove:
        return self._move

    @property
    def record(self) -> AppRecord:
        return self.run.store.site(self.app.name)

    def update(self, **changes: object) -> None:
        self.run.store.save(f"site/{self.app.name}", self.record.model_copy(update=changes))

    @property
    def cutover(self) -> Cutover:
        return self.record.cutover or Cutover(towards=self.side, ends_as="migrated")

    def announce(self, news: News, text: str) -> None:
        """The whole move does."""


def current_estimate(
    plan: Plan, app: App, store: Store, checksum: bool = False, view: View | None = None
) -> Estimate:
    """By the pods in `view`, or else by those that the last `apply` saw."""
    staged = {v.pv: record for v in plan.volumes_of(app) if (record := store.volume(v.pv))}
    restart, state = store.run().restart_seconds.get(app.name), store.app(app.name)
    if view and state.side == "old" and not state.cutover:
        workloads = workloads_using(view, plan.volumes_of(app), app.shared_claims)
        restart = restart_seconds(workloads, bool(app.pod))
    return estimate(plan, app, staged, checksum, restart)


def other_side(side: Side) -> Side:
    return "old" if side == "new" else "new"
