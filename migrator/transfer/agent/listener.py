"""What the two kinds of watcher share: a queue of the kernel's, which a thread keeps empty."""

import os
import select
import threading
import time
from typing import Dict, Generic, Optional, TypeVar

Subject = TypeVar("Subject")

PAUSE = 0.005
"""The kernel merges the events of one file while they wait."""
OVERFLOW = "more changes came at once than the kernel's queue holds"

_READ_SIZE, _LONGEST_EVENT = 1 << 18, 1 << 12


class Listener(Generic[Subject]):
    def __init__(self) -> None:
        self._lapse: Optional[str] = None
        self._queue = -1
        self._changed: Dict[Subject, bool] = {}
        self._turn = threading.Lock()

    def lapse(self) -> Optional[str]:
        """Why it vouches for nothing any more. News of an overflow may still be in the queue."""
        with self._turn:
            self._drain()
        return self._lapse

    def take(self) -> Optional[Dict[Subject, bool]]:
        """What changed since the last call, each with whether it was more than closed; or None.

        An event is queued before its system call returns, so an empty queue holds back no change
        that anyone was told is done.
        """
        with self._turn:
            self._drain()
            changed, self._changed = self._changed, {}
        return None if self._lapse else changed

    def give_up(self, cause: str) -> None:
        self._lapse = self._lapse or cause

    def _note(self, events: bytes) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        os.close(self._queue)

    def _start(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        waiting = select.poll()
        waiting.register(self._queue, select.POLLIN)
        while not self._lapse:
            waiting.poll(1000)
            with self._turn:
                self._drain()
            time.sleep(PAUSE)
        with self._turn:
            self._close()

    def _drain(self) -> None:
        try:
            while not self._lapse:
                events = os.read(self._queue, _READ_SIZE)
                self._note(events)
                # Only a read that the queue could not fill has emptied it.
                if len(events) < _READ_SIZE - _LONGEST_EVENT:
                    return
        except BlockingIOError:
            pass
        except Exception as error:  # Whatever it was, events may have been lost.
            self.give_up(f"reading its events failed: {error}")
