"""Bounded waits that say what they wait for."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from migrator.model.errors import InterruptError, WaitTimeoutError
from migrator.model.units import format_duration

_REMIND_EVERY = 10.0


@dataclass(frozen=True)
class Waiter:
    timeout: float = 600.0
    cancel: threading.Event = field(default_factory=threading.Event)
    tell: Callable[[str], None] = lambda _message: None

    def until(self, what: str, obstacle: Callable[[], str | None], fix: str) -> None:
        """Polls until `obstacle` returns None; until then it says what stands in the way."""
        start = reminded = asked = time.monotonic()
        while (reason := obstacle()) is not None:
            now = time.monotonic()
            if now - start > self.timeout:
                waited = format_duration(self.timeout)
                raise WaitTimeoutError(f"Waited {waited} for {what}: {reason}.", fix)
            if now - reminded > _REMIND_EVERY:
                reminded = now
                self.tell(f"waiting for {what}: {reason}")
            # Tight at first, since most waits are downtime; gentle on a long wait or a slow API.
            if self.cancel.wait(min(max((now - start) / 40, now - asked, 0.025), 2.0)):
                raise InterruptError(f"Interrupted while waiting for {what}.")
            asked = time.monotonic()

    def uninterruptible(self) -> "Waiter":
        """For work that a first Ctrl-C must let finish, such as bringing an app back up."""
        return replace(self, cancel=threading.Event())

    def at_most(self, seconds: float) -> "Waiter":
        return replace(self, timeout=min(self.timeout, seconds))
