"""The engine, with no cluster and no volumes."""

import threading
from dataclasses import dataclass, field

import pytest

from migrator.engine.runner import run_steps
from migrator.engine.scheduler import for_each
from migrator.engine.step import Step
from migrator.model.errors import InterruptError, MigrateError


@dataclass
class Item:
    name: str
    after: list = field(default_factory=list)


class Log:
    def __init__(self):
        self.cancel, self.lines = threading.Event(), []

    def begin_step(self, _scope, step):
        self.lines.append(f"begin {step.key}")

    def end_step(self, _scope, step, error):
        self.lines.append(f"{error.message if error else 'done'} {step.key}")


def fail(_context):
    raise MigrateError("failed")


def test_a_step_that_is_done_is_passed_over_and_a_failure_ends_the_list():
    log = Log()
    steps = [Step("a", "", fail, lambda _: True), Step("b", "", id), Step("c", "", fail)]
    with pytest.raises(MigrateError):
        run_steps(log, [*steps, Step("d", "", id)])
    assert log.lines == ["begin b", "done b", "begin c", "failed c"]


def test_no_step_begins_once_the_work_is_cancelled():
    log = Log()
    with pytest.raises(InterruptError):
        run_steps(log, [Step("a", "", lambda context: context.cancel.set()), Step("b", "", id)])
    assert log.lines == ["begin a", "done a"]


def test_items_that_wait_for_their_turn_starve_no_other():
    items = [Item("a"), Item("b", ["a"]), Item("c", ["b"]), Item("free")]
    free_has_run, ended = threading.Event(), []

    def work(item):
        if item.name == "a":
            assert free_has_run.wait(60)
        ended.append(item.name)
        free_has_run.set()

    assert for_each(items, work, 2, in_order=True) == {}
    assert ended == ["free", "a", "b", "c"]


def test_one_failure_stops_no_other_item():
    done = []
    items = [Item("a"), Item("b", ["a", "left out"])]
    failures = for_each(
        items, lambda i: done.append(i.name) if i.after else fail(i), 1, in_order=True
    )
    assert (list(failures), done) == (["a"], ["b"])
