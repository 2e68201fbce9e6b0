"""What the mover asks of a way to the files: to run a function of the toolbox, and to reply."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.locations import AnyLocation, Location
from migrator.transfer.mover import Copy, Intent
from migrator.transfer.script import Record, Variables

Answers = dict[str, str]


@dataclass(frozen=True)
class Call:
    subject: str
    """Begins an error message: `Copying a to b`."""
    words: Sequence[str]
    """A function of the toolbox, and its first arguments."""
    variables: Variables = field(default_factory=dict)
    cancel: threading.Event | None = None
    """Long work can be cancelled; all else is bound by the time-out."""
    on_record: Callable[[Record], bool] = lambda _record: False
    """True for a record that it has dealt with, which is then not kept."""
    order: Callable[[], str | None] = lambda: None
    """What to tell a pass that is running."""
    answer: Callable[[str, str], str] = lambda _side, _question: "lapse it has no lookout"
    """Carries an agent's question to the lookout on that side's server."""
    writes: bool = False


class Transport(Protocol):
    """Safe to call from many threads. A function that fails raises a `MigrateError`."""

    name: str
    sees_disks: bool
    """It works on the server. Else it sees folders through mounts, as pods do."""

    def describe(self, server: str | None) -> str:
        """How `server` is reached. Connects to nothing."""

    def export_of(self, folder: Folder) -> str:
        """What NFS clients call the root that the toolbox is given for this folder."""

    def batches(self, folders: Iterable[AnyLocation]) -> Iterator[list[AnyLocation]]:
        """The groups that one run each can reach."""

    def expect_looks(self, folders: Iterable[Folder]) -> None: ...

    def expect_copy(self, copy: Copy, cancel: threading.Event) -> None: ...

    def make_room(self) -> None: ...

    def run(self, call: Call, locations: Sequence[Location]) -> list[Record]:
        """Adds two arguments for each folder of a batch: its root and its path."""

    def run_between(self, call: Call, one: Location, other: Location) -> list[Record]:
        """Reads two folders, as `source` and `destination`."""

    def run_pass(self, call: Call, copy: Copy) -> list[Record]:
        """The same, once every earlier pass of that copy has ended. Its agent may stay."""

    def ask_agent(self, call: Call, copy: Copy) -> list[Record] | None:
        """None if no agent has stayed with the copy."""

    def give_way(self, call: Call, copy: Copy) -> None:
        """Lets go of the copy's claims. `call` is the check that its agent cannot make later."""

    def end(self, copy: Copy, *, for_good: bool) -> None:
        """Ends its agent; `for_good`, all else that runs or is kept for it too."""

    def preflight(self, intents: Sequence[Intent]) -> list[Finding]:
        """What would keep this transport from making those copies."""

    def close(self) -> None: ...


def ask_about(
    transport: Transport, call: Call, folders: Iterable[AnyLocation]
) -> dict[AnyLocation, Answers]:
    """Each folder's answers hold `folder`: a word of `troubles.py`, or nothing when all is well."""
    found: dict[AnyLocation, Answers] = {}
    for batch in transport.batches(dict.fromkeys(folders)):
        answers: list[Answers] = []
        for name, value in transport.run(call, batch):
            if name == "folder":
                answers.append({})
            if answers:
                answers[-1][name] = value
        found.update(zip(batch, answers, strict=True))
    return found
