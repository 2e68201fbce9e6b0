"""Puts a command that changes things in the history, and announces its start and its end."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime

from migrator.migration.context import Run
from migrator.model.errors import AppsError, InterruptError, MigrateError
from migrator.model.identity import login_name
from migrator.state import history
from migrator.state.records import CommandRecord


@contextmanager
def on_record(run: Run) -> Iterator[None]:
    """With the lock held."""
    invocation = run.invocation
    run.failed_apps |= _failed_in_earlier_pods(run)
    entry = CommandRecord(
        number=0,
        started=datetime.now(UTC),
        login=login_name(),
        host=socket.gethostname(),
        kubernetes_user=run.cluster.user_name(),
        command=invocation.command,
        reason=invocation.reason,
        job=invocation.job,
    )
    run.command = history.begin(run.store, entry)
    run.announcer.webhook = invocation.webhook
    reason = f" Reason: {entry.reason}" if entry.reason else ""
    with closing(run.announcer):
        who = f"{entry.login}@{entry.host}"
        run.announcer.about_command("start", f"{who} started `{entry.command}`.{reason}")
        try:
            yield
        except Exception as error:
            _end(run, error if isinstance(error, MigrateError) else MigrateError("It crashed."))
            raise
        _end(run, None)


def _end(run: Run, error: MigrateError | None) -> None:
    how = f"ended with exit code {error.exit_code}. {error.message}" if error else "is done."
    run.announcer.about_command("end", f"`{run.invocation.command}` {how}")
    # Without the lock or the cluster, the next command records what this one has done.
    with suppress(MigrateError), run.cluster.impatiently():
        history.end(
            run.store, run.command, error, error.failures if isinstance(error, AppsError) else {}
        )


def _failed_in_earlier_pods(run: Run) -> set[str]:
    """For --max-failures, a Job is one command however often its pod is replaced."""
    return {
        app.name
        for entry in (history.commands(run.store) if run.invocation.job else [])
        if entry.job == run.invocation.job and entry.exit_code != InterruptError.exit_code
        for app in entry.apps or []
        if app.error and app.outcome in ("failed", "rolled-back")
    }
