"""A request to stop that reaches all the work under it."""

import threading
from weakref import WeakSet


class Cancel(threading.Event):
    def __init__(self) -> None:
        super().__init__()
        self._children: WeakSet[Cancel] = WeakSet()
        self._guard = threading.Lock()

    def child(self) -> "Cancel":
        """An event that is set with this one, and can also be set alone."""
        child = Cancel()
        with self._guard:
            self._children.add(child)
        if self.is_set():
            child.set()
        return child

    def set(self) -> None:
        super().set()
        with self._guard:
            children = list(self._children)
        for child in children:
            child.set()
