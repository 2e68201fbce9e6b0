"""Tells whether work has stood still, as on a sleeping laptop or in an API outage."""

import time

_LONGEST_GAP = 10.0


class StallDetector:
    """The work calls `tick` as it goes. A long gap between two calls is a stall."""

    def __init__(self) -> None:
        self._last = time.time()  # Unlike the monotonic clock, this one counts a suspend.
        self.has_stalled = False

    def tick(self) -> None:
        now = time.time()
        if now - self._last > _LONGEST_GAP:
            self.has_stalled = True
        self._last = now
