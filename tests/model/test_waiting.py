import threading

import pytest

from migrator.model.errors import InterruptError, WaitTimeoutError
from migrator.model.waiting import Waiter


def test_a_wait_asks_only_once_that_is_not_futile():
    guesses, asked_at = [True, True, True, False], []

    def obstacle():
        asked_at.append(len(guesses))

    Waiter(60).until("it", obstacle, "", futile=lambda: guesses.pop(0))
    assert asked_at == [0]


def test_a_guess_that_is_wrong_for_ever_neither_hides_the_end_nor_lifts_the_limit():
    reasons = ["not yet"]
    Waiter(60).until(
        "it", lambda: reasons.pop() if reasons else None, "", futile=lambda: not reasons
    )

    with pytest.raises(WaitTimeoutError, match="stuck"):
        Waiter(0.05).until("it", lambda: "stuck", "", futile=lambda: True)


def test_a_wait_that_is_put_off_can_be_interrupted():
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(InterruptError):
        Waiter(60, cancel).until("it", lambda: None, "", futile=lambda: True)
