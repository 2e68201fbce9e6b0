"""The options with which a Job mounts an export, so that it sees all that pods saw."""

from collections.abc import Iterable, Mapping, Sequence

from migrator.model.storage import nfs_version_of, split_mount_options

ANY_OTHER_SERVER = "*"
"""For a server that migrate starts, whose address no plan knows."""
# With nocto the client trusts its cache, which would void the check, and noacl hides ACLs.
# The pod sets ro or rw.
_DROPPED = {"nocto", "noacl", "ro", "rw"}


def for_a_job(
    by_server: Mapping[str, list[str]], server: str, of_the_app: Sequence[str] | None = None
) -> tuple[str, ...]:
    """Two mounts of one protocol on one node see each other's writes only if their options are
    equal: the server recalls no delegation from a client for that client's own sake."""
    given = by_server.get(server, by_server.get(ANY_OTHER_SERVER, []))
    if of_the_app is not None and nfs_version_of(list(of_the_app)) == nfs_version_of(given):
        given = list(of_the_app)
    return tuple(option for option in split_mount_options(given) if option not in _DROPPED)


def that_hide_changes(of_the_app: Sequence[str]) -> str | None:
    """One with which no mount that stays can share the app's cache and still be current."""
    found = split_mount_options(list(of_the_app))
    return next((option for option in found if option in ("nocto", "nosharecache")), None)


def of_newest_protocol(choices: Iterable[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """One choice for each server, the last of equals. Only NFS 4.2 shows xattrs."""
    return dict(sorted(choices, key=lambda choice: nfs_version_of(choice[1])))
