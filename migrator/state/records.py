"""What a run has done so far. Kept in the cluster and in the journal; recovery needs no more."""

from datetime import UTC, datetime
from typing import Any, Literal

from migrator.model.folders import Folder
from migrator.model.locations import StoredLocation
from migrator.model.objects import Obj, Ref
from migrator.model.plan import Record, Route
from migrator.routes import Does, route_does

RECORD_FORMAT = 3
_MOST_OUTAGES = 50
UNTIL_GIT = "git:"
"""Before an object's name, among the apps of a pause: it lasts until Git has that object."""

AppState = Literal[
    "planned", "staged", "cutting-over", "migrated", "rolled-back", "finalized", "failed", "aborted"
]
Side = Literal["old", "new"]


class Hold(Record):
    """A merge patch that stops or pauses an object, and the one that puts it back."""

    ref: Ref
    uid: str
    patch: Obj
    undo: Obj
    managed_fields: list[Obj] = []
    leaves_pods: bool = False
    """The patch only keeps new pods away, so the stop deletes those that the object has."""


class Evidence(Record):
    """That a volume's two folders were equal at a commit, and what has been seen since."""

    left: Side
    """The side that the app left."""
    at: datetime | None
    fingerprints: dict[Side, str] = {}
    """A side that has none was not compared, as when its writes were discarded."""
    late_writes: str | None = None
    """What was written to the side that was left, too late."""
    doubts: dict[str, str] = {}
    """By the code that accepts it: why the side that was left counts as needed."""


class Cutover(Record):
    """Exists from before an app's first object is touched until the last is put back."""

    towards: Side
    ends_as: AppState
    committed: bool = False
    """Before it, recovery restarts the app where it was. After it, recovery goes on."""
    started: bool = False
    """Workloads may have run since the commit."""
    discards_writes: bool = False
    stopped_at: datetime | None = None
    stops: list[Hold] = []
    ready: dict[str, int] = {}
    """How many pods of each workload were Ready before the stop."""
    serving: list[str] = []
    """The uids of the pods that were Ready when this cutover took the app down."""
    claims: dict[str, Obj] = {}
    """By the old PV's name: the claim as it was."""
    evidence: dict[str, Evidence] = {}
    """By the old PV's name. Here, so that one write commits; the volumes get it at the close."""
    saved_pods: bool = False
    """Bare pods are saved in a Secret, to be made again."""


class Outage(Record):
    since: datetime
    seconds: float
    side: Side
    """The one on which the app came up."""
    command: int = 0
    """The number, in the history, of the command that saw it end."""


class AppRecord(Record):
    volumes: list[str] = []
    """The old PVs' names. By them, an app that `plan --refresh` renames keeps its record."""
    state: AppState = "planned"
    side: Side = "old"
    """Where the claims point, outside a cutover."""
    cutover: Cutover | None = None
    moves: int = 0
    """Finished changes of side. Each gets its own baseline on the server."""
    claim_uids: dict[str, str] = {}
    sync_back_begun: bool = False
    finalizing: bool = False
    sources_being_deleted: list[str] = []
    sources_deleted: list[str] = []
    error: str | None = None
    stopped_at: datetime | None = None
    """For the last cutover that was committed."""
    down_since: datetime | None = None
    """From a stop until the app is seen Ready, which may be several cutovers later."""
    ready: dict[str, int] = {}
    """That of a cutover which was closed with the app still down."""
    raised_from_zero: list[str] = []
    """A twin's workloads that were deployed with no replicas, and that the move has scaled up."""
    outages: list[Outage] = []
    going_back: str | None = None
    """Why --rollback-on-failure gave up the new volumes, until that rollback has ended."""
    command: int = 0
    """The number, in the history, of the last command that changed this record."""

    @property
    def pods_awaited(self) -> dict[str, int]:
        """By workload: how many must be Ready for the outage to end."""
        return self.ready | (self.cutover.ready if self.cutover else {})

    def outages_with(self, newest: Outage) -> list[Outage]:
        """Beyond a limit the earliest two become one, so the sum stays right."""
        first, *rest = *self.outages, newest
        if len(rest) >= _MOST_OUTAGES:
            first = first.model_copy(update={"seconds": first.seconds + rest.pop(0).seconds})
        return [first, *rest]


class VolumeRecord(Record):
    """A volume's replacement. Apart from its app, as `plan --refresh` may regroup volumes."""

    pv: str
    pv_uid: str
    folder: StoredLocation
    route: Route
    """The one that it was made for. A refreshed plan may take another."""
    storage_class: str | None = None
    size: str | None = None
    """Like `storage_class`, only where an existing class has made it."""
    excludes: list[str] = []
    twins_claim: Obj | None = None
    """The manifest of the twin's claim as it was, or as it is to be where it was missing."""
    twin_had_claim: bool = False
    staged: bool = False
    compared: bool = False
    """For `repoint`: the old address answered too, so the cutover compares the two."""
    listing: str | None = None
    """What both addresses showed at that comparison."""
    is_operators_copy: bool = False
    """For `repoint`: the new address holds a separate copy, which migrate only reads."""
    equal_as: dict[Side, str] = {}
    """The fingerprints with which that copy and the old folder were last found equal."""
    is_follower: bool = False
    """Its folder is another volume's, or a part of that."""
    copy_seconds: float | None = None
    copied_at: datetime | None = None
    """When the first copy ended."""
    pass_seconds: float | None = None
    """How long the newest pass after the first took: the best guess for the last one,
    unless that `reads_all`."""
    last_pass_seconds: float | None = None
    """A better guess, where the agent has made one."""
    source_inode: int | None = None
    bytes: int | None = None
    """The source's size, as preflight measured it."""
    reads_all: bool | None = None
    """Whether the last pass must read both copies in full, as the newest pass showed."""
    is_out_of_reach: bool = False
    """No pod could mount both sides while the app ran, so the last pass may copy everything."""
    throttled: bool = False
    """The first copy ran under --bwlimit, so its time says nothing about the server."""
    is_deleted: bool = False
    """`abort` has removed its folder, or left it to go with its server's disk."""
    evidence: Evidence | None = None
    """Of its last cutover, until it is copied anew."""
    seal: str | None = None
    """A fingerprint of the copy as migrate's own passes left it."""
    replaced_files: dict[Side, Folder] = {}
    """Where a copy onto that side has kept what it replaced."""
    tried: list[Side] = []
    """The sides of which a pass has found out what they can hold."""
    lacks: list[str] = []
    """What one of those cannot hold, in the words of `transfer/lacks.py`."""

    def holds(self, what: Does) -> bool:
        """Whether its folder has come about in one of these ways."""
        what = what if self.is_operators_copy else what & ~Does.FIND_COPY
        return not self.is_follower and route_does(self.route, what)


class Receipt(Record):
    """What a comparison of a moved volume with its old folder showed."""

    claim: str
    old: str
    new: str
    committed_at: datetime | None
    compared_at: datetime
    files: int
    """In the old folder, like `bytes`."""
    bytes: int
    sha256: str | None
    """Of the old folder, if that is unchanged since the commit."""
    equal: int
    changed: int
    added: int
    removed: int
    damaged: int
    damage: list[str] = []
    """The first few of those files."""
    left_out: list[str] = []
    """Paths that were not copied, and that no figure counts."""


class Pause(Record):
    hold: Hold
    apps: list[str]


class PauseRecord(Record):
    """Controllers that are paused, outermost first, and the apps that need them to stay so."""

    pauses: list[Pause] = []

    @property
    def awaited_in_git(self) -> list[str]:
        names = {name for pause in self.pauses for name in pause.apps}
        return sorted(n.removeprefix(UNTIL_GIT) for n in names if n.startswith(UNTIL_GIT))

    def until_git_has(self, *subjects: str) -> list[Ref]:
        holders = {UNTIL_GIT + subject for subject in subjects}
        return [pause.hold.ref for pause in self.pauses if holders.intersection(pause.apps)]


class ApplyRequest(Record):
    """What `apply` was asked, kept so that `--resume` needs no other argument."""

    only: list[str] = []
    exclude: list[str] = []
    wave: str | None = None
    until: Literal["prepared", "staged"] | None = None
    parallel: int = 4
    not_before: datetime | None = None
    deadline: datetime | None = None
    max_downtime: float | None = None
    skip_blocked: bool = False
    checksum: bool = False
    bwlimit: str | None = None
    rollback_on_failure: bool = False
    max_failures: int | None = None

    @property
    def is_overdue(self) -> bool:
        return self.deadline is not None and self.deadline < datetime.now(UTC)

    @property
    def failure_limit(self) -> int | None:
        return self.max_failures or (1 if self.rollback_on_failure else None)


class RunRecord(Record):
    unfinished: ApplyRequest | None = None
    overrides: dict[str, Any] = {}
    """Mover options given since the plan was made."""
    proven: list[str] = []
    """The installs that have provisioned a test claim, and the path maps that a mount confirmed."""
    handed_over: list[str] = []
    old_classes: dict[str, Obj | None] = {}
    """By name: each class as it was before this run made it. None if there was none."""
    planned_downtimes: dict[str, float | None] = {}
    """By app: the estimate that stood when its first window began."""
    restart_seconds: dict[str, float] = {}
    """By app, where its pods have changed since planning."""
    occupied: list[Folder] = []
    """New folders that staging found to hold files. A refreshed plan names others."""
    aborted: bool = False
    """`abort` has begun. It ends by setting `finalized`."""
    finalized: bool = False


class AppOutcome(Record):
    name: str
    outcome: str
    """The app's state, or `not done`."""
    side: Side
    downtime_seconds: float | None = None
    error: str | None = None


class CommandRecord(Record):
    """One command of the history. What it says stays; only its end is added."""

    number: int
    started: datetime
    login: str
    host: str
    kubernetes_user: str
    command: str
    reason: str | None = None
    job: str | None = None
    """The uid of the Job whose pod ran it."""
    ended: datetime | None = None
    exit_code: int | None = None
    error: str | None = None
    apps: list[AppOutcome] | None = None
    """None until it has ended, or the next command has found it cut short."""
