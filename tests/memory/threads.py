"""Threads that never run at the same time, so that each run takes the same course."""

import threading
from concurrent.futures import Future


def submit_inline(_pool, work, /, *args, **options):
    """For ThreadPoolExecutor."""
    future = Future()
    try:
        future.set_result(work(*args, **options))
    except Exception as error:
        future.set_exception(error)
    return future


class PutOff:
    """A thread that runs when it is joined. One that nobody joins never runs."""

    def __init__(self, target, args=(), daemon=None):
        self._work, self.ident, self._is_alive = lambda: target(*args), None, False

    def start(self):
        self.ident, self._is_alive = id(self), True

    def is_alive(self):
        return self._is_alive

    def join(self, _timeout=None):
        if self._is_alive:
            self._is_alive = False
            self._work()


class Timer:
    """It is in `running` from its start until it is cancelled or fired."""

    def __init__(self, clock, running, seconds, function, args=()):
        self.due, self._running, self._work = clock.seconds + seconds, running, (function, args)

    def start(self):
        self._running.append(self)

    def cancel(self):
        if self in self._running:
            self._running.remove(self)

    def fire(self):
        self.cancel()
        function, args = self._work
        function(*args)


class InTurn(threading.Thread):
    """A real thread, for code that blocks. Whoever starts or wakes it waits until it yields."""

    def __init__(self, target, args=(), daemon=None):
        super().__init__(target=target, args=args, daemon=True)
        self._its_turn, self._has_yielded = threading.Semaphore(0), threading.Semaphore(0)
        self._has_ended = False

    def run(self):
        try:
            super().run()
        finally:
            self._has_ended = True
            self._has_yielded.release()

    def start(self):
        super().start()
        self._has_yielded.acquire()

    def wake(self):
        if not self._has_ended:
            self._its_turn.release()
            self._has_yielded.acquire()

    def sleep(self):
        self._has_yielded.release()
        self._its_turn.acquire()
