"""Shares one bandwidth limit among copies."""

import threading
import time

from migrator.model.errors import InterruptError

_TURN = 1.0
_LOOK_EVERY = 0.05


class Turns:
    """A running rsync's limit cannot be changed, so each has the whole limit and they take turns.

    A final pass goes before all others, because its app is down.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_urgent: dict[object, bool] = {}
        self._holder: object | None = None

    def join(self, copy: object, *, urgent: bool) -> None:
        """For a copy that can be paused whenever it may not run."""
        with self._lock:
            self._is_urgent[copy] = urgent

    def take(self, copy: object, *, urgent: bool, cancel: threading.Event) -> None:
        """For a Job, which cannot be paused: it runs alone until it leaves, or must give way."""
        self.join(copy, urgent=urgent)
        while True:
            with self._lock:
                if self._holder is None and self._queue()[0] is copy:
                    self._holder = copy
                    return
            if cancel.wait(_LOOK_EVERY):
                self.leave(copy)
                raise InterruptError("Interrupted while waiting for a turn to copy.")

    def leave(self, copy: object) -> None:
        with self._lock:
            self._is_urgent.pop(copy, None)
            if self._holder is copy:
                self._holder = None

    def may_run(self, copy: object) -> bool:
        with self._lock:
            if copy not in self._is_urgent:
                return True
            queue = self._queue()
            if self._holder is copy:
                return copy in queue
            return queue[int(time.monotonic() / _TURN) % len(queue)] is copy

    def _queue(self) -> list[object]:
        return [each for each, urgent in self._is_urgent.items() if urgent] or list(self._is_urgent)
