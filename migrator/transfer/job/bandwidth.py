"""Shares one bandwidth limit among Jobs."""

import threading

from migrator.model.errors import InterruptError

_LOOK_EVERY = 0.05


class GaveWayError(Exception):
    """A pre-copy ends, to be started again after the final passes that wait."""


class CopyQueue:
    """A Job can be neither slowed nor paused, so one copies at a time, with the whole limit.

    A final pass goes before all others, because its app is down.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_urgent: dict[object, bool] = {}
        """The copies that wait, in the order in which they came."""
        self._holder: object | None = None

    def enter(self, copy: object, *, urgent: bool, cancel: threading.Event) -> None:
        with self._changed:
            self._is_urgent[copy] = urgent
            try:
                while self._holder is not None or self._next() is not copy:
                    if cancel.is_set():
                        raise InterruptError("Interrupted while waiting for a turn to copy.")
                    self._changed.wait(_LOOK_EVERY)
                self._holder = copy
            finally:
                del self._is_urgent[copy]

    def leave(self, copy: object) -> None:
        with self._changed:
            if self._holder is copy:
                self._holder = None
                self._changed.notify_all()

    @property
    def has_urgent_waiting(self) -> bool:
        with self._changed:
            return any(self._is_urgent.values())

    def _next(self) -> object:
        return max(self._is_urgent, key=self._is_urgent.__getitem__)
