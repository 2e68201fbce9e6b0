"""Bounded waits that say what they wait for."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from migrator.model.errors import InterruptError, WaitTimeoutError
from migrator.model.units import format_duration

_REMIND_EVERY = 10.0
_LONG_REASON = 100
_LONGEST_PAUSE = 2.0
_GUESS_EVERY = 0.015


@dataclass(frozen=True)
class Waiter:
    timeout: float = 600.0
    cancel: threading.Event = field(default_factory=threading.Event)
    tell: Callable[[str], None] = lambda _message: None

    def until(
        self,
        what: str,
        obstacle: Callable[[], str | None],
        fix: str,
        *,
        futile: Callable[[], bool] = lambda: False,
    ) -> None:
        """Polls until `obstacle` returns None; until then it says what stands in the way.

        `futile` is a cheap guess that asking now would be in vain. It can only put a poll off.
        """
        start = reminded = time.monotonic()
        told: set[str] = set()
        while True:
            latest = time.monotonic() + min(_LONGEST_PAUSE, self.timeout)
            while futile() and time.monotonic() < latest:
                self._pause(what, _GUESS_EVERY)
            asked = time.monotonic()
            if (reason := obstacle()) is None:
                return
            now = time.monotonic()
            if now - start > self.timeout:
                waited = format_duration(self.timeout)
                raise WaitTimeoutError(f"Waited {waited} for {what}: {reason}.", fix)
            if now - reminded > _REMIND_EVERY:
                reminded = now
                gist = re.sub(r"\d+", "", reason)  # An event's count goes up, and says nothing new.
                if gist in told and len(reason) > _LONG_REASON:
                    self.tell(f"still waiting for {what}, after {format_duration(now - start)}")
                else:
                    self.tell(f"waiting for {what}: {reason}")
                told.add(gist)
            # Tight at first, since most waits are downtime; gentle on a long wait or a slow API.
            if not futile():
                self._pause(what, min(max((now - start) / 40, now - asked, 0.025), _LONGEST_PAUSE))

    def _pause(self, what: str, seconds: float) -> None:
        if self.cancel.wait(seconds):
            raise InterruptError(f"Interrupted while waiting for {what}.")

    def uninterruptible(self) -> "Waiter":
        """For work that a first Ctrl-C must let finish, such as bringing an app back up."""
        return replace(self, cancel=threading.Event())

    def at_most(self, seconds: float) -> "Waiter":
        return replace(self, timeout=min(self.timeout, seconds))
