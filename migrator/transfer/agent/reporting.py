"""The records that the agent writes for its caller, as the shell's `say` does."""

import binascii
import io
import os
import zlib
from itertools import islice
from typing import Any, Iterable, Union

from . import system
from .shelf import SLICE

_RECORDS = 3
_FEW = 5
# Only so much goes through a pipe in one piece, and the shell writes to the same one.
_LONGEST_PIECE = 3000


class AgentError(Exception):
    """Its arguments are a cause and a fix, for people."""


def say(name: str, value: Union[bytes, str, float] = b"") -> None:
    text = value if isinstance(value, bytes) else os.fsencode(str(value))
    os.write(_RECORDS, b"\0migrate:%s=%s\0\n" % (name.encode(), text))


def say_paths(name: str, paths: Iterable[bytes]) -> None:
    """The first few. A folder that changed with an entry in it is left out."""
    found = set(islice(paths, SLICE))
    for path in sorted(found - {os.path.dirname(path) for path in found})[:_FEW]:
        say(name, path)


def say_value(value: object) -> None:
    """For the caller to join, and to pass on as one line."""
    file = io.BytesIO()
    system.dump(value, file)
    text = binascii.b2a_base64(zlib.compress(file.getvalue(), 1)).strip()
    for start in range(0, len(text), _LONGEST_PIECE):
        say("piece", text[start : start + _LONGEST_PIECE])


def value_in(line: str) -> Any:
    return system.load(io.BytesIO(zlib.decompress(binascii.a2b_base64(line))))
