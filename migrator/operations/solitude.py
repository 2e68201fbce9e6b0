"""For commands that take no lock, but must not act in the middle of a run."""

from contextlib import suppress

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.engine.lock import holder_of_lock
from migrator.model.errors import ConflictError


def refuse_during_a_run(cluster: Cluster) -> None:
    # A login that may not read the lock can still mend or test its own claims.
    with suppress(ApiError):
        if holder := holder_of_lock(cluster):
            raise ConflictError(
                f"A run is under way: {holder.identity} holds the lock.",
                "Let it finish; `migrate status` shows where it stands.",
            )
