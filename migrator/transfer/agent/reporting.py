"""The records that the agent writes for its caller, as the shell's `say` does."""

import os
from typing import Iterable, Union

_RECORDS = 3
_FEW = 5


class AgentError(Exception):
    """Its arguments are a cause and a fix, for people."""


def say(name: str, value: Union[bytes, str, float] = b"") -> None:
    text = value if isinstance(value, bytes) else os.fsencode(str(value))
    os.write(_RECORDS, b"\0migrate:%s=%s\0\n" % (name.encode(), text))


def say_paths(name: str, paths: Iterable[bytes]) -> None:
    """The first few. A folder that changed with an entry in it is left out."""
    found = set(paths)
    for path in sorted(found - {os.path.dirname(path) for path in found})[:_FEW]:
        say(name, path)
