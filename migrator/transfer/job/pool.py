"""The standing pods of one command."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from migrator.transfer.job.standing import StandingPod

_MOST_IDLE = 8
_JUST_USED = 10.0


class Pool:
    def __init__(self) -> None:
        self._pods: dict[Hashable, StandingPod] = {}
        self._watching: set[StandingPod] = set()
        self._turn = threading.Lock()

    def add(self, name: Hashable, make: Callable[[], StandingPod]) -> StandingPod:
        with self._turn:
            if name not in self._pods:
                self._pods[name] = make()
            return self._pods[name]

    def get(self, name: Hashable) -> StandingPod | None:
        return self._pods.get(name)

    def all(self) -> list[StandingPod]:
        return list(self._pods.values())

    def keep(self, pod: StandingPod) -> None:
        """A cutover is near, so it goes only if another pod finds no room."""
        self._watching.add(pod)

    @contextmanager
    def using(self, pod: StandingPod) -> Iterator[None]:
        with self._turn:
            pod.users += 1
        try:
            yield
        finally:
            with self._turn:
                pod.users -= 1
                pod.last_used = time.monotonic()

    def start(self, pod: StandingPod, cancel: threading.Event | None) -> None:
        if not pod.is_up:
            idle = [other for other in self._idle() if other not in self._watching]
            for other in idle[:-_MOST_IDLE]:
                if time.monotonic() - other.last_used > _JUST_USED:
                    other.end(at_once=False)
            pod.start(cancel, self.make_room)

    def make_room(self) -> None:
        """For a pod that a quota or the scheduler holds back."""
        for pod in sorted(self._idle(), key=self._watching.__contains__)[:1]:
            pod.end(at_once=False)

    def end(self, name: Hashable, *, at_once: bool) -> None:
        if pod := self._pods.pop(name, None):
            self._watching.discard(pod)
            pod.end(at_once=at_once)

    def close(self) -> None:
        for name, pod in list(self._pods.items()):
            self.end(name, at_once=not any(mount.writable for mount in pod.mounts.mounts))

    def _idle(self) -> list[StandingPod]:
        """The longest idle first."""
        idle = (pod for pod in self.all() if pod.is_up and not pod.users)
        return sorted(idle, key=lambda pod: pod.last_used)
