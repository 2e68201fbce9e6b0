"""A side on the other server, reached through the agent that runs there."""

import subprocess
import sys
from typing import Any, BinaryIO, Callable, List, cast

from . import system
from .reporting import AgentError
from .shelf import Paths
from .side import Side

_PATHS = "paths"


class PeerLostError(Exception):
    """The connection to the other server, or the agent there, has ended."""


class _Peer:
    def __init__(self, command: List[str]) -> None:
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[3]
        )

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def ask(*arguments: object) -> Any:
            try:
                system.dump((method, _plain(arguments)), cast(BinaryIO, self._process.stdin))
                failure, answer = system.load(cast(BinaryIO, self._process.stdout))
            except Exception:
                self._process.communicate()
                raise PeerLostError from None
            if failure:
                raise AgentError(*failure)
            return _restored(answer)

        return ask


def _plain(value: Any) -> Any:
    """Sets of paths are only ever a whole argument or answer, or a part of a pair."""
    if isinstance(value, Paths):
        return {_PATHS: value.packed()}
    return tuple(map(_plain, value)) if isinstance(value, tuple) else value


def _restored(value: Any) -> Any:
    if isinstance(value, dict) and _PATHS in value:
        return Paths(value[_PATHS])
    return tuple(map(_restored, value)) if isinstance(value, tuple) else value


def side_behind(command: List[str]) -> Side:
    return cast(Side, _Peer(command))


def serve(side: Side, explain: Callable[[Exception], AgentError]) -> None:
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        method, arguments = system.load(sys.stdin.buffer)
        try:
            reply = None, _plain(getattr(side, method)(*_restored(arguments)))
        except (AgentError, OSError, MemoryError) as error:
            system.dump((explain(error).args, None), sys.stdout.buffer)
        else:
            system.dump(reply, sys.stdout.buffer)
