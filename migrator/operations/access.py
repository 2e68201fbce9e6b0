"""How to reach the cluster: the options that every command takes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from migrator.model.errors import MigrateError, UsageError

if TYPE_CHECKING:
    from migrator.cluster.client import Cluster

_LONGEST_API_OUTAGE = 300.0


@dataclass(frozen=True)
class Access:
    kubeconfig: str | None = None
    context: str | None = None
    timeout: float = 600.0

    def connect(self) -> "Cluster":
        """No cluster and a dead login are bad input: nothing has been tried yet."""
        # Loaded late: the client takes longer to import than planning from a dump takes.
        from migrator.cluster.client import Cluster

        try:
            cluster = Cluster(self.kubeconfig, self.context, min(self.timeout, _LONGEST_API_OUTAGE))
            _ = cluster.identity
        except MigrateError as error:
            raise UsageError(error.message, error.fix) from None
        return cluster
