"""Ctrl-C, SIGTERM and a lost terminal: the first winds down, the second exits at once."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from migrator.model.errors import InterruptError

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PATIENCE_WITH_STDERR = 0.2
_FIRST = b"\nStarting nothing new, and bringing stopped apps back up. Once more exits at once.\n"
_SECOND = b"\nExiting. Apps may be down: run the same command again (apply takes --resume).\n"


def _say(words: bytes) -> None:
    with suppress(OSError):  # The same Ctrl-C has ended any `| tee`.
        os.write(2, words)


@contextmanager
def two_stage_interrupts(
    wind_down: Callable[[], None], first: bytes = _FIRST, second: bytes = _SECOND
) -> Iterator[None]:
    """`first` and `second` are what each signal prints."""
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        # A handler can cut into a print or a lock, so it takes neither.
        if received and number == signal.SIGHUP:  # A lost terminal sends several.
            return
        received.append(number)
        # On a thread, since stderr may be a full pipe.
        saying = threading.Thread(
            target=_say, args=[second if received[1:] else first], daemon=True
        )
        saying.start()
        if received[1:]:
            saying.join(_PATIENCE_WITH_STDERR)
            os._exit(InterruptError.exit_code)
        threading.Thread(target=wind_down).start()

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = _SIGNALS if under_nohup else (*_SIGNALS, signal.SIGHUP)
    earlier = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
