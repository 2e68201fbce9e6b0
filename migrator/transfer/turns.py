"""Shares one bandwidth limit among copies."""

import threading
import time

_TURN = 1.0


class Turns:
    """A running rsync's limit cannot be changed, so each has the whole limit and they take turns.

    A final pass goes before all others, because its app is down.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_urgent: dict[object, bool] = {}

    def join(self, copy: object, *, urgent: bool) -> None:
        with self._lock:
            self._is_urgent[copy] = urgent

    def leave(self, copy: object) -> None:
        with self._lock:
            self._is_urgent.pop(copy, None)

    def may_run(self, copy: object) -> bool:
        with self._lock:
            if copy not in self._is_urgent:
                return True
            queue = self._queue()
            return queue[int(time.monotonic() / _TURN) % len(queue)] is copy

    def _queue(self) -> list[object]:
        return [each for each, urgent in self._is_urgent.items() if urgent] or list(self._is_urgent)
