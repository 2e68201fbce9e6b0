"""Runs the operator's own stop and start commands."""

import os
import signal
import subprocess
import sys
from typing import Literal

from migrator.model.errors import MigrateError
from migrator.model.units import format_duration
from migrator.steps.context import AppRun


class HookError(MigrateError):
    """A hook failed, or did not end."""


def run_hook(job: AppRun, which: Literal["stop", "start"]) -> None:
    """Its output goes to the terminal alone: it may hold secrets."""
    if job.app.hooks is None:
        return
    job.cluster.before_write()
    subject, fix = f"The {which} hook of {job.app.name}", "Run it by hand to see why."
    about_the_app = {
        "NFS_MIGRATOR_APP": job.app.name,
        "NFS_MIGRATOR_CLAIMS": " ".join(job.app.claims),
        "NFS_MIGRATOR_CONTEXT": job.cluster.kubeconfig.context,
    }
    # In a session of its own, so that a first Ctrl-C lets it finish.
    with (
        job.cluster.kubeconfig.environment() as environment,
        subprocess.Popen(
            getattr(job.app.hooks, which),
            shell=True,
            env=environment | about_the_app,
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,
        ) as hook,
    ):
        try:
            code = hook.wait(job.waiter.timeout)
        except subprocess.TimeoutExpired:
            os.killpg(hook.pid, signal.SIGKILL)
            waited = format_duration(job.waiter.timeout)
            raise HookError(f"{subject} did not end within {waited}.", fix) from None
    if code:
        raise HookError(f"{subject} exited with {code}.", fix)
