"""Reads what the scripts answered."""

import base64
import os

from migrator.model.errors import MigrateError
from migrator.model.folders import Folder, clean_path
from migrator.transfer import rsync
from migrator.transfer.job.task import Answer, Task
from migrator.transfer.mover import FolderFacts, Progress

_AGAIN = "then run the command again."
PROBLEMS = {
    "missing": "does not exist",
    "outside": "is a link that leads out of its export",
    "file": "is not a folder",
    "unreadable": "cannot be read through a mount",
    "link": "is reached through a link",
    "root": "is its export's root",
    "overlap": "is the source, holds it or lies inside it",
}


def folder_facts(folder: Folder, line: str) -> FolderFacts:
    state, *found = line.split()
    if state == "missing":
        return FolderFacts(exists=False)
    if state != "found":
        exists = None if state == "unreadable" else True
        return FolderFacts(exists=exists, problem=f"it {PROBLEMS[state]}")
    path, content, inode, size, files = found
    return FolderFacts(
        exists=True,
        real_path=clean_path(f"{folder.export}/{decoded(path)}"),
        empty=None if content == "private" else content == "empty",
        inode=int(inode),
        bytes=number(size),
        files=number(files),
    )


def decoded(text: str) -> str:
    return os.fsdecode(base64.b64decode(text))


def number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def progress(answer: Answer) -> Progress | None:
    counts = rsync.parse_progress("\n".join(answer.all("progress")))
    return Progress(*counts, answer.last("phase") or "copying") if counts else None


def copied(answer: Answer) -> tuple[int, int]:
    """The entries changed and the bytes sent, over all of a pass's runs of rsync."""
    runs = [line.partition(" ") for line in answer.all("copied")]
    sizes = (rsync.parse_progress(last_progress) or (0, 0) for _, _, last_progress in runs)
    return sum(int(changed) for changed, _, _ in runs), sum(size for size, _ in sizes)


def differing_paths(answer: Answer) -> list[str]:
    """A line that cannot be read is a difference all the same."""
    return [(rsync.differing_paths(line) or [line])[0] for line in answer.all("differs")]


def failure(task: Task, answer: Answer) -> MigrateError:
    reason, _, detail = (answer.last("refused") or "").partition(" ")
    if reason == "rsync":
        return rsync.failure(task.subject, int(detail), "\n".join(answer.remarks))
    if reason == "changing":
        cause = "the source changed while it was being compared"
        fix = f"Stop whatever writes to it, inside or outside the cluster, {_AGAIN}"
    elif reason == "differs":
        cause = f"the copy still differs at {', '.join(differing_paths(answer))}"
        fix = f"Check that the destination can keep owners, modes, ACLs and xattrs, {_AGAIN}"
    elif reason in PROBLEMS:
        cause = f"the {detail} {PROBLEMS[reason]}"
        fix = f"Look at it on the server, {_AGAIN}"
    else:
        cause = " | ".join(answer.remarks[-3:]) or "its Job ended without a word"
        fix = (
            "Check that the export does not squash root, and that the mover's image has sh, rsync "
            f"and BusyBox's or GNU's tools, {_AGAIN}"
        )
    return MigrateError(f"{task.subject} failed: {cause}.", fix)
