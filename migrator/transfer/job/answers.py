"""Reads what the scripts answered."""

import base64
import os

from migrator.model.errors import MigrateError
from migrator.model.folders import Folder, clean_path
from migrator.transfer import acls, rsync
from migrator.transfer.job.task import Answer, Task
from migrator.transfer.mover import Copy, FolderFacts
from migrator.transfer.script import printable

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
    path, content, inode, size, files, largest = found
    return FolderFacts(
        exists=True,
        real_path=clean_path(f"{folder.export}/{decoded(path)}"),
        empty=None if content == "private" else content == "empty",
        inode=int(inode),
        identity=inode,
        bytes=number(size),
        files=number(files),
        largest_file=number(largest),
    )


def decoded(text: str) -> str:
    return os.fsdecode(base64.b64decode(text))


def number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def acl_refusal(copy: Copy, answer: Answer) -> MigrateError | None:
    """A pass looks for ACLs again, since a sync-back has no preflight and the app runs on."""
    findings = [
        *acls.acl_findings("", copy.source, answer.last("source_acls") or ""),
        *acls.destination_acl_findings("", copy.destination, answer.last("destination_acls") or ""),
    ]
    return MigrateError(findings[0].message, findings[0].fix) if findings else None


def failure(task: Task, answer: Answer) -> MigrateError:
    reason, _, detail = (answer.last("refused") or "").partition(" ")
    if said := answer.last("rsync"):
        status, _, complaints = said.partition(" ")
        if status.isdecimal():
            return rsync.failure(task.subject, int(status), printable(complaints))
    if cause := answer.last("cause"):
        return MigrateError(f"{task.subject} failed: {printable(cause)}.", answer.last("fix") or "")
    if reason == "taken":
        cause = "its provisioner gave the same folder to another new volume"
        fix = "Run `migrate abort`, then plan again with a class that gives each volume its own."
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
