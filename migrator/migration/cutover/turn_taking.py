"""When one pod of a StatefulSet may be stopped, and when it counts as back."""

from datetime import datetime, timedelta

from migrator.cluster.errors import ApiError
from migrator.migration.context import AppMove
from migrator.model import kinds
from migrator.model.errors import MigrateError, WaitTimeoutError
from migrator.model.objects import Obj, Ref, condition_of, dig, labels_of, name_of
from migrator.planning import rolling
from migrator.planning.checks.guards import POD_GUARDED
from migrator.state import phases
from migrator.workloads import budgets
from migrator.workloads.pods import is_ready, trouble_of
from migrator.workloads.stateful_sets import outdated_pod, pod_names


def set_of(move: AppMove) -> Ref:
    return rolling.set_of(move.app)


def pod_of(move: AppMove) -> Ref:
    return kinds.POD.ref(move.app.pod, set_of(move).namespace)


def wait_for_its_turn(move: AppMove) -> None:
    """A pod that is down on its new PVs need not wait: stopping it costs no availability."""
    _refuse_while_another_moves(move)

    def obstacle() -> str | None:
        stateful_set, pod = move.cluster.require(set_of(move)), move.cluster.get(pod_of(move))
        is_up = pod is not None and is_ready(pod)
        if not is_up and (move.record.side == "new" or move.app.pod not in pod_names(stateful_set)):
            return None
        if (
            dig(stateful_set, "status", "observedGeneration")
            != stateful_set["metadata"]["generation"]
        ):
            return f"its controller has not caught up with {set_of(move)}"
        return _trouble_of_the_others(move, stateful_set) or (
            (_spent_budget(move, pod) or _refused_eviction(move)) if pod and is_up else None
        )

    try:
        move.waiter.until(f"the turn of {pod_of(move)}", obstacle, "")
    except WaitTimeoutError as error:
        raise MigrateError(
            f"{error.message} No pod was stopped for it.",
            f"See `kubectl get pods,pdb -n {set_of(move).namespace}`.",
        ) from None


def _refuse_while_another_moves(move: AppMove) -> None:
    for other in move.plan.apps:
        is_sibling = other.whole == move.app.whole and other.name != move.app.name
        if is_sibling and phases.is_in_flight(move.run.store.app(other.name)):
            raise MigrateError(
                f"{other.name} is in mid-move or has failed, so {move.app.pod} was left running.",
                "`migrate status` says how to go on.",
            )


def require_its_turn(move: AppMove, stateful_set: Obj) -> None:
    """The last look, just before the pod is deleted."""
    if trouble := _trouble_of_the_others(move, stateful_set):
        raise MigrateError(
            f"{pod_of(move)} was left running: {trouble}.",
            f"See `kubectl get pods -n {set_of(move).namespace}`.",
        )


def _trouble_of_the_others(move: AppMove, stateful_set: Obj) -> str | None:
    names = pod_names(stateful_set)
    found = move.cluster.current(kinds.POD, set_of(move).namespace)
    pods = {name_of(pod): pod for pod in found if name_of(pod) in names}
    for name in names:
        if name != move.app.pod and (
            trouble := _why_unavailable(move, stateful_set, name, pods.get(name))
        ):
            return trouble
    behind = outdated_pod(stateful_set, pods.values())
    return f"the set is in mid-update: {name_of(behind)} runs an older revision" if behind else None


def _why_unavailable(move: AppMove, stateful_set: Obj, name: str, pod: Obj | None) -> str | None:
    if pod is None or not is_ready(pod):
        return f"the pod {name} {trouble_of(pod) if pod else 'is missing'}"
    least = dig(stateful_set, "spec", "minReadySeconds", default=0)
    since = condition_of(pod, "Ready").get("lastTransitionTime")
    # That time is cut to whole seconds.
    if (
        least
        and since
        and datetime.fromisoformat(since) + timedelta(seconds=least + 1) > move.cluster.now()
    ):
        return f"the pod {name} has not been Ready for its minReadySeconds of {least}"
    return None


def _spent_budget(move: AppMove, pod: Obj) -> str | None:
    for budget in move.cluster.items(kinds.BUDGET, set_of(move).namespace):
        is_current = dig(budget, "status", "observedGeneration") == budget["metadata"]["generation"]
        allows = is_current and dig(budget, "status", "disruptionsAllowed")
        if budgets.covers(budget, labels_of(pod)) and not allows:
            return f"{Ref.of(budget)} allows no disruption"
    return None


def _refused_eviction(move: AppMove) -> str | None:
    """Guards other than Kubernetes' own budgets answer only when they are asked."""
    if POD_GUARDED.name in move.plan.options.accept:
        return None
    try:
        move.cluster.try_evicting(pod_of(move))
    except ApiError as error:
        if "denied" in error.detail:
            return f"a dry run of its eviction is refused ({error.detail})"
    return None


def wait_until_available(move: AppMove) -> None:
    stateful_set = move.cluster.require(set_of(move))
    if move.app.pod in pod_names(stateful_set) and any(move.cutover.ready.values()):
        move.waiter.until(
            f"{pod_of(move)} to stay Ready",
            lambda: _why_unavailable(
                move, stateful_set, move.app.pod, move.cluster.get(pod_of(move))
            ),
            f"See `kubectl describe {pod_of(move).kubectl}`.",
        )
