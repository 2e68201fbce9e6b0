"""The options with which a Job mounts an export, so that it sees all that pods saw."""

from collections.abc import Iterable, Mapping

from migrator.model.storage import nfs_version_of, split_mount_options

ANY_OTHER_SERVER = "*"
"""For a server that migrate starts, whose address no plan knows."""
# With nocto the client trusts its cache, which would void the check, and noacl hides ACLs.
# The pod sets ro or rw.
_DROPPED = {"nocto", "noacl", "ro", "rw"}


def for_a_job(by_server: Mapping[str, list[str]], server: str) -> list[str]:
    given = by_server.get(server, by_server.get(ANY_OTHER_SERVER, []))
    return [option for option in split_mount_options(given) if option not in _DROPPED]


def of_newest_protocol(choices: Iterable[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """One choice for each server, the last of equals. Only NFS 4.2 shows xattrs."""
    return dict(sorted(choices, key=lambda choice: nfs_version_of(choice[1])))
