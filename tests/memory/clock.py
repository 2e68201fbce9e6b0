"""Time that passes only when something waits."""

import time
from datetime import UTC, datetime


class Clock:
    def __init__(self):
        # Ahead of the kernel's, so that a pod's write is newer than each file that a test has made.
        self.seconds = float(int(time.time()) + 3600)

    def time(self):
        return self.seconds

    def now(self, zone=UTC):
        return datetime.fromtimestamp(self.seconds, zone)

    def stamp(self):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.seconds))

    def next_ns(self):
        """Later with each call, as a file's time."""
        self.seconds += 0.001
        return int(self.seconds * 1000) * 1_000_000
