"""What a run has done so far. Kept in the cluster and in the journal; recovery needs no more."""

from datetime import datetime
from typing import Any, Literal

from migrator.model.folders import Folder
from migrator.model.objects import Obj, Ref
from migrator.model.plan import Record, Route

RECORD_FORMAT = 2

AppState = Literal[
    "planned", "staged", "cutting-over", "migrated", "rolled-back", "finalized", "failed"
]
Side = Literal["old", "new"]


class Hold(Record):
    """A merge patch that stops or pauses an object, and the one that puts it back."""

    ref: Ref
    uid: str
    patch: Obj
    undo: Obj
    managed_fields: list[Obj] = []


class Cutover(Record):
    """Exists from before an app's first object is touched until the last is put back."""

    towards: Side
    ends_as: AppState
    committed: bool = False
    """Before it, recovery restarts the app where it was. After it, recovery goes on."""
    started: bool = False
    """Workloads may have run since the commit."""
    stopped_at: datetime | None = None
    downtime_seconds: float | None = None
    stops: list[Hold] = []
    ready: dict[str, int] = {}
    """How many pods of each workload were Ready before the stop."""
    claims: dict[str, Obj] = {}
    """By the old PV's name: the claim as it was."""
    fingerprints: dict[str, str] = {}
    """By the old PV's name: the folder that is being left, at the commit."""
    copy_fingerprints: dict[str, str] = {}
    """The same for the folder that it was copied to."""
    saved_pods: bool = False
    """Bare pods are saved in a Secret, to be made again."""


class AppRecord(Record):
    state: AppState = "planned"
    side: Side = "old"
    """Where the claims point, outside a cutover."""
    cutover: Cutover | None = None
    moves: int = 0
    """Finished changes of side. Each gets its own baseline on the server."""
    claim_uids: dict[str, str] = {}
    source_fingerprints: dict[str, str] = {}
    late_writes: dict[str, str] = {}
    """By the old PV's name: what was written to the folder that the app last left, too late."""
    sync_back_begun: bool = False
    replaced_files: dict[str, Folder] = {}
    """By the old PV's name: where sync-backs have kept what they replaced."""
    finalizing: bool = False
    sources_being_deleted: list[str] = []
    sources_deleted: list[str] = []
    error: str | None = None
    stopped_at: datetime | None = None
    downtime_seconds: float | None = None


class VolumeRecord(Record):
    """A volume's replacement. Apart from its app, as `plan --refresh` may regroup volumes."""

    pv: str
    pv_uid: str
    folder: Folder
    route: Route
    """The one that it was made for. A refreshed plan may take another."""
    staged: bool = False
    compared: bool = False
    """For `repoint`: the old address answered too, so the cutover compares the two."""
    copy_seconds: float | None = None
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
    throttled: bool = False
    """The first copy ran under --bwlimit, so its time says nothing about the server."""


class Pause(Record):
    hold: Hold
    apps: list[str]


class PauseRecord(Record):
    """Controllers that are paused, outermost first, and the apps that need them to stay so."""

    pauses: list[Pause] = []


class ApplyRequest(Record):
    """What `apply` was asked, kept so that `--resume` needs no other argument."""

    only: list[str] = []
    exclude: list[str] = []
    until: Literal["prepared", "staged"] | None = None
    parallel: int = 4
    not_before: datetime | None = None
    deadline: datetime | None = None
    max_downtime: float | None = None
    skip_blocked: bool = False
    checksum: bool = False


class RunRecord(Record):
    unfinished: ApplyRequest | None = None
    overrides: dict[str, Any] = {}
    """Mover options given since the plan was made."""
    proven: list[str] = []
    """The installs that have provisioned a test claim, and the path maps that a mount confirmed."""
    handed_over: list[str] = []
    finalized: bool = False
