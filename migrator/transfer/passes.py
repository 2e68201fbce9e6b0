"""Follows one pass as a server or a Job reports it: progress, its turn, and the result."""

from collections.abc import Collection
from typing import cast

from migrator.model.errors import MigrateError
from migrator.model.plan import LastPass
from migrator.transfer import lacks, rsync
from migrator.transfer.mover import Copy, NotStillError, OnProgress, PassResult, Progress, Writer
from migrator.transfer.script import Record, Variables, paths_in, printable
from migrator.transfer.turns import Turns

WHY_ALL_IS_READ = {
    "unknown": "no earlier pass",
    "device": "a device changed or a server restarted",
    "freezes": "the server may freeze ctime",
    "no-python": "no Python",
    "nfs": "over an NFS mount",
    "foreign": "ctime is not known to be reliable on this file system",
    "nested": "another file system is mounted inside",
    "request": "on request",
    "drops": "the copy leaves out what its destination cannot hold",
    "job": "over NFS",
}
_METHODS = {"first": "first copy", "changes": "changes only", "watched": "watched changes only"}
_WARNINGS = {
    "open": "A client may still have deleted files open, and may be a live writer: {}.",
    "unlisted": "The server's clients are not asked for their open files, since that can crash "
    "Linux {}. A writer outside the cluster shows only by its writes.",
    "filled": "The destination stores these without the source's holes or compression: {}.",
}


def variables_for(copy: Copy, accepted: Collection[str], *, final: bool) -> Variables:
    """What plain.sh and the agent are told about any pass."""
    return {
        "live": not final,
        "keep": f"../{copy.keep_in}" if copy.keep_in else "",
        "known_inode": copy.source_inode or "",
        "trying": copy.tries,
        **lacks.variables(copy.lacks, accepted),
    }


def variables_for_comparing(lacking: Collection[str], accepted: Collection[str]) -> Variables:
    return {"live": "", **lacks.variables(lacking, accepted)}


class PassFollower:
    def __init__(self, on_progress: OnProgress, turns: Turns, *, final: bool) -> None:
        self._on_progress = on_progress
        self._turns = turns
        self._final = final
        self._phase = "copying"
        self._moved: dict[str, tuple[int, int]] = {}
        self._lacks: frozenset[str] = frozenset()
        self._lacking = ""

    def on_record(self, record: Record) -> bool:
        match record:
            case ("phase", phase):
                self._phase = phase
                if phase == "copying":
                    self._turns.join(self, urgent=self._final)
                else:
                    self._turns.leave(self)
            case ("progress", text):
                sender, _, line = text.partition(" ")
                figures = rsync.parse_progress(line) or (0, 0)
                size, files = self._moved.get(sender, (0, 0))
                self._moved[sender] = (max(size, figures[0]), max(files, figures[1]))
            case ("copied", text):
                sender, size_so_far, files_so_far = text.split()
                self._moved[sender] = (int(size_so_far), int(files_so_far))
            case ("lacks", words):
                self._lacks = frozenset(words.split())
                return True
            case ("lacking", text):
                self._lacking = text
                return True
            case ("repaired", text):
                self._moved["repairs"] = (int(text), 0)
            case _:
                return False
        self._on_progress(self._progress())
        return True

    def order(self) -> str:
        """A last pass has no limit to share: it only makes the others wait."""
        must_wait = not self._final and not self._turns.may_run(self)
        return "pause" if must_wait else "resume"

    def explained(self, copy: Copy, failure: MigrateError) -> MigrateError:
        """With its cause, if that is something which the destination cannot hold."""
        word, _, path = self._lacking.partition(" ")
        if word == "snapshots":
            return lacks.doubt_about_snapshots(copy.source, path)
        if word:
            return lacks.refusal(copy.destination, word, path and f"One is {printable(path)}.")
        if cause := lacks.behind(failure, self._lacks):
            return lacks.refusal(copy.destination, cause, failure.message)
        return failure

    def result(self, subject: str, records: list[Record]) -> PassResult:
        said = dict(records)
        if "stubborn" in said:
            raise MigrateError(
                f"{subject} failed: the destination does not keep these as they are, though they "
                f"stand still: {', '.join(paths_in(records, 'stubborn'))}.",
                "Compare them on both sides with `stat` and `getfattr -dm-`. The destination may "
                "ignore the case of names, or rsync before 3.1.3 may see SELinux labels differ.",
            )
        if self._final and "fingerprint" not in said:
            raise _failure(subject, records)
        return PassResult(
            changed=sum(int(value) for name, value in records if name == "changed"),
            bytes=self._progress().bytes,
            method=self._method(said),
            fingerprint=said.get("fingerprint"),
            copy_fingerprint=said.get("copy_fingerprint"),
            source_inode=int(said["source_inode"]) if "source_inode" in said else None,
            warnings=(
                *paths_in(records, "warning"),
                *(
                    text.format(", ".join(paths_in(records, name)))
                    for name, text in _WARNINGS.items()
                    if name in said
                ),
            ),
            queued_seconds=float(said.get("queued", 0)),
            writers=tuple(
                Writer(*map(printable, value.split("\t", 2)))
                for name, value in records
                if name == "writer"
            ),
            last_pass=cast(LastPass, said.get("last_pass", "walk")),
            last_pass_seconds=float(seconds)
            if (seconds := said.get("last_pass_seconds"))
            else None,
            lacks=self._lacks,
            left_alone=tuple(paths_in(records, "left_alone")),
        )

    def _method(self, said: dict[str, str]) -> str:
        word = said["method"]
        if word in _METHODS:
            return "reflink clone" if word == "first" and "cloned" in said else _METHODS[word]
        is_compared = self._final or "last_pass_seconds" in said
        return f"{'full checksum' if is_compared else 'size and time'} ({WHY_ALL_IS_READ[word]})"

    def _progress(self) -> Progress:
        moved = self._moved.values()
        return Progress(sum(each[0] for each in moved), sum(each[1] for each in moved), self._phase)


def _failure(subject: str, records: list[Record]) -> MigrateError:
    said = dict(records)
    for name, side in (("moving", "source"), ("edited", "destination")):
        if name in said:
            paths = ", ".join(paths_in(records, name)) or "some of its entries"
            return NotStillError(
                f"{subject} failed: the {side} changed during the final pass ({paths}), so "
                "something still writes to it.",
                "Find the writer, which may be outside the cluster, stop it, and run the command "
                "again.",
            )
    return MigrateError(
        f"{subject} failed: the copy still differs from the source in "
        f"{', '.join(paths_in(records, 'differs'))}.",
        "Check that the destination's file system can hold the source's owners, ACLs and xattrs.",
    )
