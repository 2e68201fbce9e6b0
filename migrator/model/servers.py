"""What an NFS server says of itself and its clients."""

from typing import NamedTuple


class Client(NamedTuple):
    address: str
    evidence: str
    is_live: bool
    """False for one that only mountd's list has, which keeps clients that have crashed."""


class ServerFacts(NamedTuple):
    names: list[str]
    exports: list[str]
    clients: list[Client]
    is_serving: bool
    """Whether this login sees NFS being served. If not, it cannot see the connections."""
