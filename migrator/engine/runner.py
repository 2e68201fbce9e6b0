"""Runs steps in order, each logged before and after it acts."""

import threading
from collections.abc import Iterable
from typing import Any, Protocol, TypeVar

from migrator.engine.step import Step
from migrator.model.errors import InterruptError, MigrateError


class StepContext(Protocol):
    @property
    def cancel(self) -> threading.Event: ...

    def begin_step(self, scope: str, step: Step[Any], /) -> None:
        """Raises if nothing more may be done."""

    def end_step(self, scope: str, step: Step[Any], error: MigrateError | None, /) -> None: ...


Context = TypeVar("Context", bound=StepContext)


def run_steps(context: Context, steps: Iterable[Step[Context]], scope: str = "") -> None:
    for step in steps:
        if context.cancel.is_set():
            raise InterruptError()
        if step.is_done(context):
            continue
        context.begin_step(scope, step)
        try:
            step.act(context)
        except MigrateError as error:
            context.end_step(scope, step, error)
            raise
        context.end_step(scope, step, None)
