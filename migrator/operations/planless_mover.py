"""The mover of a command that has no plan to say where its Jobs may run."""

from collections.abc import Container, Mapping

from migrator.cluster.client import Cluster
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.planning.placement import inherit_placement
from migrator.planning.view import View
from migrator.provisioners.catalog import DESTINATIONS
from migrator.transfer.mover import Mover
from migrator.transfer.movers import open_mover


def open_planless_mover(
    view: View,
    options: Options,
    cluster: Cluster | None,
    waiter: Waiter,
    mount_options: Mapping[str, list[str]],
    placed_like: Container[str | None] = (),
) -> Mover:
    """Its Jobs are placed like one of the provisioners named, or else like a legacy one."""
    options, _findings = inherit_placement(view, options, placed_like)
    labels = DESTINATIONS[options.to].namespace_labels()
    return open_mover(options, cluster, waiter, mount_options, labels)
