"""When a list is too long for a person, and is shown in part."""

from collections.abc import Sequence, Sized
from typing import TypeVar

Item = TypeVar("Item")

_MOST_ROWS = 40


def is_long(items: Sized) -> bool:
    return len(items) > _MOST_ROWS


def fold(items: Sequence[Item], everything: bool = False) -> tuple[Sequence[Item], int]:
    """Those to show, and how many are left out."""
    shown = items if everything else items[:_MOST_ROWS]
    return shown, len(items) - len(shown)
