"""The plan: what will happen to each volume, class and app."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from migrator import routes
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.locations import Location, PvRoot, from_stored
from migrator.model.names import AppName, InlineName, parse_volume_name
from migrator.model.objects import Obj, Ref
from migrator.model.options import Hooks, Options
from migrator.routes import ROUTES, Does

PLAN_FORMAT = 3

if TYPE_CHECKING:  # mypy takes no Literal that is computed.
    Route = str
else:
    Route = Literal[(*routes.NAMES, "skip", "blocked")]

Deletion = Literal["delete", "archive", "retain"]
"""What happens to a folder when its PV is reclaimed under the policy Delete."""

LastPass = Literal["watched", "walk", "read-all", "copy-all"]
"""How the last pass finds what changed: from a watcher, by ctime, or by reading everything. With
`copy-all` no pass can come before it."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ClusterIdentity(Record):
    uid: str | None = None
    """The uid of kube-system. A dump may lack it; the PVs' uids then tie the plan."""
    server: str | None = None
    context: str | None = None
    version: str | None = None


class Install(Record):
    """One destination provisioner, serving one export."""

    name: str
    namespace: str
    provisioner: str
    server: str
    path: str
    mount_options: list[str] = []
    is_there: bool = False
    """For a class that exists, on a known export."""

    @property
    def is_taken_as_it_is(self) -> bool:
        """Its class makes the volumes, and nothing is deployed or tested."""
        return self.is_there or not self.export

    @property
    def root(self) -> Location:
        """For a class that is not NFS, this stands for any PV that it will make."""
        return from_stored(Folder.at(self.server, self.path, self.path))

    @property
    def export(self) -> Folder | None:
        return self.root if isinstance(self.root, Folder) else None

    @property
    def on_export(self) -> str:
        """For a sentence about its provisioner. Empty for one that has storage of its own."""
        return f" on {self.export}" if self.export and not self.server.endswith(".svc") else ""


class ClassMove(Record):
    """A legacy class and what takes its place."""

    source: str
    source_uid: str | None
    """None when the class is gone, or is to be left as it is."""
    source_provisioner: str | None = None
    name: str
    install: str
    deletion: Deletion
    deletion_today: Deletion | Literal["unknown"] | None = None
    """Set where the old provisioner is not known to do as `deletion` says."""
    manifest: Obj
    """The class as it will be."""
    managed_by: list[str] = []


@cache
def _what_it_does(route: str, is_inline: bool, is_placed: bool, follows: bool) -> Does:
    """The route says what becomes of the files, and the volume how its app is pointed at them."""
    if route not in ROUTES:
        return Does(0)
    does = ROUTES[route].does
    if is_inline or is_placed:
        does = does & ~Does.RESTART | (Does.EDIT_TEMPLATES if is_inline else Does.WRITE_STATIC_PV)
    return does & ~Does.LEAVE_FOLDER if follows else does


class Volume(Record):
    pv: str
    pv_uid: str
    claim: str | None = None
    claim_uid: str | None = None
    source: str
    export: str
    """Empty for a PV that only a pod can mount."""
    route: Route
    reason: str
    app: str | None = None
    storage_class: str = ""
    provisioner: str | None = None
    reclaim_policy: str = "Retain"
    retain: bool = False
    """Whether `apply` sets this PV to Retain."""
    capacity: str = ""
    dest_class: str = ""
    install: str | None = None
    deletion: Deletion = "archive"
    mount_options: list[str] = []
    """Those of the new PV."""
    bytes: int | None = None
    files: int | None = None
    busy_bytes: int | None = None
    """In large files that are in use, which the last pass reads."""
    last_pass: LastPass | None = None
    new_folder: Folder | None = None
    """Where the plan chooses it, and no provisioner does."""
    follows: str | None = None
    """The `pv` of the volume whose folder is or holds this one's. That one moves the files."""
    access_modes: dict[str, list[str]] = {}
    """By side, where the new class cannot give the claim those that it has."""

    sizes: dict[str, str] = {}
    """By side: what the claim requests, where `claim-sizes` changes that."""
    template_sizes: dict[str, str] = {}
    """The same for the StatefulSet's template that the claim is from."""
    excludes: list[str] = []
    """Paths from its root that stay behind."""
    twin_claim: str | None = None
    """The claim that gets the data, in another cluster or namespace."""
    given_pv: str | None = None
    """For the route `rebind`. It may be the old PV itself."""
    gentler_route: str | None = None
    """What `--route auto` would give it in place of a copy."""

    @property
    def location(self) -> Location:
        """The old one."""
        return self.folder if self.export else PvRoot(self.claim_ref.namespace, self.pv)

    @property
    def folder(self) -> Folder:
        """For the routes and destinations that take only NFS volumes."""
        assert self.export, "a PV that is not NFS has no folder"
        return Folder.parse(self.source, self.export)

    @property
    def known_folders(self) -> list[Folder]:
        """Those by which an inline mount uses the volume, on either side."""
        new = self.new_folder if self.is_inline else None
        return [found for found in (self.location, new) if isinstance(found, Folder)]

    @property
    def is_inline(self) -> bool:
        """Then it has no PV: `pv` and `claim` only name it."""
        return isinstance(parse_volume_name(self.claim or ""), InlineName)

    def folder_under(self, install: Install) -> Folder:
        """Where the same files are, as `install` addresses the export."""
        return Folder.at(install.server, f"{install.path}/{self.folder.relative}", install.path)

    def does(self, what: Does) -> bool:
        is_placed = self.new_folder is not None
        return bool(_what_it_does(self.route, self.is_inline, is_placed, bool(self.follows)) & what)

    def class_on(self, side: str) -> str:
        return self.dest_class if side == "new" else self.storage_class

    @property
    def claim_ref(self) -> Ref:
        return parse_volume_name(self.claim or "").ref

    def claim_on(self, side: str) -> Ref:
        return parse_volume_name((side == "new" and self.twin_claim) or self.claim or "").ref

    def as_seen_on(self, side: str) -> "Volume":
        """As a volume of the app, or of its twin, alone."""
        claim = self.twin_claim if side == "new" else self.claim
        return self.model_copy(update={"claim": claim, "app": AppName.on(side, self.app or "")})


def on_nfs(volumes: Iterable[Volume]) -> list[Volume]:
    """Those whose old location is a folder."""
    return [volume for volume in volumes if volume.export]


class Estimate(Record):
    copy_seconds: float | None = None
    downtime_seconds: float | None = None
    restart_seconds: float = 0.0
    """The part of the downtime that a plain restart would take too. 0 if no pod runs."""
    idle_seconds: float = 0.0
    """For an app with no running pod: how long its cutover takes all the same."""


class ManifestEdit(Record):
    """A field that the move changes, so that the object's manifest has to follow."""

    ref: Ref
    field: str
    value: Any = None
    replacement_of: str | None = None
    """In place of a value: the name of this PV's replacement, which staging will tell."""


class LeftBehind(Record):
    """What still names a server once the plan is carried out."""

    server: str
    things: list[str]


class App(Record):
    """Claims and the workloads that mount them: the unit of cutover and rollback."""

    name: str
    claims: list[str]
    workloads: list[str]
    workload_uids: dict[str, str] = {}
    shared_claims: list[str] = []
    """Claims that stay as they are, but see the same files: their workloads stop too."""
    held: list[str] = []
    """The workloads among them that may write anywhere on the export, and belong to no one app."""
    namespaces: list[str] = []
    pauses: list[str] = []
    """The controllers that are paused around the cutover."""
    recreates: list[str] = []
    """The StatefulSets that are re-created because their class is renamed."""
    rights: dict[str, list[str]] = {}
    """By `resource.group`: the verbs that it needs beyond those for its workloads and pauses."""
    hooks: Hooks | None = None
    after: list[str] = []
    wave: str | None = None
    pods: dict[str, list[str]] = {}
    """For a StatefulSet that moves one pod at a time: each pod's claims, in that order."""
    edits: list[ManifestEdit] = []
    estimate: Estimate = Estimate()
    """With `pods`, the downtime is that of the slowest."""
    twin: "App | None" = None
    """What the same manifests have made in the other cluster or namespace."""

    @property
    def whole(self) -> str:
        """The name that the plan and the config know."""
        return AppName.parse(self.name).whole

    @property
    def pod(self) -> str:
        """Only a part that `Plan.by_pod` has made has one."""
        return AppName.parse(self.name).pod

    @property
    def part_names(self) -> list[str]:
        return [str(AppName(self.name, pod)) for pod in self.pods] or [self.name]

    def on(self, side: str) -> "App":
        if side == "new" and self.twin:
            return self.twin.model_copy(update={"hooks": self.hooks})
        return self.model_copy(update={"name": AppName.on(side, self.name), "twin": None})

    @property
    def has_stop_hook(self) -> bool:
        return self.hooks is not None and self.hooks.stop is not None


class LegacyObject(Record):
    """A part of the old install, retired by `finalize`."""

    ref: Ref
    uid: str
    provisioner: str
    managed_by: list[str] = []


class Plan(Record):
    format: int = PLAN_FORMAT
    id: str = Field(pattern=r"^[a-z0-9]{6,16}$")
    revision: int = 1
    """Each `plan --refresh` adds one."""
    created: datetime
    cluster: ClusterIdentity
    dest_cluster: ClusterIdentity | None = None
    """Where the twins are, and the records, if that is another."""
    options: Options
    config_keys: list[str] | None = None
    """The options that --config gave. None if that is not known."""
    keeps_other_classes: bool = False
    """No option asks for a provisioner, so one of another family keeps its classes."""
    tries_login: bool = False
    """Jobs copy because the destination needs them, and not because `--mover job` was given. So a
    login on the old server may help them."""
    installs: list[Install]
    classes: list[ClassMove]
    waves: list[str] = []
    """In the order in which they move."""
    apps: list[App]
    volumes: list[Volume]
    legacy: list[LegacyObject]
    left_behind: list[LeftBehind] = []
    free_bytes: dict[str, int] = {}
    """By each export that gets copies, where a login could look."""
    findings: list[Finding]
    """Required, and last: a file that was cut short must not pass for a smaller plan."""

    @field_validator("created")
    @classmethod
    def _in_utc(cls, created: datetime) -> datetime:
        """An editor may write the same moment in another time zone, and that is no edit."""
        return created.astimezone(UTC) if created.tzinfo else created

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        installs = {install.name for install in self.installs}
        moving = [
            v
            for v in self.volumes
            if v.does(Does.HAS_CLAIM) and (v.install or not (v.new_folder or v.given_pv))
        ]
        needed = {volume.install for volume in moving} | {move.install for move in self.classes}
        if missing := needed - installs:
            raise ValueError(f"it names the install {missing.pop()}, which it does not define")
        listed = {(app.name, claim) for app in self.apps for claim in app.claims}
        if odd := listed ^ {(volume.app, volume.claim) for volume in self.volumes if volume.app}:
            raise ValueError(f"its apps and volumes disagree about the claim {odd.pop()[1]}")
        return self

    @cached_property
    def _volumes_by_app(self) -> dict[str | None, list[Volume]]:
        grouped: dict[str | None, list[Volume]] = {}
        for volume in self.volumes:
            grouped.setdefault(volume.app, []).append(volume)
        return grouped

    def volumes_of(self, app: App, that: Does | None = None) -> list[Volume]:
        volumes = self._volumes_by_app.get(app.name, [])
        return [volume for volume in volumes if that is None or self._does(volume, that)]

    def _does(self, volume: Volume, what: Does) -> bool:
        return volume.does(what & ~Does.FIND_COPY) or (
            volume.does(what) and str(self.repointed_to(volume)) != volume.source
        )

    def repointed_to(self, volume: Volume) -> Folder:
        return volume.new_folder or volume.folder_under(self.install_named(volume.install))

    def followers_of(self, volume: Volume) -> list[Volume]:
        return [v for v in self._volumes_by_app.get(volume.app, []) if v.follows == volume.pv]

    @property
    def windows(self) -> list[str | None]:
        """The waves; with none, the one window of all apps."""
        return [*self.waves] if self.waves else [None]

    def by_pod(self) -> "Plan":
        """As it is carried out: each pod of a rolling app is an app of its own, `APP/POD`."""
        if not any(app.pods for app in self.apps):
            return self
        parts = {app.name: app.part_names for app in self.apps}
        apps = []
        for app in self.apps:
            after = [part for name in app.after for part in parts.get(name, [name])]
            for name, claims in zip(app.part_names, app.pods.values() or [app.claims], strict=True):
                changes = {"name": name, "claims": claims, "after": after, "pods": {}}
                apps.append(app.model_copy(update=changes))
                after = [*after, name]
        owners: dict[str | None, str] = {claim: app.name for app in apps for claim in app.claims}
        volumes = [
            volume.model_copy(update={"app": owners[volume.claim]}) if volume.app else volume
            for volume in self.volumes
        ]
        return self._with(apps, volumes)

    def on(self, side: str) -> "Plan":
        """For a plan with twins: only what is on that side. Each app is called `APP@SIDE`."""
        return self._by_side[side]

    @cached_property
    def _by_side(self) -> "dict[str, Plan]":
        moving = [volume for volume in self.volumes if volume.app]
        return {
            side: self._with(
                [app.on(side) for app in self.apps], [v.as_seen_on(side) for v in moving]
            )
            for side in ("old", "new")
        }

    def _with(self, apps: list[App], volumes: list[Volume]) -> "Plan":
        # Not `model_copy`, which would take the cached indexes along.
        fields = {name: getattr(self, name) for name in Plan.model_fields}
        fields.update(apps=apps, volumes=volumes)
        return Plan.model_construct(**fields)

    def with_own_login(self, options: Options) -> Options:
        """A bare --ssh names the legacy server, not the new one."""
        if options.nfs_server in {volume.folder.server for volume in self.on_nfs}:
            return options
        return options.model_copy(update={"dest_ssh": options.dest_ssh or options.nfs_server})

    def is_blocked(self, app: App) -> bool:
        return any(volume.route == "blocked" for volume in self.volumes_of(app))

    def restarts(self, app: App) -> bool:
        return bool(self.volumes_of(app, Does.RESTART))

    def interrupts(self, app: App) -> bool:
        """Whether it had a running pod to stop, when it was planned."""
        return self.restarts(app) and app.estimate.restart_seconds > 0

    def rollback_flag(self, app: App) -> str:
        """What a rollback of the app needs once it has written."""
        return " --sync-back" if self.volumes_of(app, Does.NEW_FOLDER) else ""

    @property
    def is_a_restore(self) -> bool:
        """`restore` has made it, and no options would."""
        return any(volume.given_pv and not volume.twin_claim for volume in self.volumes)

    @property
    def on_nfs(self) -> list[Volume]:
        return on_nfs(self.volumes)

    @property
    def provisioners(self) -> list[Install]:
        """Those that the run deploys or tests, as opposed to classes that it takes as they are."""
        return [install for install in self.installs if not install.is_taken_as_it_is]

    @property
    def handovers(self) -> list[ClassMove]:
        """The classes that the run makes or re-creates."""
        return [m for m in self.classes if not self.install_named(m.install).is_taken_as_it_is]

    def goes_to_a_class(self, volume: Volume) -> bool:
        """Then only a pod can reach its new location, so Jobs copy it."""
        return volume.install is not None and not self.install_named(volume.install).export

    def is_copied_by_jobs(self, volume: Volume) -> bool:
        return self.options.mover == "job" or self.goes_to_a_class(volume) or not volume.export

    def destination_of(self, volume: Volume) -> Location:
        """The export that it moves to."""
        if volume.given_pv:
            return volume.location.root
        return (volume.new_folder or self.install_named(volume.install).root).root

    def install_named(self, name: str | None) -> Install:
        return next(install for install in self.installs if install.name == name)
