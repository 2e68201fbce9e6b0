"""Runs the operator's own stop and start commands."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from migrator.model.documents import to_yaml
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
    # In a session of its own, so that a first Ctrl-C lets it finish.
    with (
        _environment(job) as environment,
        subprocess.Popen(
            getattr(job.app.hooks, which),
            shell=True,
            env=environment,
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


@contextmanager
def _environment(job: AppRun) -> Iterator[dict[str, str]]:
    """A plain `kubectl` in a hook must reach this run's cluster, whatever the current context."""
    context = job.cluster.identity.context or ""
    environment = os.environ | {
        "NFS_MIGRATOR_APP": job.app.name,
        "NFS_MIGRATOR_CLAIMS": " ".join(job.app.claims),
        "NFS_MIGRATOR_CONTEXT": context,
    }
    with tempfile.TemporaryDirectory(prefix="nfs-migrator-") as folder:
        if context:
            # Of several kubeconfig files, the first that names a current context wins.
            choice = Path(folder, "context.yaml")
            choice.write_text(
                to_yaml({"apiVersion": "v1", "kind": "Config", "current-context": context}), "utf-8"
            )
            given = job.cluster.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
            files = [Path(name).expanduser().absolute() for name in given.split(os.pathsep) if name]
            environment["KUBECONFIG"] = os.pathsep.join(map(str, [choice, *files]))
        yield environment
