"""What a folder held at a moment: `TOOL:STAMPS:NEWEST_CTIME`, then `:CONTENT` if that was read."""

from . import clients
from .entries import unpack
from .reporting import say, say_paths
from .side import Side
from .states import States
from .tree import weight_of

ON_A_SERVER, THROUGH_A_MOUNT = "2", "job3"
UNREAD = "-"
"""In place of CONTENT: the stamps prove too little, and the content has not been read yet."""


def fingerprint(tool: str, summary: str, content: str) -> str:
    return f"{tool}:{summary}:{content}" if content else f"{tool}:{summary}"


def report(side: Side, tool: str, with_content: bool, since: str) -> None:
    """Also names what has a later ctime than `since`."""
    # What has changed since a saved listing is found, and read, after all the rest.
    if not (with_content and side.load(None)[0] == "changes"):
        side.refresh(())
    if tool == ON_A_SERVER and clients.recall_delegations(side):
        side.refresh(())
    content = ""
    if with_content:
        states = States(with_times=tool == ON_A_SERVER)
        states.update(states.read(side, side.tree.stamps))
        # Reading takes long, and what changed meanwhile must not pass for what was read.
        changed = side.refresh(())[0]
        for path in changed:
            states.put(path, side.tree.stamp(path) and weight_of(path, b"unsettled"))
        states.update(states.read(side, changed))
        content = states.digest()
    say("fingerprint", fingerprint(tool, side.summary(), content))
    if since and int(side.summary().rpartition(":")[2]) > int(since):
        stamps = side.tree.stamps.items()
        say_paths("newer", (path for path, stamp in stamps if unpack(stamp).ctime > int(since)))
