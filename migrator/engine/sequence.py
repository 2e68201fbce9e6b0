"""Lets steps that hand values to each other be written as plain code, and still be listed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from migrator.engine.runner import StepContext, run_steps
from migrator.engine.step import Step

Result = TypeVar("Result")


@dataclass(frozen=True)
class Done(Generic[Result]):
    value: Result


@dataclass(frozen=True)
class Steps:
    """Called once for each step. A dry run follows the same code and runs no step, so whatever
    reads or writes anything but the plan belongs in `act` or `unless`."""

    take: Callable[[Step[Any]], None]

    @classmethod
    def run_in(cls, context: StepContext) -> "Steps":
        return cls(lambda step: run_steps(context, [step]))

    @classmethod
    def listed_in(cls, found: list[Step[Any]]) -> "Steps":
        return cls(found.append)

    def __call__(
        self,
        key: str,
        description: str,
        act: Callable[[], Result],
        *,
        unless: Callable[[], bool] = lambda: False,
        is_shown: bool = False,
    ) -> Done[Result] | None:
        """None if the step was not run. One that is not shown is told of under -v, or if it is
        slow or fails."""
        results: list[Done[Result]] = []
        self.take(
            Step(
                key,
                description,
                lambda _context: results.append(Done(act())),
                lambda _context: unless(),
                is_bookkeeping=not is_shown,
            )
        )
        return results[0] if results else None
