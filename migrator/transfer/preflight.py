"""The checks of preflight that both transports make."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.model.units import format_bytes
from migrator.transfer.mover import Intent

RSYNC_UNABLE = Code("rsync-unable", "error", "The server's rsync cannot make a faithful copy.")
DESTINATION_UNUSABLE = Code(
    "destination-unusable", "error", "The destination export cannot be written to."
)
DESTINATION_FULL = Code(
    "destination-full", "error", "The destination lacks space or inodes.", waivable=True
)
ROOM_UNKNOWN = Code("room-unknown", "warning", "Whether the copies fit could not be measured.")

# An entry's last block is only partly used; on average, half.
_WASTE_PER_ENTRY = 2048
_PASSES_AT_ONCE = 8


class Room(NamedTuple):
    free_bytes: int
    free_inodes: int | None

    @classmethod
    def parse(cls, said: str) -> "Room | None":
        """`said` is from `room_here`."""
        figures = [int(word) for word in said.split() if word.isdigit()]
        if len(figures) != 5 or not figures[1]:
            return None
        block, _, free_blocks, inodes, free_inodes = figures
        # A file system that makes inodes as it needs them reports a total of none.
        return cls(block * free_blocks, free_inodes if inodes else None)


def room_findings(export: Folder, intents: Sequence[Intent], said: str) -> Iterator[Finding]:
    """Whether copies to one file system fit there together."""
    room = Room.parse(said)
    unmeasured = [each.subject for each in intents if each.bytes is None or each.files is None]
    if unmeasured or not room:
        what = f"The size of {', '.join(unmeasured[:5])}" if room else "The free space"
        yield ROOM_UNKNOWN.at(
            export.server,
            f"{what} is unknown, so the copies may not fit in {export}.",
            "Compare `du` of the sources with `df` of the destination.",
        )
    if room:
        yield from _shortages(export, intents, *room)


def _shortages(
    export: Folder, intents: Sequence[Intent], free_bytes: int, free_inodes: int | None
) -> Iterator[Finding]:
    files = sum(each.files or 0 for each in intents)
    size = sum(each.bytes or 0 for each in intents) + files * _WASTE_PER_ENTRY
    # rsync writes a changed file beside its old version, and each copy may be at its largest.
    size += sum(nlargest(_PASSES_AT_ONCE, (each.largest_file or 0 for each in intents)))
    fix = "Make room there, choose another --nfs-path, or migrate fewer volumes at a time."
    if size > free_bytes:
        need, free = format_bytes(size), format_bytes(free_bytes)
        message = f"The copies need {need}, and {export} has {free} free."
        yield DESTINATION_FULL.at(export.server, message, fix)
    if free_inodes is not None and files > free_inodes:
        message = f"The copies need {files:,} inodes, and {export} has {free_inodes:,} free."
        yield DESTINATION_FULL.at(export.server, message, fix)
