"""Prints `manifests --git`: comments, and the manifests that are to be added or replaced."""

import json
from contextlib import suppress
from pathlib import Path

import click

from migrator.cli.common import Common
from migrator.cli.output import show_result, verbatim
from migrator.model.documents import to_yaml
from migrator.model.errors import UsageError
from migrator.model.plan_file import read_plan
from migrator.operations.clusters import connect_for
from migrator.operations.git_changes import git_changes
from migrator.operations.session import progress_of


def show_git_changes(plan_path: Path, common: Common) -> None:
    plan = read_plan(plan_path)
    store = progress_of(plan, plan_path, None)
    if not store.started:  # The run may be another machine's, or a Job's.
        with suppress(UsageError):
            store = progress_of(
                plan,
                plan_path,
                connect_for(plan, common.access).home if plan.cluster.server else None,
            )
    changes = git_changes(plan, store)

    def as_text() -> None:
        for change in sorted(changes, key=lambda change: change.manifest is not None):
            lines = [f"{change.action.upper()} {change.object}, {change.when}"]
            lines += [f"  {field}: {json.dumps(value)}" for field, value in change.fields.items()]
            lines += [f"  {change.note}"] if change.note else []
            comment = "".join(
                f"# {verbatim(' '.join(line.splitlines())).plain}\n" for line in lines
            )
            click.echo(
                f"---\n{comment}{to_yaml(change.manifest)}" if change.manifest else comment,
                nl=False,
            )
        if not changes:
            click.echo("# This plan changes nothing that a manifest holds.")

    show_result(
        common.output, lambda: {"changes": [change.model_dump() for change in changes]}, as_text
    )
