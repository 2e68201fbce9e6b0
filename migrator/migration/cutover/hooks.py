"""Runs the operator's own stop and start commands."""

import os
import signal
import subprocess
import sys
import time
from typing import Literal

from migrator.migration.context import AppRun
from migrator.model.errors import MigrateError
from migrator.model.units import format_duration

_LOOK_EVERY = 0.01


class HookError(MigrateError):
    """A hook failed, or did not end."""


def run_hook(job: AppRun, which: Literal["stop", "start"]) -> None:
    """Its output goes to the terminal alone: it may hold secrets."""
    if job.app.hooks is None:
        return
    job.cluster.before_write()
    job.say(f"Run the {which} hook")
    subject, command = f"The {which} hook of {job.app.name}", getattr(job.app.hooks, which)
    fix = f"To see why, run: {command}"
    about_the_app = {
        "NFS_MIGRATOR_APP": job.app.name,
        "NFS_MIGRATOR_CLAIMS": " ".join(job.app.claims),
        "NFS_MIGRATOR_CONTEXT": job.cluster.kubeconfig.context,
    }
    # In a session of its own, so that a first Ctrl-C lets it finish.
    with (
        job.cluster.kubeconfig.environment() as environment,
        subprocess.Popen(
            command,
            shell=True,
            env=environment | about_the_app,
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,
        ) as hook,
    ):
        deadline = time.monotonic() + job.waiter.timeout
        while (code := hook.poll()) is None:
            is_called_off = job.called_off and job.cancel.is_set()
            if is_called_off or time.monotonic() > deadline:
                os.killpg(hook.pid, signal.SIGKILL)
                waited = format_duration(job.waiter.timeout)
                overdue = HookError(f"{subject} did not end within {waited}.", fix)
                raise job.called_off if job.called_off and is_called_off else overdue
            time.sleep(_LOOK_EVERY)
    if code:
        raise HookError(f"{subject} exited with {code}.", fix)
