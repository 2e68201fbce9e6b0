"""What a folder held at one moment: `2:STAMPS:NEWEST_CTIME`, then `:CONTENT` if that was read."""

from typing import Dict, Iterable

from . import clients
from .entries import is_large, unpack
from .large_files import content_digest
from .mirror import state_of
from .reporting import say, say_paths
from .side import Side
from .tree import digest_text, weight_of

UNREAD = "-"
"""In place of CONTENT: the stamps prove too little, and the content has not been read yet."""

_BATCH = 50_000


def fingerprint(summary: str, content: str) -> str:
    return f"2:{summary}:{content}" if content else f"2:{summary}"


def digest_of(states: Dict[bytes, bytes]) -> str:
    return digest_text(sum(weight_of(*entry) for entry in states.items()))


def read_states(side: Side, paths: Iterable[bytes]) -> Dict[bytes, bytes]:
    """An entry that does not stand still has none."""
    states, stamps = {}, side.stamps(paths)
    ordered = sorted(stamps)
    for start in range(0, len(ordered), _BATCH):
        some = ordered[start : start + _BATCH]
        for path, reading in zip(some, side.read(some)):
            content = content_digest(side, path) if is_large(stamps[path]) else b""
            if reading and content is not None:
                states[path] = state_of(reading, content)
    return states


def report(side: Side, with_content: bool, since: str) -> None:
    """Also names what has a later ctime than `since`."""
    side.refresh(set())
    if clients.delegated(side.superblock) & side.tree.inodes.keys():
        clients.recall_delegations(side.tree, side.superblock)
        side.refresh(set())
    states = read_states(side, side.tree) if with_content else None
    if states is not None:
        # Reading takes long, and what changed meanwhile must not pass for what was read.
        changed = side.refresh(set())[0]
        states.update(dict.fromkeys(changed, b"gone"))
        states.update(read_states(side, changed))
    say("fingerprint", fingerprint(side.summary(), "" if states is None else digest_of(states)))
    if since:
        stamps = (entry for entries in side.tree.folders.values() for entry in entries.items())
        say_paths("newer", (path for path, stamp in stamps if unpack(stamp).ctime > int(since)))
