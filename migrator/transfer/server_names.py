"""Which of the names that a cluster uses lead to one server, by DNS."""

import socket
from collections.abc import Iterable, Sequence

from migrator.model.folders import server_key
from migrator.model.parallel import each


def addresses_of(name: str) -> set[str]:
    """Empty for a name that this machine cannot resolve."""
    try:
        return {str(entry[4][0]) for entry in socket.getaddrinfo(server_key(name), None)}
    except (OSError, UnicodeError):
        return set()


def with_aliases(names: Sequence[str], candidates: Iterable[str]) -> list[str]:
    known = set(map(server_key, names))
    others = sorted(set(map(server_key, candidates)) - known)
    addresses = set[str]().union(*each(addresses_of, known)) if others else set()
    found = zip(others, each(addresses_of, others), strict=True)
    return [*names, *(name for name, theirs in found if addresses & theirs)]
