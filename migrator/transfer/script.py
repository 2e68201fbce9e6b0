"""Builds the shell text that a transport runs, and reads its records. All quoting is here."""

import shlex
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from typing import NamedTuple

from migrator.model.errors import UsageError

Variables = Mapping[str, str | int | bool]

_PREFIX = b"migrate:"
_LONGEST_RECORD = 1 << 20
_SHARED = ("common", "folders", "snapshots", "lacks", "plain", "acls", "tally", "runs", "agent")
FOR_A_SERVER = (*_SHARED, "server", "clients", "sides", "choosing")
TO_STAY = ("staying",)
FOR_A_POD = (*_SHARED, "pod")


class Record(NamedTuple):
    name: str
    value: str


def quote(text: str) -> str:
    if "\0" in text:
        raise UsageError(f"{text!r} holds a NUL, which no path can.", "Correct it in the plan.")
    return shlex.quote(text)


def login_command(*, sudo: bool, with_password: bool = False) -> str:
    """All that the login shell sees, so it may be csh or fish. The script comes on stdin, after
    the password's line. With -k, sudo is sure to take that line."""
    if sudo:
        flags = '-k -S -p ""' if with_password else "-n"
        agent = 'SSH_AUTH_SOCK="$SSH_AUTH_SOCK"'
        return f"sh -c 'exec env LC_ALL=C sudo {flags} env {agent} sh -s'"
    return "sh -s"


def as_text(variables: Variables) -> dict[str, str]:
    """True and False become 1 and nothing."""
    return {
        name: "1" if v is True else "" if v is False else str(v) for name, v in variables.items()
    }


def build(
    call: Sequence[str], variables: Variables, parts: tuple[str, ...] = FOR_A_SERVER
) -> bytes:
    """A script that calls one function."""
    program = "".join(f"{name}={quote(value)}\n" for name, value in as_text(variables).items())
    words = " ".join(map(quote, call))
    # In braces, so that a script cut short in transit runs no part of itself.
    program += toolbox(parts)
    text = f'{{ program={quote(program)}\neval "$program"; serve {words}; exit; }}\n'
    return text.encode(errors="surrogateescape")


@cache
def toolbox(parts: tuple[str, ...]) -> str:
    folder = resources.files(__package__) / "scripts"
    return "".join((folder / f"{part}.sh").read_text() for part in parts)


class RecordReader:
    """Picks records out of a stream that banners and profiles write to as well."""

    def __init__(self) -> None:
        self._rest = b""
        self._pieces: deque[bytes] = deque()

    def feed(self, data: bytes) -> Iterator[Record]:
        """Records that the caller does not take now come first the next time."""
        *pieces, rest = (self._rest + data).split(b"\0")
        self._rest = rest[:_LONGEST_RECORD]
        self._pieces += pieces
        while self._pieces:
            if (piece := self._pieces.popleft()).startswith(_PREFIX):
                text = piece.removeprefix(_PREFIX).decode(errors="surrogateescape")
                name, _, value = text.partition("=")
                yield Record(name, value)


def without_records(output: bytes) -> str:
    """What the tools themselves said."""
    pieces = (piece for piece in output.split(b"\0") if not piece.startswith(_PREFIX))
    return b"".join(pieces).decode(errors="replace")


def paths_in(records: list[Record], wanted: str) -> list[str]:
    return [printable(value) for name, value in records if name == wanted and value]


def printable(text: str) -> str:
    """A server's words or a file's name, made safe for a terminal and for JSON."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
