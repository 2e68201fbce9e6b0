"""What every binding answers."""

from abc import ABC, abstractmethod

from migrator.cluster.client import Cluster
from migrator.model.objects import Ref
from migrator.state.records import Side


class Binding(ABC):
    """An object in a cluster that leads an app's pods to a volume's old or new location."""

    def __init__(self, cluster: Cluster, ref: Ref) -> None:
        self.cluster = cluster
        self.ref = ref

    @property
    def namespace(self) -> str:
        return self.ref.namespace

    @abstractmethod
    def is_on(self, side: Side) -> bool:
        """Whether a pod that started now would get the files of that side."""

    @abstractmethod
    def point_at(self, side: Side) -> None:
        """With the app stopped. Safe to repeat after a crash at any point in it."""
