"""What the operator asks of a plan: the flags of `plan`, and the keys of its config file."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from migrator import routes
from migrator.model import destinations
from migrator.model.errors import UsageError
from migrator.model.patterns import is_pattern, named_by
from migrator.model.units import parse_quantity
from migrator.model.validation import explain

if TYPE_CHECKING:  # mypy takes no Literal that is computed.
    Target = str
    FlagRoute = str
    ClaimRoute = str
else:
    Target = Literal[destinations.NAMES]
    FlagRoute = Literal[routes.FLAG_CHOICES]
    ClaimRoute = Literal[routes.CLAIM_CHOICES]

Setting = TypeVar("Setting")

NEW_PLAN_DEFAULTS = {"rolling": "auto"}
"""A field's own default is what a stored plan means by leaving it out, so it can never change."""


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_pairs(value: Any) -> Any:
    """A mapping may also be written as on the command line: KEY=VALUE, once or in a list."""
    if isinstance(value, dict):
        return value
    items = [str(item) for item in _as_list(value)]
    if bad := [item for item in items if "=" not in item]:
        raise ValueError(f"{bad[0]!r} is not of the form KEY=VALUE")
    return dict(item.split("=", 1) for item in items)


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _as_size(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,3})?([KMGTP]i|[kMGTP])", text):
        raise ValueError(f"{text!r} is not a size with a unit, such as 20Gi")
    if not parse_quantity(text):
        raise ValueError("a volume cannot have the size 0")
    return text


def _as_path_inside(text: str) -> str:
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if not parts or ".." in parts:
        raise ValueError(f"{text!r} is no path inside the volume")
    if re.search(r"[*?\[\\]", text) or not text.isprintable():
        raise ValueError(f"{text!r} must be a plain path, with no wildcard or backslash")
    return "/".join(parts)


def _for_claim(settings: Mapping[str, Setting], claim: str | None) -> Setting | None:
    """By the claim's own key, or else by the first pattern."""
    key = claim or ""
    if key in settings:
        return settings[key]
    found = (one for word, one in settings.items() if is_pattern(word) and named_by(word, [key]))
    return next(found, None)


def _matching(pattern: str) -> StringConstraints:
    return StringConstraints(pattern=f"^(?:{pattern})$", max_length=1024)


_NAME = r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?"
Name = Annotated[str, _matching(_NAME)]
ClaimKey = Annotated[str, _matching(f"{_NAME}/{_NAME}")]
_WILD = r"[a-z0-9*?]([a-z0-9.*?-]*[a-z0-9*?])?"
VolumeKey = Annotated[str, _matching(f"{_WILD}/{_WILD}(:{_WILD})?")]
"""A claim's key, `NS/WORKLOAD:VOLUME` for an inline volume, or a pattern of either."""
Size = Annotated[str, AfterValidator(_as_size)]
PathsInside = Annotated[
    list[Annotated[str, AfterValidator(_as_path_inside)]], BeforeValidator(_as_list)
]
Host = Annotated[str, _matching(r"[A-Za-z0-9_\[][A-Za-z0-9_.:\[\]-]*")]
AbsolutePath = Annotated[str, _matching(r"/[^\n]*")]
_LABEL = r"[A-Za-z0-9][A-Za-z0-9_./-]*"
_EFFECT = "NoSchedule|PreferNoSchedule|NoExecute"
Toleration = Annotated[str, _matching(rf"((\*|{_LABEL}(=({_LABEL})?)?)(:({_EFFECT}))?)?")]
NodeLabel = Annotated[str, _matching(f"({_LABEL}=({_LABEL})?)?")]
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Pairs = Annotated[dict[str, Text], BeforeValidator(_as_pairs)]


class Settings(BaseModel):
    """Keys are spelled as the flags are; underscores are accepted too."""

    model_config = ConfigDict(
        extra="forbid",
        alias_generator=lambda name: name.replace("_", "-"),
        populate_by_name=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
    )

    @classmethod
    def checked(cls, values: dict[str, Any], origin: str = "the options") -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            known = [field.alias or name for name, field in cls.model_fields.items()]
            known += Hooks.model_fields
            raise UsageError(
                f"In {origin}: {explain(error, known)}.",
                "`migrate plan --help` lists the options; the config's keys are their long names.",
            ) from None


class Hooks(Settings):
    """Shell commands. Two stop and start an app which migrate cannot stop by itself."""

    stop: str | None = None
    start: str | None = None
    check: str | None = None
    scale: bool = True
    """Whether migrate still scales the app's workloads down, after the stop hook."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.stop is None) != (self.start is None):
            raise ValueError("`stop` and `start` go together")
        if self.stop is None and not self.check:
            raise ValueError("give `stop` and `start`, or `check`")
        if self.stop is None and not self.scale:
            raise ValueError("`scale: false` needs `stop` and `start`")
        return self


class MoverOptions(Settings):
    """How to reach the files. Every command that reaches a server takes these as overrides."""

    mover: Literal["ssh", "job"] = "ssh"
    ssh: Texts = []
    """`[SERVER=][USER@]HOST[:PORT]`: the login for the source server."""
    dest_ssh: str | None = None
    sudo: bool = False
    path_map: Texts = []
    """`[SERVER:]EXPORT=DISK`."""
    bwlimit: Annotated[str, _matching(r"[0-9]+(\.[0-9]+)?[KMGkmg]?")] | None = None
    image: Pairs = {}
    registry: str | None = None
    image_pull_secret: Annotated[list[Name], BeforeValidator(_as_list)] = []
    toleration: Annotated[list[Toleration], BeforeValidator(_as_list)] = []
    node_selector: Annotated[list[NodeLabel], BeforeValidator(_as_list)] = []
    priority_class: Annotated[str, _matching(f"({_NAME})?")] | None = None

    @property
    def bwlimit_bytes(self) -> float | None:
        """Bytes a second. As for rsync, a bare number counts KiB."""
        if not self.bwlimit:
            return None
        power = "KMG".find(self.bwlimit[-1].upper())
        return float(self.bwlimit.rstrip("KMGkmg")) * float(1024 ** (max(power, 0) + 1))


class Options(MoverOptions):
    FILE_ONLY: ClassVar = (
        *("claim_routes", "claim_classes", "claim_sizes", "claim_excludes"),
        *("node_affinity", "order", "hooks", "waves"),
    )

    namespace: Annotated[list[Name], BeforeValidator(_as_list)] = []
    selector: Texts = []
    source_class: Texts = []
    source_provisioner: Texts = []
    claim: Annotated[list[ClaimKey], BeforeValidator(_as_list)] = []

    from_server: Annotated[list[Host], BeforeValidator(_as_list)] = []

    to: Target = "subdir"
    nfs_server: Host | None = None
    nfs_path: AbsolutePath | None = None
    dest_class: Name | None = None
    mount_option: Texts = []
    class_parameter: Pairs = {}
    ignore_fs_group: bool = False
    """For csi: install the driver so that it ignores fsGroup, as the in-tree volume does."""
    backing_class: Name | None = None
    """For ganesha: the durable, non-NFS class that holds its data."""
    backing_size: Annotated[str, _matching(r"[0-9]+([KMGTP]i|[kMGTP])?")] | None = None

    dest_context: str | None = None
    dest_kubeconfig: str | None = None
    dest_namespace: Annotated[dict[Name, Name], BeforeValidator(_as_pairs)] = {}

    install: Literal["manifests", "helm", "none"] = "manifests"
    install_namespace: Name = "nfs-provisioner"
    dest_provisioner: str | None = None
    chart: str | None = None
    """For `--install helm`: a local copy of the chart."""

    route: FlagRoute = "copy"
    rolling: bool | Literal["auto"] | Texts = False
    """Whether StatefulSets move one pod at a time, or the apps that do. With `auto`, those do that
    would otherwise break a disruption budget."""
    accept: Texts = []

    claim_routes: dict[VolumeKey, ClaimRoute] = Field(
        default={},
        description="`NS/CLAIM: ROUTE`. Besides the routes of `--route`, `skip` leaves the volume "
        "alone and `empty` gives disposable data a new, empty volume. An inline volume is "
        "`NS/WORKLOAD:VOLUME`, and takes neither `adopt` nor `empty`.",
    )
    claim_classes: dict[VolumeKey, Name] = Field(
        default={},
        description="`NS/CLAIM: CLASS`. That PVC goes to a StorageClass that exists, whatever "
        "`--to` says of the rest.",
    )
    claim_sizes: dict[VolumeKey, Size] = Field(
        default={},
        description="`NS/CLAIM: 20Gi`. The PVC's new size, larger or smaller. Data that would not "
        "fit is refused.",
    )
    claim_excludes: dict[VolumeKey, PathsInside] = Field(
        default={},
        description="`NS/CLAIM: [PATH, ...]`. Plain paths from the volume's root, which are "
        "neither copied, compared nor deleted by a copy.",
    )
    node_affinity: dict[str, Any] = Field(
        default={},
        description="For the pods that migrate makes, as under a pod's `affinity.nodeAffinity`. "
        "Default: the old provisioner's, unless `node-selector` is given.",
    )
    order: Texts = Field(
        default=[],
        description="Apps, by name or `NS/CLAIM`, that are cut over one after the other. An app "
        "is not stopped if the one before it failed.",
    )
    hooks: dict[str, Hooks] = Field(
        default={},
        description="`APP: {stop: COMMAND, start: COMMAND, check: COMMAND}`. Shell commands, run "
        "on your machine. `check` may stand alone, and must pass once the app is Ready on its new "
        "volumes. With `scale: false`, `stop` and `start` replace all scaling. They are stored in "
        "the plan, so keep secrets out of them.",
    )
    waves: dict[Annotated[str, _matching(r"\w[\w.-]*")], Texts] = Field(
        default={},
        description="`NAME: [APP, ...]`, in the order in which the waves move. Apps that none "
        "names form a last wave, `unassigned`.",
    )

    @property
    def keys_by_claim(self) -> dict[str, list[str]]:
        """The claims and patterns under each key of the config that takes them."""
        names = ("claim_routes", "claim_classes", "claim_sizes", "claim_excludes")
        return {name.replace("_", "-"): list(getattr(self, name)) for name in names}

    @property
    def has_twins(self) -> bool:
        """The apps go to their twins, in another cluster or namespace."""
        return bool(self.dest_context or self.dest_kubeconfig or self.dest_namespace)

    def route_of(self, claim: str | None) -> ClaimRoute | None:
        return _for_claim(self.claim_routes, claim)

    def class_for(self, claim: str | None) -> str | None:
        """The class that it goes to as that class is, if it goes to one."""
        for_all = self.dest_class if self.to == destinations.ANY_CLASS else None
        return _for_claim(self.claim_classes, claim) or for_all

    def size_for(self, claim: str | None) -> str | None:
        return _for_claim(self.claim_sizes, claim)

    def excludes_of(self, claim: str | None) -> list[str]:
        return sorted(set(_for_claim(self.claim_excludes, claim) or ()))

    @model_validator(mode="after")
    def _with_what_the_destination_implies(self) -> Self:
        for key, value in destinations.TABLE[self.to].implied:
            if key not in self.model_fields_set:
                setattr(self, key, value)
        return self
