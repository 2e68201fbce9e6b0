"""The one way tests wait."""

import time


def wait(what, predicate, timeout=60):
    """Returns the predicate's first true value, or fails saying what never happened."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value
