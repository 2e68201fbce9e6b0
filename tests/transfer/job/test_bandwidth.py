"""One --bwlimit for all the Jobs of a command."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from migrator.model.errors import InterruptError
from migrator.transfer.mover import Copy
from tests.lab.trees import MIB, tree_state
from tests.transfer.job.test_job_mover import NAMESPACE, PLAIN, made, new, old


def copy_of(lab, name, size):
    copy = Copy(name, old(name), new(name))
    (made(lab, copy.source) / "big").write_bytes(os.urandom(size))
    made(lab, copy.destination)
    return copy


def running_pods(lab, words=("pass", "stay")):
    return {
        pod["metadata"]["uid"]
        for pod in lab.api.list("Pod", NAMESPACE)
        for status in pod["status"].get("containerStatuses", [])
        if "running" in status["state"] and pod["spec"]["containers"][0]["command"][-1] in words
    }


@pytest.mark.exhaustive
def test_with_no_python_one_job_copies_at_a_time(lab, new_mover):
    mover, at_once = new_mover(bwlimit="1M", **PLAIN), []
    copies = [copy_of(lab, name, MIB) for name in "ab"]

    def note(_progress):
        at_once.append(len(running_pods(lab, ["pass"])))

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda c: mover.copy(c, final=False, on_progress=note), copies))

    assert max(at_once) <= 1
    assert [result.bytes for result in results] == [MIB, MIB]


def test_a_final_pass_has_no_limit_and_waits_for_no_limited_copy(lab, new_mover):
    mover, cancel = new_mover(bwlimit="1K"), threading.Event()
    # Under that limit, either would take hours.
    endless, urgent = copy_of(lab, "a", 20 * MIB), copy_of(lab, "b", 20 * MIB)

    with ThreadPoolExecutor() as pool:
        try:
            pre_copy = pool.submit(mover.copy, endless, final=False, cancel=cancel)
            first = lab.wait("the pre-copy", lambda: running_pods(lab))
            last_pass = pool.submit(mover.copy, urgent, final=True, cancel=cancel)
            lab.wait("the final pass", last_pass.done)
            assert last_pass.result().queued_seconds == 0
            assert first <= running_pods(lab)
        finally:
            cancel.set()
        with pytest.raises(InterruptError):
            pre_copy.result()

    copied = tree_state(lab.path(urgent.destination.path))
    assert copied == tree_state(lab.path(urgent.source.path))
