"""Passwords for SSH and sudo: from the environment, or asked for once. Kept in memory alone."""

import os
import sys
import threading
from collections.abc import Callable
from getpass import getpass

SSH_VARIABLE = "MIGRATE_SSH_PASSWORD"
SUDO_VARIABLE = "MIGRATE_SUDO_PASSWORD"

_TRIES = 3
_turn = threading.Lock()
_accepted: dict[str, str] = {}
_refused: set[str] = set()


def find_password(
    subject: str, variables: tuple[str, ...], is_right: Callable[[str], bool], *, asks: bool = True
) -> str | None:
    """None if there is none, or it is refused. It is not tried again: servers lock accounts."""
    with _turn:
        if subject in _refused:
            return None
        known = _accepted.get(subject) or next(filter(None, map(os.environ.get, variables)), None)
        can_ask = asks and sys.stdin is not None and sys.stdin.isatty()
        for _ in range(1 if known else _TRIES * can_ask):
            try:
                password = known or getpass(f"{subject}: ")
            except EOFError:
                break
            if is_right(password):
                _accepted[subject] = password
                _refused.discard(subject)
                return password
            _refused.add(subject)
        return None


def was_refused(subject: str) -> bool:
    return subject in _refused
