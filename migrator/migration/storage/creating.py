"""Creates an object in a namespace whose quota may be full for a moment."""

from collections.abc import Callable

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.model.objects import Obj, Ref
from migrator.model.waiting import Waiter


def create_within_the_quota(
    cluster: Cluster, waiter: Waiter, manifest: Obj, make_room: Callable[[], None] = lambda: None
) -> Obj:
    ref = Ref.of(manifest)
    created: Obj = {}

    def obstacle() -> str | None:
        nonlocal created
        try:
            created = cluster.create(manifest)
        except ApiError as error:
            if not error.over_quota:
                raise
            make_room()
            return error.detail
        return None

    waiter.until(f"room for {ref}", obstacle, f"Raise the quota of namespace {ref.namespace}.")
    return created
