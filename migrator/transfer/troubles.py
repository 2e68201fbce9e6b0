"""Why a script has failed: its words, with a cause and a fix for people."""

from collections.abc import Mapping

from migrator.model.errors import MigrateError
from migrator.transfer import rsync
from migrator.transfer.script import printable

_AS_ROOT = "Use a root login or --sudo."
_LOOK_AT_IT = "Look at it on the server, and remove it by hand if that is right."

TROUBLES = {
    "no-export": (
        "is in an export that the server's disk does not have at that path",
        "If NFS shows the export under another path than the disk does (fsid=0, or a NAS), give "
        "--path-map EXPORT=DISK. Otherwise mount its disk, or check --ssh and --dest-ssh.",
    ),
    "missing": ("does not exist", "Restore the folder or mount its disk, then run this again."),
    "hidden": ("cannot be looked at by this login", _AS_ROOT),
    "unreadable": ("cannot be read by this login", _AS_ROOT),
    "no-folder": ("is not a folder", "Correct the volume's path, or leave the volume out."),
    "outside": (
        "leads out of its export",
        "Replace the link with the real folder, or leave the volume out.",
    ),
    "unmounted": ("is empty, and the disk that fstab puts there is not mounted", "Mount it."),
    "hidden-mount": (
        "has a disk mounted on it that the export may hide, so pods may see other files there "
        "than the server does",
        "Unmount that disk, or copy what pods see: `migrate plan --refresh --mover job`.",
    ),
    "root": ("is the root of its export", _LOOK_AT_IT),
    "linked": ("is reached through a symbolic link", _LOOK_AT_IT),
    "mounted": ("has another file system mounted inside it", _LOOK_AT_IT),
}
UNSQUASH = (
    "Export it with no_root_squash for the nodes while you migrate (Synology: Squash `No mapping`; "
    "EFS: ClientRootAccess), or use --mover ssh."
)


def explain(word: str, *, sees_disks: bool) -> tuple[str, str]:
    cause, fix = TROUBLES[word]
    if fix == _AS_ROOT and not sees_disks:
        return "cannot be read through a mount", UNSQUASH
    return cause, fix


def failure_in(subject: str, said: Mapping[str, str], stderr: str) -> MigrateError | None:
    """If the script or its tools have said why."""
    if "rsync" in said:
        status, _, complaints = said["rsync"].partition(" ")
        return rsync.failure(
            subject, int(status), "\n".join(map(printable, complaints.split("\n")))
        )
    if full := rsync.disk_full(subject, f"{stderr}\n{said.get('cause', '')}"):
        return full
    if "cause" in said:
        return MigrateError(f"{subject} failed: {printable(said['cause'])}.", said.get("fix", ""))
    return None
