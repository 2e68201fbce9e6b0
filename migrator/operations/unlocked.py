"""What `rescue` and `verify` share: they take no lock, but ask first and keep out of a run."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.engine.lock import holder_of_lock
from migrator.model.errors import ConflictError
from migrator.model.plan import ClusterIdentity

Ask = Callable[[ClusterIdentity, Sequence[str], Sequence[str]], None]
"""Takes the cluster, the servers and a summary, and raises unless the operator agrees."""


def refuse_during_a_run(cluster: Cluster) -> None:
    # A login that may not read the lock can still fix or test its own claims.
    with suppress(ApiError):
        if holder := holder_of_lock(cluster):
            raise ConflictError(
                f"A run is under way: {holder.identity} holds the lock.",
                "Let it finish; `migrate status` shows where it stands.",
            )
