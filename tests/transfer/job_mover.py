"""The real Job mover, called from the lab's network."""

import threading
from functools import partial

from migrator.cluster.client import Cluster
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.transfer.movers import open_mover
from tests.lab.namespaces import within


class MoverInLab:
    def __init__(self, lab, mount_options=None, timeout=90, logins=(), **options):
        self._inside = partial(within, lab.pid, "net")
        cluster = self._inside(lambda: Cluster(str(lab.kubeconfig)))
        self._mover = open_mover(
            Options(**options, mover="job"),
            cluster,
            Waiter(timeout),
            mount_options or {},
            {},
            logins,
        )
        self.cluster = cluster

    def __getattr__(self, name):
        method = getattr(self._mover, name)
        return lambda *args, **kwargs: self._inside(lambda: method(*args, **kwargs))

    def leaving_out(self, paths):
        self._mover = self._mover.leaving_out(paths)
        return self

    def copy(self, copy, *, final, on_progress=lambda _progress: None, cancel=None):
        cancel = cancel or threading.Event()
        return self.sync(copy, final=final, on_progress=on_progress, cancel=cancel)
