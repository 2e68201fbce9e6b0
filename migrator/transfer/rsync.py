"""rsync as pure pieces: its arguments, what it prints, and what its exit codes mean."""

import re
from dataclasses import dataclass

from migrator.model.errors import MigrateError

FIDELITY = ("--archive", "--hard-links", "--acls", "--xattrs", "--sparse", "--numeric-ids")
PROGRESS = ("--info=progress2", "--no-human-readable", "--outbuf=L")
COMPARISON = ("--dry-run", "--checksum", "--itemize-changes")
VANISHED = 24
CONNECTION_LOST = 255

_KIB_IN = {"K": 1, "M": 1024, "G": 1024**2}
_VERSION = re.compile(r"rsync\s+version\s+v?(\d+)\.(\d+)\.(\d+)")
_PROGRESS_LINE = re.compile(
    r"\s*(\d[\d,.]{0,30})\s+\d{1,3}%\s+\S+/s\s+[\d?]+:[\d?]+:[\d?]+(?:\s+\(xfr#(\d{1,20}),.*\))?\s*",
    re.ASCII,
)
_ITEMIZED_LINE = re.compile(r"(?:\*deleting +|[<>ch.][fdLDS][a-zA-Z.+? ]{9} )(.+)")
_DISK_FULL = re.compile(r"No space left on device|(Disk q|Q)uota exceeded")
_NOT_ALLOWED = re.compile(r"Permission denied|Operation not permitted")
_PATH_CHANGED = re.compile(
    r"No such file or directory|Not a directory|Is a directory|Too many levels of symbolic links"
    r"|No data available|invalid path from sender|could not make way for"
)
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


def bandwidth_kib(limit: str | None) -> int:
    """`--bwlimit` in KiB a second, rsync's own unit for a bare number. 0 is no limit."""
    if not limit:
        return 0
    kib = float(limit.rstrip("KMGkmg")) * _KIB_IN.get(limit[-1].upper(), 1)
    return max(round(kib), 1) if kib else 0


def copy_options(*, checksum: bool = False, bwlimit_kib: int = 0) -> list[str]:
    """For `rsync OPTIONS SOURCE/ DESTINATION/`, which makes the destination equal the source."""
    options = [*FIDELITY, "--delete", *PROGRESS]
    if checksum:
        options.append("--checksum")
    if bwlimit_kib:
        options.append(f"--bwlimit={bwlimit_kib}")
    return options


def compare_options() -> list[str]:
    """For a run that writes nothing. It exits 0 either way: read it with `differing_paths`."""
    return [*FIDELITY, "--delete", *COMPARISON]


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


def differing_paths(output: str) -> list[str]:
    """The paths that `--itemize-changes` lists, with odd characters as rsync escapes them."""
    return [match[1] for line in output.split("\n") if (match := _ITEMIZED_LINE.fullmatch(line))]


def lost_a_race(stderr: str) -> bool:
    """Whether a failure looks like a path that changed in mid-copy, and is worth another try."""
    return bool(_PATH_CHANGED.search(stderr)) and not _DISK_FULL.search(stderr)


def was_refused(stderr: str) -> bool:
    return bool(_NOT_ALLOWED.search(stderr))


def disk_full(subject: str, stderr: str) -> MigrateError | None:
    if line := next(filter(_DISK_FULL.search, stderr.splitlines()), None):
        return MigrateError(
            f"{subject} failed: the disk is full ({line.strip()}).",
            "Free space or inodes there, or raise the quota, then run the command again.",
        )
    return None


def failure(subject: str, status: int, stderr: str) -> MigrateError:
    """Explains a failed run. `subject` reads like `Copying a:/x to b:/y`."""
    if full := disk_full(subject, stderr):
        return full
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    meaning = _MEANINGS.get(status, "it failed")
    said = f" It said: {' | '.join(lines[:3])}" if lines else ""
    if was_refused(stderr):
        fix = "Copy as root: use a root login or --sudo, on an export that does not squash root."
    elif status == VANISHED:
        fix = "Stop whatever writes to the source, then run the command again."
    elif status == 127:
        fix = "Install rsync 3.1 or later there, then run the command again."
    else:
        fix = "Remove the cause, then run the command again."
    return MigrateError(f"{subject} failed: rsync exited {status}, {meaning}.{said}", fix)
