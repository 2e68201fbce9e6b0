"""The questions that every route answers."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from typing import Literal, NamedTuple


class Does(Flag):
    """Steps and checks ask for these, never for a route's name."""

    COPY_DATA = auto()
    START_EMPTY = auto()
    REPOINT = auto()
    """The files are at the new address already."""
    FIND_COPY = auto()
    """They may be a copy there, which the operator has made. Only a look at them tells."""
    CHANGE_OWNER = auto()

    PROVISION = auto()
    """The provisioner makes a new PV."""
    WRITE_STATIC_PV = auto()
    TAKE_PV = auto()
    """The PV is there already."""
    EDIT_TEMPLATES = auto()
    """There is no PV: the workloads name the folder."""

    NEW_FOLDER = COPY_DATA | START_EMPTY
    """migrate has the folder made, and so may delete it."""
    HAS_COPY = COPY_DATA | FIND_COPY
    LEAVE_FOLDER = NEW_FOLDER | FIND_COPY
    """What the app writes after the cutover does not reach the old folder."""
    KEEP_FILES = REPOINT | CHANGE_OWNER | TAKE_PV
    REBIND = PROVISION | WRITE_STATIC_PV | TAKE_PV
    """The PVC gets another PV."""
    RESTART = REBIND | EDIT_TEMPLATES
    HAS_CLAIM = REBIND | CHANGE_OWNER


class Placement(NamedTuple):
    """How a volume lies to its destination."""

    destination: str
    export: str
    folder_there: str
    is_same_folder: bool
    is_directly_under_export: bool
    destination_adopts: bool
    destination_has_own_storage: bool
    why_no_static_pv: str | None
    keeps_class: bool
    keeps_mount_options: bool
    keeps_size: bool
    keeps_all_files: bool


Question = Callable[[Placement], str | None]


@dataclass(frozen=True)
class Route:
    name: str
    does: Does
    reason: Callable[[Placement], str]
    """For the plan, when the operator has asked for this route."""
    obstacle: Question = lambda _placement: None
    """Why it cannot work."""
    doubt: Question = lambda _placement: None
    """Why `--route auto` passes it over, though it may be asked for."""
    benefit: str = ""
    """What it saves over the default."""
    asked_by: Literal["--route", "claim-routes"] | None = "--route"
    """What `--route` takes, `claim-routes` takes too. With None only the planner chooses it."""
