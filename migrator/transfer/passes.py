"""Follows one pass as the server reports it: progress, its turn, and the result."""

from migrator.transfer import rsync
from migrator.transfer.mover import OnProgress, PassResult, Progress
from migrator.transfer.script import Record, printable
from migrator.transfer.turns import Turns

_METHODS = {
    "first": "first copy",
    "changes": "changes only",
    "unknown": "full checksum (no earlier pass)",
    "device": "full checksum (a device changed or a server restarted)",
    "tools": "full checksum (no GNU find)",
    "nfs": "full checksum (over an NFS mount)",
    "foreign": "full checksum (ctime is not known to be reliable on this file system)",
    "nested": "full checksum (another file system is mounted inside)",
    "request": "full checksum (on request)",
}
_WITHOUT_CHANGE_LISTS = ("tools", "nfs", "foreign", "nested")
_WARNINGS = {
    "open": "A client may still have deleted files open, and may be a live writer: {}.",
    "stubborn": "These differ after copying though they seem unchanged: {}. If a program on the "
    "server itself writes to them, use `migrate apply --checksum`.",
    "filled": "The destination stores these without the source's holes or compression: {}.",
}


def fingerprint_in(records: list[Record]) -> str | None:
    digest = dict(records).get("fingerprint")
    return f"1:{digest.split()[0]}" if digest else None


class PassWatcher:
    def __init__(self, on_progress: OnProgress, turns: Turns, *, final: bool) -> None:
        self._on_progress = on_progress
        self._turns = turns
        self._final = final
        self._phase = "copying"
        self._moved: dict[str, tuple[int, int]] = {}

    def on_record(self, record: Record) -> bool:
        match record:
            case ("phase", phase):
                self._phase = phase
                if phase == "copying":
                    self._turns.join(self, urgent=self._final)
                else:
                    self._turns.leave(self)
            case ("progress", text):
                output, _, tail = text.partition(" ")
                # The tail may begin in the middle of a number.
                figures = rsync.parse_progress(tail.partition("\r")[2]) or (0, 0)
                size, files = self._moved.get(output, (0, 0))
                self._moved[output] = (max(size, figures[0]), max(files, figures[1]))
            case ("cloned", text):
                size, files = map(int, text.split())
                self._moved[f"clone {len(self._moved)}"] = (size, files)
            case _:
                return False
        self._on_progress(self._progress())
        return record.name != "cloned"

    def order(self) -> str:
        return "resume" if self._turns.may_run(self) else "pause"

    def result(self, records: list[Record]) -> PassResult:
        said = dict(records)
        cloned = "cloned" in said and said["method"] == "first"
        return PassResult(
            changed=sum(int(value) for name, value in records if name == "changed"),
            bytes=self._progress().bytes,
            method="reflink clone" if cloned else _METHODS[said["method"]],
            fingerprint=fingerprint_in(records),
            warnings=tuple(
                text.format(printable(said[name]))
                for name, text in _WARNINGS.items()
                if name in said
            ),
            final_reads_all=said["method"] in _WITHOUT_CHANGE_LISTS,
        )

    def _progress(self) -> Progress:
        moved = self._moved.values()
        return Progress(sum(each[0] for each in moved), sum(each[1] for each in moved), self._phase)
