"""Gives the mover the transport that the options ask for."""

from collections.abc import Collection, Mapping

from migrator.cluster.client import Cluster
from migrator.model.errors import UsageError
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer.job.login import Login
from migrator.transfer.job.transport import PodTransport
from migrator.transfer.mover import Mover
from migrator.transfer.shell_mover import ShellMover
from migrator.transfer.ssh.servers import Servers
from migrator.transfer.ssh.transport import SshTransport


def open_mover(
    options: Options,
    cluster: Cluster | None,
    waiter: Waiter,
    mount_options: Mapping[str, list[str]],
    namespace_labels: Mapping[str, str] | None = None,
    logins_to_try: Collection[str] = (),
) -> Mover:
    """Connects to nothing yet. The mount options of each server, and the labels, are for Jobs.

    `logins_to_try` are servers on which a login would help Jobs, though nobody has asked for one.
    """
    servers = Servers(options, waiter, is_unasked=bool(logins_to_try))
    if options.mover == "job":
        if cluster is None:
            raise UsageError(
                "--mover job reaches the files through a cluster, and there is none here.",
                "Run against the cluster instead of a dump, or use --mover ssh.",
            )
        login = Login(servers, logins_to_try)
        pods = PodTransport(options, cluster, waiter, mount_options, namespace_labels or {}, login)
        return ShellMover(pods, options, waiter)
    return ShellMover(SshTransport(servers), options, waiter)
