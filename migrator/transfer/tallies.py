"""Asks tally.sh how two folders differ, and reads its answer."""

from collections.abc import Collection
from datetime import datetime

from migrator.transfer.mover import Entries, OnProgress, Progress, Tally
from migrator.transfer.script import Record, Variables, paths_in

_AS_NAMED = str.maketrans("\x03\x04", "\n\x02")


def request(since: datetime | None, lacks: Collection[str], *, quick: bool) -> Variables:
    moment = int(since.timestamp()) if since else 0
    return {"content": not quick, "since": moment, "lacks": " ".join(lacks)}


def report(record: Record, on_progress: OnProgress) -> bool:
    if is_progress := record.name == "read":
        on_progress(Progress(0, int(record.value), "comparing"))
    return is_progress


def tally_in(records: list[Record]) -> Tally:
    said = dict(records)
    files, size, equal, *counts = map(int, said["tally"].split())
    kinds = zip(("changed", "added", "removed", "damaged", "newer"), counts, strict=True)
    records = [Record(name, value.translate(_AS_NAMED)) for name, value in records]
    entries = [Entries(number, paths_in(records, kind)) for kind, number in kinds]
    return Tally(files, size, said.get("sha256"), equal, *entries)
