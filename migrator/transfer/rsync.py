"""rsync as pure pieces: its arguments, what it prints, and what its exit codes mean."""

import re
from dataclasses import dataclass

from migrator.model.errors import MigrateError

# SELinux gives each file the label of its new place, and refuses to drop one. A rule on xattrs
# replaces rsync's own, which leaves system.* to --acls.
_OWN_XATTRS = ("--filter=-x_security.selinux", "--filter=-x_system.*")
FIDELITY = ("--archive", "--hard-links", "--acls", "--xattrs", "--sparse", "--numeric-ids")
PROGRESS = ("--info=progress2", "--no-human-readable", "--outbuf=L")
COMPARISON = ("--dry-run", "--itemize-changes", "--omit-link-times")
VANISHED = 24
CONNECTION_LOST = 255
PATH_CHANGED = (
    "No such file or directory|Not a directory|Is a directory|Too many levels of symbolic links"
    "|No data available|invalid path from sender|could not make way for|has vanished"
    "|Stale file handle|failed verification|skipping file deletion"
)
"""rsync's complaints about a path that changed under it, as an extended regular expression."""
# Before 3.1.3, rsync cannot be told to leave a label alone.
_LABEL_REFUSED = r"xattr\(.*\"security\.selinux\"\) failed"

_VERSION = re.compile(r"rsync\s+version\s+v?(\d+)\.(\d+)\.(\d+)")
_PROGRESS_LINE = re.compile(
    r"\s*(\d[\d,.]{0,30})\s+\d{1,3}%\s+\S+/s\s+[\d?]+:[\d?]+:[\d?]+(?:\s+\(xfr#(\d{1,20}),.*\))?\s*",
    re.ASCII,
)
_DISK_FULL = re.compile(r"No space left on device|(Disk q|Q)uota exceeded")
_NOT_ALLOWED = re.compile(r"Permission denied|Operation not permitted")
_MEANINGS = {
    1: "it did not accept its options",
    2: "the two ends speak different protocols",
    3: "it could not enter a folder",
    4: "it does not support something that was asked",
    5: "it could not start talking to the other end",
    10: "the connection failed",
    11: "reading or writing a file failed",
    12: "the other end stopped",
    20: "it was stopped by a signal",
    22: "it ran out of memory",
    23: "some files or attributes were not copied",
    VANISHED: "source files vanished, so something still writes to the source",
    30: "the other end fell silent",
    35: "the other end did not answer",
    127: "the program was not found",
    CONNECTION_LOST: "the SSH connection to the other end failed",
}


def shell_options(bwlimit_kib: int) -> dict[str, str]:
    """The variables from which the scripts take rsync's options."""
    return {
        "copy_options": " ".join([*FIDELITY, *PROGRESS, f"--bwlimit={bwlimit_kib}"]),
        "xattr_filters": " ".join(_OWN_XATTRS),
        "vanished": PATH_CHANGED,
        "harmless": _LABEL_REFUSED,
        "compare_options": " ".join([*FIDELITY, *COMPARISON]),
    }


@dataclass(frozen=True)
class Build:
    """What `rsync --version` says of itself."""

    version: tuple[int, int, int]
    acls: bool
    xattrs: bool

    @property
    def lacks(self) -> list[str]:
        """What a faithful copy needs and this build does not have."""
        needs = {
            "version 3.1 or later": self.version >= (3, 1, 0),
            "ACL support": self.acls,
            "xattr support": self.xattrs,
        }
        return [need for need, met in needs.items() if not met]


def parse_version(output: str) -> Build | None:
    match = _VERSION.search(output)
    if not match:
        return None
    abilities = {word.strip() for word in re.split(r"[,\n]", output)}
    version = (int(match[1]), int(match[2]), int(match[3]))
    return Build(version, acls="ACLs" in abilities, xattrs="xattrs" in abilities)


def parse_progress(output: str) -> tuple[int, int] | None:
    """The latest (bytes, files) in any piece of `--info=progress2` output; None if it has none."""
    size = None
    for line in reversed(re.split(r"[\r\n]", output)):
        if match := _PROGRESS_LINE.fullmatch(line):
            if size is None:
                size = int(re.sub(r"\D", "", match[1]))
            # Lines printed in the middle of a file carry no count.
            if match[2]:
                return size, int(match[2])
    return None if size is None else (size, 0)


def was_refused(stderr: str) -> bool:
    return bool(_NOT_ALLOWED.search(stderr))


def disk_full(subject: str, stderr: str) -> MigrateError | None:
    if line := next(filter(_DISK_FULL.search, re.split(r"[\n|]", stderr)), None):
        return MigrateError(
            f"{subject} failed: the disk is full ({line.strip()}).",
            "Free space or inodes there, or raise the quota, then run the command again.",
        )
    return None


def failure(subject: str, status: int, stderr: str) -> MigrateError:
    """Explains a failed run. `subject` reads like `Copying a:/x to b:/y`."""
    if full := disk_full(subject, stderr):
        return full
    lines = list(dict.fromkeys(filter(None, map(str.strip, re.split(r"[\n|]", stderr)))))
    meaning = _MEANINGS.get(status, "it failed")
    said = f" It said: {' | '.join(lines[:3])}" if lines else ""
    if re.search(r"set_acl.*supported", stderr):
        fix = (
            "The destination cannot hold ACLs, and the files that lost theirs grant more there. "
            "Turn ACLs on there, or remove them with `setfacl -b`, then run the command again."
        )
    elif was_refused(stderr):
        fix = "Copy as root: use a root login or --sudo, on an export that does not squash root."
    elif status == VANISHED:
        fix = "Stop whatever writes to the source, then run the command again."
    elif status == 127:
        fix = "Install rsync 3.1 or later there, then run the command again."
    else:
        fix = "Remove the cause, then run the command again."
    return MigrateError(f"{subject} failed: rsync exited {status}, {meaning}.{said}", fix)
