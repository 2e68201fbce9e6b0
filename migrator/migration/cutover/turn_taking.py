"""When one pod of a StatefulSet may be stopped, and when it counts as back."""

from datetime import datetime, timedelta

from migrator.cluster.errors import ApiError
from migrator.migration.context import AppRun
from migrator.model import kinds
from migrator.model.errors import MigrateError, WaitTimeoutError
from migrator.model.objects import Obj, Ref, condition_of, dig, labels_of, name_of
from migrator.planning import rolling
from migrator.planning.checks.guards import POD_GUARDED
from migrator.state import phases
from migrator.workloads import budgets
from migrator.workloads.pods import is_ready, trouble_of
from migrator.workloads.stateful_sets import outdated_pod, pod_names


def set_of(job: AppRun) -> Ref:
    return rolling.set_of(job.app)


def pod_of(job: AppRun) -> Ref:
    return kinds.POD.ref(job.app.pod, set_of(job).namespace)


def wait_for_its_turn(job: AppRun) -> None:
    """A pod that is down already costs nothing to stop, and a rollback is what it waits for."""
    _refuse_while_another_moves(job)

    def obstacle() -> str | None:
        stateful_set, pod = job.cluster.require(set_of(job)), job.cluster.get(pod_of(job))
        is_up = pod is not None and is_ready(pod)
        if not is_up and (job.record.side == "new" or job.app.pod not in pod_names(stateful_set)):
            return None
        if (
            dig(stateful_set, "status", "observedGeneration")
            != stateful_set["metadata"]["generation"]
        ):
            return f"its controller has not caught up with {set_of(job)}"
        return _trouble_of_the_others(job, stateful_set) or (
            (_spent_budget(job, pod) or _refused_eviction(job)) if pod and is_up else None
        )

    try:
        job.waiter.until(f"the turn of {pod_of(job)}", obstacle, "")
    except WaitTimeoutError as error:
        raise MigrateError(
            f"{error.message} No pod was stopped for it.",
            f"See `kubectl get pods,pdb -n {set_of(job).namespace}`.",
        ) from None


def _refuse_while_another_moves(job: AppRun) -> None:
    for other in job.plan.apps:
        is_sibling = other.whole == job.app.whole and other.name != job.app.name
        if is_sibling and phases.is_in_flight(job.run.store.app(other.name)):
            raise MigrateError(
                f"{other.name} is in mid-move or has failed, so {job.app.pod} was left running.",
                "`migrate status` says how to go on.",
            )


def require_its_turn(job: AppRun, stateful_set: Obj) -> None:
    """The last look, just before the pod is deleted."""
    if trouble := _trouble_of_the_others(job, stateful_set):
        raise MigrateError(
            f"{pod_of(job)} was left running: {trouble}.",
            f"See `kubectl get pods -n {set_of(job).namespace}`.",
        )


def _trouble_of_the_others(job: AppRun, stateful_set: Obj) -> str | None:
    names = pod_names(stateful_set)
    found = job.cluster.current(kinds.POD, set_of(job).namespace)
    pods = {name_of(pod): pod for pod in found if name_of(pod) in names}
    for name in names:
        if name != job.app.pod and (
            trouble := _why_unavailable(job, stateful_set, name, pods.get(name))
        ):
            return trouble
    behind = outdated_pod(stateful_set, pods.values())
    return f"the set is in mid-update: {name_of(behind)} runs an older revision" if behind else None


def _why_unavailable(job: AppRun, stateful_set: Obj, name: str, pod: Obj | None) -> str | None:
    if pod is None or not is_ready(pod):
        return f"the pod {name} {trouble_of(pod) if pod else 'is missing'}"
    least = dig(stateful_set, "spec", "minReadySeconds", default=0)
    since = condition_of(pod, "Ready").get("lastTransitionTime")
    # That time is cut to whole seconds.
    if (
        least
        and since
        and datetime.fromisoformat(since) + timedelta(seconds=least + 1) > job.cluster.now()
    ):
        return f"the pod {name} has not been Ready for its minReadySeconds of {least}"
    return None


def _spent_budget(job: AppRun, pod: Obj) -> str | None:
    for budget in job.cluster.items(kinds.BUDGET, set_of(job).namespace):
        is_current = dig(budget, "status", "observedGeneration") == budget["metadata"]["generation"]
        allows = is_current and dig(budget, "status", "disruptionsAllowed")
        if budgets.covers(budget, labels_of(pod)) and not allows:
            return f"{Ref.of(budget)} allows no disruption"
    return None


def _refused_eviction(job: AppRun) -> str | None:
    """Guards other than Kubernetes' own budgets answer only when they are asked."""
    if POD_GUARDED.name in job.plan.options.accept:
        return None
    try:
        job.cluster.try_evicting(pod_of(job))
    except ApiError as error:
        if "denied" in error.detail:
            return f"a dry run of its eviction is refused ({error.detail})"
    return None


def wait_until_available(job: AppRun) -> None:
    stateful_set = job.cluster.require(set_of(job))
    if job.app.pod in pod_names(stateful_set) and any(job.cutover.ready.values()):
        job.waiter.until(
            f"{pod_of(job)} to stay Ready",
            lambda: _why_unavailable(job, stateful_set, job.app.pod, job.cluster.get(pod_of(job))),
            f"See `kubectl describe {pod_of(job).kubectl}`.",
        )
