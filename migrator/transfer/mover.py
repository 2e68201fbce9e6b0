"""What the rest of the product asks of a mover, whichever way it reaches the files."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from migrator.model.findings import Finding
from migrator.model.folders import Folder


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


@dataclass(frozen=True)
class Intent:
    """A copy that is still to be made, for preflight. `destination` is the export's root."""

    subject: str
    source: Folder
    destination: Folder
    bytes: int | None
    files: int | None


@dataclass(frozen=True)
class Copy:
    key: str
    """Stable across processes and machines; names the lock and the baseline on the server."""
    source: Folder
    destination: Folder
    checksum: bool = False
    """Compare all content instead of only what changed."""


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
    """For people: `changes only`, `reflink clone`, `full checksum (no GNU find)` and so on."""
    fingerprint: str | None = None
    """Of the source, after a final pass; equals `Mover.fingerprint` until the source changes."""
    warnings: tuple[str, ...] = ()
    final_reads_all: bool = False
    """Whether a final pass here must read both copies in full, however little has changed."""
    queued_seconds: float = 0.0
    """How long it waited for other copies before it could start."""


JOB_FINGERPRINT = "job1:"


def mover_behind(fingerprint: str) -> str:
    return "job" if fingerprint.startswith(JOB_FINGERPRINT) else "ssh"


OnProgress = Callable[[Progress], None]


class Mover(Protocol):
    """Safe to call from many threads. Failures are `MigrateError`s."""

    def describe(self, server: str) -> str:
        """How `server` is reached, for the confirmation prompt. Connects to nothing."""

    def inspect(
        self, folders: Sequence[Folder], *, measure: bool = False
    ) -> dict[Folder, FolderFacts]:
        """Reads only; one round trip a server, however many folders."""

    def children(self, export: Folder) -> list[Folder]:
        """The folders directly under an export's root."""

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        """Tools, ownership rights, space and inodes. A finding's object is an intent's subject,
        or the server where it concerns them all."""

    def sync(
        self, copy: Copy, *, final: bool, on_progress: OnProgress, cancel: threading.Event
    ) -> PassResult:
        """Makes the destination equal the source, which it never writes to.

        A pass that is not final tolerates a live source. A final pass returns only when the copy
        is proven, flushed to disk, and the source was still throughout.
        """

    def differences(self, one: Folder, other: Folder) -> list[str]:
        """The first few paths that differ, content included. Empty only when all is equal."""

    def fingerprint(self, folder: Folder) -> str:
        """Changes when anything in the folder changes."""

    def forget(self, copy: Copy) -> None:
        """Ends what still runs for this copy, and removes its lock and baseline."""

    def make_folder(self, folder: Folder) -> None:
        """Makes a folder with mode 0777, as the provisioners do. Leaves an existing one alone."""

    def remove_folder(self, folder: Folder) -> None:
        """Removes a folder and all in it. Refuses an export's root, and what leaves the export."""

    def close(self) -> None: ...
