"""Waits for the operators that say when a pause holds."""

from collections.abc import Callable, Iterable
from functools import partial

from migrator.migration.context import AppRun
from migrator.model.objects import has_condition
from migrator.model.patches import is_applied
from migrator.state.records import Hold
from migrator.workloads.operators import PAUSE_SHOWN_BY


def wait_for_earlier_pauses_to_clear(job: AppRun, pauses: Iterable[Hold]) -> None:
    """The condition outlasts a pause until the next round of work ends, and would then pass for
    the answer to the new one."""
    _wait(job, pauses, "to get over its last pause", lambda asked, shown: asked or not shown)


def wait_for_pauses_to_hold(job: AppRun, pauses: Iterable[Hold]) -> None:
    _wait(job, pauses, "to be paused", lambda _asked, shown: shown)


def _wait(
    job: AppRun, pauses: Iterable[Hold], what: str, is_over: Callable[[bool, bool], bool]
) -> None:
    def obstacle(hold: Hold) -> str | None:
        live, condition = job.cluster.get(hold.ref), PAUSE_SHOWN_BY[hold.ref.kind]
        if live is None:
            return None
        asked = is_applied(
            hold.patch["metadata"]["annotations"], live["metadata"].get("annotations")
        )
        shown = has_condition(live, condition)
        if is_over(asked, shown):
            return None
        return f"it {'still has' if shown else 'lacks'} the condition {condition}"

    for hold in pauses:
        if hold.ref.kind in PAUSE_SHOWN_BY:
            job.waiter.until(
                f"{hold.ref} {what}",
                partial(obstacle, hold),
                "Its operator first ends what it is doing, which takes minutes if pods are not "
                "Ready. See that it runs, and repeat the command with a longer --timeout.",
            )
