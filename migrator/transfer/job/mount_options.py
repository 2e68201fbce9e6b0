"""The options with which a Job mounts an export, so that it sees all that pods saw."""

import re
from collections.abc import Iterable
from math import inf

from migrator.model.storage import split_mount_options

# With nocto the client trusts its cache, which would void the check, and noacl hides ACLs.
# The pod sets ro or rw.
_DROPPED = {"nocto", "noacl", "ro", "rw"}


def for_a_job(given: list[str]) -> list[str]:
    return [option for option in split_mount_options(given) if option not in _DROPPED]


def of_newest_protocol(choices: Iterable[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """One choice for each server, the last of equals. Only NFS 4.2 shows xattrs."""
    return dict(sorted(choices, key=lambda choice: _version(choice[1])))


def _version(options: list[str]) -> float:
    """Where none is named, the client takes the newest that the server has."""
    named = re.findall(r"\b(?:nfsvers=|vers=|v)([234](?:\.\d)?)\b", ",".join(options))
    minor = re.findall(r"\bminorversion=(\d)", ",".join(options))
    if minor:
        return float(f"4.{minor[-1]}")
    return {"4": 4.2}.get(named[-1], float(named[-1])) if named else inf
