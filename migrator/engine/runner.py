"""Runs steps in order, each journalled before and after it acts."""

from collections.abc import Iterable
from typing import TypeVar

from migrator.model.errors import InterruptError, MigrateError
from migrator.model.step import Step
from migrator.steps.context import AppRun, Run

Context = TypeVar("Context", Run, AppRun)


def run_steps(context: Context, steps: Iterable[Step[Context]], scope: str = "") -> None:
    run, scope = (
        (context.run, context.app.name) if isinstance(context, AppRun) else (context, scope)
    )
    for step in steps:
        if context.cancel.is_set():
            raise InterruptError()
        if step.is_done(context):
            continue
        run.cluster.before_write()
        run.reporter.step(scope, step.description)
        run.ledger.log(scope, step.key, "begun", step.description)
        try:
            step.act(context)
        except MigrateError as error:
            run.ledger.log(scope, step.key, "failed", error.message)
            raise
        run.ledger.log(scope, step.key, "done", step.description)
