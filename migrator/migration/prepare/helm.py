"""Installs a destination's chart with the operator's own `helm`."""

import json
import shutil
import subprocess

from migrator.cluster.client import Cluster
from migrator.model.errors import BlockedError, MigrateError, WaitTimeoutError
from migrator.model.kinds import SECRET
from migrator.model.objects import Obj, Ref, uid_of
from migrator.model.units import format_duration
from migrator.model.waiting import Waiter
from migrator.provisioners.destination import HelmRelease

_PENDING = "status in (pending-install,pending-upgrade,pending-rollback)"


def require_helm() -> None:
    if not shutil.which("helm"):
        raise BlockedError(
            "--install helm needs the program `helm`, which is not on the PATH.",
            "Install Helm 3 or 4, or plan again with --install manifests.",
        )


def install_release(
    release: HelmRelease, local_chart: str | None, cluster: Cluster, waiter: Waiter
) -> None:
    """Returns once Helm has made the objects; it does not wait for their pods."""
    require_helm()
    _forget_unfinished_revisions(release, cluster)
    command = ["helm", "upgrade", "--install", "--create-namespace", "--values=-"]
    command.append(f"--namespace={release.namespace}")
    if not local_chart:
        command += [f"--repo={release.repository}", f"--version={release.version}"]
    command += ["--", release.name, local_chart or release.chart]
    fix = (
        "Fix what Helm names. With no way out to the chart's repository, give a local copy "
        f"of {release.chart} {release.version} with --chart."
    )
    _run("install", release, command, cluster, waiter, fix)


def uninstall_release(release: HelmRelease, cluster: Cluster, waiter: Waiter) -> None:
    require_helm()
    command = ["helm", "uninstall", f"--namespace={release.namespace}", "--", release.name]
    _run("uninstall", release, command, cluster, waiter, "Fix that, then repeat this command.")


def revisions_of(release: HelmRelease, cluster: Cluster) -> list[Obj]:
    return list(cluster.items(SECRET, release.namespace, labels=f"owner=helm,name={release.name}"))


def _run(
    verb: str, release: HelmRelease, command: list[str], cluster: Cluster, waiter: Waiter, fix: str
) -> None:
    subject = f"{verb} Helm release {release.namespace}/{release.name}"
    cluster.before_write()
    try:
        with cluster.kubeconfig.environment() as environment:
            result = subprocess.run(
                command,
                input=json.dumps(release.values),
                env=environment,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=waiter.timeout,
                # A first Ctrl-C lets the step finish, so it must not reach Helm.
                start_new_session=True,
            )
    except subprocess.TimeoutExpired:
        raise WaitTimeoutError(
            f"Waited {format_duration(waiter.timeout)} for helm to {subject}.", fix
        ) from None
    if result.returncode:
        said = " ".join(result.stderr.rpartition("Error: ")[2].split())
        raise MigrateError(f"helm could not {subject}: {said}", fix)


def _forget_unfinished_revisions(release: HelmRelease, cluster: Cluster) -> None:
    """A killed helm leaves a pending revision, and Helm then refuses every later operation.

    The release is this plan's own, and the plan's lock is held, so nobody else is at work on it.
    The objects that the revision made carry the release's name, so the next one takes them over.
    """
    labels = f"owner=helm,name={release.name},{_PENDING}"
    for record in cluster.items(SECRET, release.namespace, labels=labels):
        cluster.delete(Ref.of(record), uid_of(record))
