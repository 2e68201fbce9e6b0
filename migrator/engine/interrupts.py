"""Ctrl-C and SIGTERM: the first winds down, the second exits at once."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from migrator.model.errors import InterruptError

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_FIRST = b"\nStarting nothing new, and bringing stopped apps back up. Once more exits at once.\n"
_SECOND = b"\nExiting. Apps may be down: run the same command again (apply takes --resume).\n"


@contextmanager
def two_stage_interrupts(wind_down: Callable[[], None]) -> Iterator[None]:
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        # A handler can cut into a print or a lock, so it takes neither.
        received.append(number)
        os.write(2, _SECOND if received[1:] else _FIRST)
        if received[1:]:
            os._exit(InterruptError.exit_code)
        threading.Thread(target=wind_down).start()

    earlier = {number: signal.signal(number, handle) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
