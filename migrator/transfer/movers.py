"""Gives the mover the transport that the options ask for."""

from collections.abc import Mapping

from migrator.cluster.client import Cluster
from migrator.model.errors import UsageError
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer.job.runner import Runner
from migrator.transfer.job.transport import PodTransport
from migrator.transfer.mover import Mover
from migrator.transfer.shell_mover import ShellMover
from migrator.transfer.ssh.transport import SshTransport


def open_mover(
    options: Options,
    cluster: Cluster | None,
    waiter: Waiter,
    mount_options: Mapping[str, list[str]],
    namespace_labels: Mapping[str, str] | None = None,
) -> Mover:
    """Connects to nothing yet. The mount options of each server, and the labels, are for Jobs."""
    if options.mover == "job":
        if cluster is None:
            raise UsageError(
                "--mover job reaches the files through a cluster, and there is none here.",
                "Run against the cluster instead of a dump, or use --mover ssh.",
            )
        pods = PodTransport(options, cluster, waiter, mount_options, namespace_labels or {})
        return ShellMover(pods, options, waiter)
    return ShellMover(SshTransport(options, waiter), options, waiter)


def remove_leftover_jobs(
    options: Options, cluster: Cluster, waiter: Waiter, namespace: str
) -> None:
    """A crashed command may have left some, and the one that recovers may need no Job itself."""
    options = options.model_copy(update={"install_namespace": namespace})
    Runner(options, cluster, waiter, {}, {}).tidy()
