"""What the rest of the product asks of a mover, whichever way it reaches the files."""

import posixpath
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from migrator.model.errors import BlockedError, MigrateError
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.locations import AnyLocation, Location, PvRoot
from migrator.model.plan import LastPass
from migrator.model.servers import ServerFacts


@dataclass(frozen=True)
class FolderFacts:
    """What a probe saw. None is unknown, never zero."""

    exists: bool | None
    real_path: str | None = None
    """With links resolved, in the terms of the export: comparable with `Folder.path`."""
    empty: bool | None = None
    inode: int | None = None
    bytes: int | None = None
    files: int | None = None
    problem: str | None = None
    """Why the folder must not be used: it leaves its export, is no folder, cannot be read."""
    largest_file: int | None = None
    busy_bytes: int | None = None
    """In large files that were written to lately, or that a client holds for writing."""
    identity: str | None = None
    """The same for every path, link and address that leads one mover to this folder."""
    uncopyable: tuple[str, str] | None = None
    """A cause and a fix, if this mover would copy other files than pods see there."""
    free_bytes: int | None = field(default=None, compare=False)
    """Only for an export's root."""


class Contents(NamedTuple):
    folders: list[Folder]
    """Empty for a PV's root, where only the whole PV has a location."""
    files: list[str]
    names: list[str]
    """Of the folders, and then of the files."""

    @classmethod
    def of(cls, parent: Location, folders: list[str], files: list[str]) -> "Contents":
        if isinstance(parent, PvRoot):
            return cls([], files, folders + files)
        inside = [parent._replace(path=posixpath.join(parent.path, name)) for name in folders]
        return cls(inside, files, folders + files)


class PassForecast(NamedTuple):
    """The last pass that a folder's server allows."""

    kind: LastPass
    why: str = ""
    """A key of `passes.WHY_ALL_IS_READ`, where it must read everything at some time."""


@dataclass(frozen=True)
class Intent:
    """A copy that is still to be made, for preflight. `destination` is the export's root."""

    subject: str
    source: Location
    destination: Location
    bytes: int | None
    """What has yet to arrive there."""
    files: int | None
    largest_file: int | None = None
    is_within_reach: bool = True
    """Whether its source can be read while the app runs."""


@dataclass(frozen=True)
class Copy:
    key: str
    """Stable across processes and machines; names the lock and the baseline on the server."""
    source: Location
    destination: Location
    checksum: bool = False
    """Compare all content instead of only what changed."""
    source_inode: int | None = None
    """As an earlier pass saw it. Only that very folder may empty the destination."""
    keep_in: str = ""
    """For a sync-back: a folder beside the destination, which gets what is replaced or deleted.
    The name is of letters, digits and dashes."""
    watch: bool = False
    """The last pass is near, so watch both folders until `release`."""
    lacks: frozenset[str] = frozenset()
    """What either folder is known not to hold, in the words of `lacks.py`."""
    tries: bool = False
    """Find out first what the destination lacks."""
    claim: str = ""
    """The name of the app's PVC. A pod that mounts a disk goes to the node where that is in use."""
    mount_options: tuple[str, ...] | None = None
    """With which the app mounts the source. A pod that stays must share its node's cache."""
    left_out: tuple[str, ...] = ()
    """The mover fills this in, from `leaving_out`."""


class Writer(NamedTuple):
    """An NFS client that has a file open for writing."""

    address: str
    name: str
    path: str


@dataclass(frozen=True)
class Progress:
    bytes: int
    files: int
    phase: str = "copying"


@dataclass(frozen=True)
class PassResult:
    changed: int
    """The entries that this pass had to copy or delete."""
    bytes: int
    method: str
    """For people: `changes only`, `reflink clone`, `full checksum (no Python)` and so on."""
    fingerprint: str | None = None
    """Of the source, after a final pass."""
    copy_fingerprint: str | None = None
    """Of the destination."""
    source_inode: int | None = None
    warnings: tuple[str, ...] = ()
    writers: tuple[Writer, ...] = ()
    last_pass: LastPass = "walk"
    """What a final pass gets here."""
    last_pass_seconds: float | None = None
    """What the agent expects that to take, if about the same files change."""
    queued_seconds: float = 0.0
    """How long it waited for other copies before it could start."""
    lacks: frozenset[str] = frozenset()
    left_alone: tuple[str, ...] = ()
    """The names of a filer's snapshot folders, at the root of either side."""


class OutOfReachError(BlockedError):
    """While the app runs, no pod can mount what was asked for."""


class NotStillError(MigrateError):
    """A folder changed during its final pass. Another pass may succeed."""


@dataclass(frozen=True)
class Recheck:
    changed: bool | None
    """None when its metadata is unchanged, but the server may have frozen that."""
    paths: list[str] = field(default_factory=list)
    """The first few that changed, as far as they can be told."""
    fingerprint: str | None = None
    """If it has not changed: the best to go by from now on."""
    edited: list[str] | None = field(default_factory=list)
    """What a watcher saw change in the destination. None if none was there to see it."""
    warnings: tuple[str, ...] = ()


class Entries(NamedTuple):
    number: int
    examples: list[str]


class Tally(NamedTuple):
    """How a second folder differs from a first. A folder counts as an entry only if it is empty."""

    files: int
    """In the first, like `bytes` and `sha256`."""
    bytes: int
    sha256: str | None
    """None if no content was read."""
    equal: int
    changed: Entries
    added: Entries
    removed: Entries
    damaged: Entries
    """Different or missing in the second, though the times there show no edit."""
    newer: Entries
    """Among the rest: those that the first got after the second's last edit there."""


Moment = Literal["before-start", "after-start"]
OnProgress = Callable[[Progress], None]


class Mover(Protocol):
    """Safe to call from many threads. Failures are `MigrateError`s."""

    name: str

    def leaving_out(self, paths: Sequence[str]) -> "Mover":
        """The same mover, for which these paths from a folder's root do not exist: it does not
        copy, compare, count or replace them."""

    def describe(self, server: str | None) -> str:
        """How `server` is reached, or with None a PV that is not NFS. Connects to nothing."""

    def inspect(
        self, folders: Sequence[AnyLocation], *, measure: bool = False
    ) -> dict[AnyLocation, FolderFacts]:
        """Reads only; one round trip a server, however many folders."""

    def listing(self, folder: Location) -> Contents:
        """What lies directly in a folder, links aside."""

    def look_at_server(self, server: str) -> ServerFacts | None:
        """None without a login."""

    def clients_using(self, folder: Folder) -> list[str]:
        """Those that the server knows to have mounted the folder, or a file of it open.

        Raises if the server has clients and cannot be asked about them.
        """

    def forecast(self, folders: Sequence[Folder]) -> dict[Folder, PassForecast]:
        """For those that can be looked at. Reads only."""

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        """Tools, ownership rights, space and inodes. A finding's object is an intent's subject,
        or the server where it concerns them all."""

    def expect_looks(self, folders: Iterable[Folder]) -> None:
        """Several are to come, before anything changes. So one pod can make them all."""

    def expect_copy(self, copy: Copy, cancel: threading.Event) -> None:
        """Starts what will make it, which can then look at the destination too."""

    def make_room(self) -> None:
        """Ends an idle pod of its own, if it has one, for another that a quota holds back."""

    def sync(
        self, copy: Copy, *, final: bool, on_progress: OnProgress, cancel: threading.Event
    ) -> PassResult:
        """Makes the destination equal the source, which it never writes to.

        A pass that is not final tolerates a live source. A final pass returns only when the copy
        is verified, flushed to disk, and the source was still throughout.
        """

    def differences(
        self, one: Location, other: Location, cancel: threading.Event, lacks: Collection[str] = ()
    ) -> list[str]:
        """The first few paths that differ, content included. Empty only when all is equal."""

    def tally(
        self,
        first: Location,
        second: Location,
        *,
        since: datetime | None,
        quick: bool,
        on_progress: OnProgress,
        cancel: threading.Event,
        lacks: Collection[str] = (),
    ) -> Tally:
        """Either may be in use. `since` is when they were equal. A `quick` one reads no content."""

    def seek(self, folder: Folder, identities: Collection[str]) -> set[str]:
        """Those that belong to the folder, or to one anywhere inside it."""

    def fingerprint(self, folder: Location, cancel: threading.Event, *, quick: bool = False) -> str:
        """For `recheck`. It covers content where ctime may be frozen, unless it is `quick`."""

    def recheck(
        self, folder: Location, fingerprint: str, cancel: threading.Event, *, quick: bool = False
    ) -> Recheck:
        """Whether the folder has changed. A `quick` look reads no content."""

    def ask_watcher(self, copy: Copy, moment: Moment, cancel: threading.Event) -> Recheck | None:
        """The same for the source, since its final pass. None if no agent has stayed with it."""

    def give_way(self, copy: Copy, cancel: threading.Event) -> None:
        """After its final pass: lets go of any claim that it has mounted."""

    def release(self, copy: Copy) -> None:
        """Stops watching."""

    def forget(self, copy: Copy) -> None:
        """Ends what still runs for this copy, and removes its lock and baseline."""

    def make_folder(self, folder: Location) -> None:
        """Makes a folder with mode 0777, as the provisioners do. Leaves an existing one alone.

        The root of a PV that is not NFS is there already, and only loses its empty lost+found.
        """

    def remove_folder(self, folder: Folder) -> None:
        """Removes a folder and all in it. Refuses an export's root, and what leaves the export."""

    def close(self) -> None: ...
