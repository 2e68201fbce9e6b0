"""What the tests of a class, and the sweep after them, work with."""

from dataclasses import dataclass

from migrator.cluster.client import Cluster
from migrator.model.options import Options
from migrator.model.reporting import Reporter
from migrator.model.waiting import Waiter
from migrator.planning.view import View
from migrator.transfer.mover import Mover


@dataclass
class Bench:
    cluster: Cluster
    view: View
    options: Options
    """Test claims and pods go in its `install_namespace`."""
    mover: Mover
    waiter: Waiter
    reporter: Reporter
