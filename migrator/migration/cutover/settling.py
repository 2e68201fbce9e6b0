"""Waits until a controller or an operator has seen its pause, and has ended what it was doing."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from migrator.migration.context import AppMove
from migrator.model.errors import WaitTimeoutError
from migrator.model.objects import Kind, Obj, Ref, annotations_of, condition_of, dig, has_condition
from migrator.model.patches import is_applied
from migrator.planning.checks.pauses import SYNC_GOES_ON
from migrator.state.records import Hold
from migrator.workloads import argo
from migrator.workloads.managers import APPLICATION, FLEET_BUNDLE, FLUX
from migrator.workloads.operators import PAUSE_SHOWN_BY

# A controller that is down never answers, and undoes nothing either.
_PATIENCE = 60.0


def pause_and_settle(move: AppMove, ref: Ref, pause: Callable[[], object]) -> None:
    was_automated = ref.kind == APPLICATION and argo.syncs_by_itself(move.cluster.get(ref))
    pause()
    # Argo CD may just have decided on a sync, and an ApplicationSet on undoing the pause.
    if was_automated and argo.syncs_by_itself(compared_afresh(move, ref)):
        pause()
    if ref.kind == APPLICATION and SYNC_GOES_ON.name not in move.plan.options.accept:
        _wait_for_the_sync(move, ref)
    elif ref.kind in (*FLUX, FLEET_BUNDLE):
        with suppress(WaitTimeoutError):
            _wait_on(move, ref, f"the pause of {ref} to hold", _why_unseen, at_most=_PATIENCE)


def wait_for_earlier_pauses_to_clear(move: AppMove, pauses: Iterable[Hold]) -> None:
    """An operator's condition outlasts a pause until its next round of work ends, and would then
    pass for the answer to the new pause."""
    _wait_for_operators(
        move, pauses, "to get over its last pause", lambda asked, shown: asked or not shown
    )


def wait_for_pauses_to_hold(move: AppMove, pauses: Iterable[Hold]) -> None:
    _wait_for_operators(move, pauses, "to be paused", lambda _asked, shown: shown)


def compared_afresh(move: AppMove, ref: Ref) -> Obj | None:
    """The Application, once Argo CD has compared it with Git. None if that does not answer."""
    live = move.cluster.get(ref)
    if not dig(live, "status", "reconciledAt"):
        return None

    def ask(value: str | None) -> None:
        move.cluster.patch(ref, {"metadata": {"annotations": {argo.REFRESH: value}}})

    def obstacle(application: Obj) -> str | None:
        return "it has not answered" if argo.REFRESH in annotations_of(application) else None

    ask("normal")
    try:
        return _wait_on(move, ref, f"Argo CD to look at {ref}", obstacle, at_most=_PATIENCE)
    except WaitTimeoutError as error:
        move.warn(error.message)
        ask(None)
        return None


def _wait_for_the_sync(move: AppMove, ref: Ref) -> None:
    def obstacle(live: Obj) -> str | None:
        # A sync of a class that was committed early keeps failing until the class is re-created.
        is_harmless = argo.is_retrying(live) and not move.app.claims
        return "it still runs" if argo.is_syncing(live) and not is_harmless else None

    _wait_on(
        move,
        ref,
        f"the sync of {ref} to end",
        obstacle,
        f"Wait for it or run `argocd app terminate-op {ref.name}`, then repeat this command.",
    )


def _why_unseen(paused: Obj) -> str | None:
    """Flux sees a pause after the reconciliation that is under way; Fleet then tells its agent."""
    seen = dig(paused, "status", "observedGeneration", default=0)
    if not 0 < seen < dig(paused, "metadata", "generation", default=0):
        return None
    # One that has failed reports no generation, and its health checks come after its changes.
    has_failed = condition_of(paused, "Ready").get("status") == "False"
    doing = str(condition_of(paused, "Reconciling").get("message", "its controller is behind"))
    is_idle = Kind.of(paused) in FLUX and (has_failed or doing.startswith("Running health checks"))
    return None if is_idle else doing


def _wait_for_operators(
    move: AppMove, pauses: Iterable[Hold], what: str, is_over: Callable[[bool, bool], bool]
) -> None:
    """For those that show a pause by a condition."""

    def obstacle(hold: Hold, live: Obj) -> str | None:
        condition = PAUSE_SHOWN_BY[hold.ref.kind]
        asked = is_applied(
            hold.patch["metadata"]["annotations"], live["metadata"].get("annotations")
        )
        shown = has_condition(live, condition)
        if is_over(asked, shown):
            return None
        return f"it {'still has' if shown else 'lacks'} the condition {condition}"

    for hold in pauses:
        if hold.ref.kind in PAUSE_SHOWN_BY:
            _wait_on(
                move,
                hold.ref,
                f"{hold.ref} {what}",
                partial(obstacle, hold),
                "Its operator first ends what it is doing, which takes minutes if pods are not "
                "Ready. See that it runs, and repeat the command with a longer --timeout.",
            )


def _wait_on(
    move: AppMove,
    ref: Ref,
    what: str,
    obstacle_in: Callable[[Obj], str | None],
    fix: str = "",
    *,
    at_most: float | None = None,
) -> Obj | None:
    """Returns the object as it was last read. One that is gone ends the wait."""
    live = None

    def obstacle() -> str | None:
        nonlocal live
        live = move.cluster.get(ref)
        return obstacle_in(live) if live else None

    waiter = move.waiter if at_most is None else move.waiter.at_most(at_most)
    waiter.until(what, obstacle, fix)
    return live
