"""A step: the unit that the dry run lists, the runbook explains and the engine journals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

Context = TypeVar("Context")


@dataclass(frozen=True)
class Step(Generic[Context]):
    """Built from the plan alone. `act` must be safe to repeat after a crash at any point in it."""

    key: str
    description: str
    act: Callable[[Context], None]
    is_done: Callable[[Context], bool] = lambda _context: False
    is_bookkeeping: bool = False
    """Shown only under -v, or if it is slow or fails."""
