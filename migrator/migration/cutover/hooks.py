"""Runs the operator's own commands: stop, start and check."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Literal

from migrator.migration.context import AppMove, Site
from migrator.model.errors import MigrateError
from migrator.model.units import format_duration

_LOOK_EVERY = 0.01


class HookError(MigrateError):
    """A hook failed, or did not end."""


def run_stop_or_start_hook(move: AppMove, which: Literal["stop", "start"]) -> None:
    if move.app.has_stop_hook:
        move.say(f"Run the {which} hook")
        run_hook(move, which, move.waiter.timeout)


def run_hook(
    move: AppMove,
    which: Literal["stop", "start", "check"],
    seconds: float,
    show: Callable[[str], object] | None = None,
) -> None:
    """Its output goes to the terminal alone: it may hold secrets."""
    move.cluster.before_write()
    show = show or sys.stderr.write
    subject, command = f"The {which} hook of {move.app.name}", getattr(move.app.hooks, which)
    fix = f"To see why, run: {command}"
    about_the_app = {
        "NFS_MIGRATOR_APP": move.app.whole,
        "NFS_MIGRATOR_POD": move.app.pod,
        "NFS_MIGRATOR_CLAIMS": " ".join(move.app.claims),
        "NFS_MIGRATOR_CONTEXT": move.cluster.kubeconfig.context,
    }
    if move.plan.options.has_twins:
        old = move.whole.run.old.cluster if move.whole.run.reaches_old else None
        about_the_app |= {
            "NFS_MIGRATOR_SIDE": move.side if isinstance(move, Site) else move.landing,
            "NFS_MIGRATOR_OLD_CONTEXT": old.kubeconfig.context if old else "",
            "NFS_MIGRATOR_NEW_CONTEXT": move.whole.cluster.kubeconfig.context,
        }
    with (
        move.cluster.kubeconfig.environment() as environment,
        # A file, since a terminal or a pipe can hold the hook up, or end it by going away.
        tempfile.NamedTemporaryFile() as output,
        open(output.name, errors="replace") as said,  # noqa: PTH123
        # In a session of its own, so that a first Ctrl-C lets it finish.
        subprocess.Popen(
            command,
            shell=True,
            env=environment | about_the_app,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as hook,
    ):
        deadline = time.monotonic() + seconds
        while (code := hook.poll()) is None:
            show(said.read())
            is_called_off = move.called_off and move.cancel.is_set()
            if is_called_off or time.monotonic() > deadline:
                os.killpg(hook.pid, signal.SIGKILL)
                overdue = HookError(
                    f"{subject} did not end within {format_duration(seconds)}.", fix
                )
                raise move.called_off if move.called_off and is_called_off else overdue
            time.sleep(_LOOK_EVERY)
        show(said.read())
    if code:
        raise HookError(f"{subject} exited with {code}.", fix)
