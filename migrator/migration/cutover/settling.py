"""Waits until a GitOps controller has seen its pause, and has ended what it was doing."""

from collections.abc import Callable
from contextlib import suppress

from migrator.migration.context import AppRun
from migrator.model.errors import WaitTimeoutError
from migrator.model.objects import Kind, Obj, Ref, annotations_of, condition_of, dig
from migrator.planning.checks.pauses import SYNC_GOES_ON
from migrator.workloads import argo
from migrator.workloads.managers import APPLICATION, FLEET_BUNDLE, FLUX

# A controller that is down never answers, and undoes nothing either.
_PATIENCE = 60.0


def pause_and_settle(job: AppRun, ref: Ref, pause: Callable[[], object]) -> None:
    was_automated = ref.kind == APPLICATION and argo.syncs_by_itself(job.cluster.get(ref))
    pause()
    # Argo CD may just have decided on a sync, and an ApplicationSet on undoing the pause.
    if was_automated and argo.syncs_by_itself(compared_afresh(job, ref)):
        pause()
    if ref.kind == APPLICATION and SYNC_GOES_ON.name not in job.plan.options.accept:
        _wait_for_the_sync(job, ref)
    elif ref.kind in (*FLUX, FLEET_BUNDLE):
        with suppress(WaitTimeoutError):
            job.waiter.at_most(_PATIENCE).until(
                f"the pause of {ref} to hold", lambda: _why_unseen(job.cluster.get(ref) or {}), ""
            )


def compared_afresh(job: AppRun, ref: Ref) -> Obj | None:
    """The Application, once Argo CD has compared it with Git. None if that does not answer."""
    live = job.cluster.get(ref)
    if not dig(live, "status", "reconciledAt"):
        return None

    def ask(value: str | None) -> None:
        job.cluster.patch(ref, {"metadata": {"annotations": {argo.REFRESH: value}}})

    def obstacle() -> str | None:
        nonlocal live
        live = job.cluster.get(ref)
        return "it has not answered" if live and argo.REFRESH in annotations_of(live) else None

    ask("normal")
    try:
        job.waiter.at_most(_PATIENCE).until(f"Argo CD to look at {ref}", obstacle, "")
    except WaitTimeoutError as error:
        job.warn(error.message)
        ask(None)
        return None
    return live


def _wait_for_the_sync(job: AppRun, ref: Ref) -> None:
    def obstacle() -> str | None:
        live = job.cluster.get(ref)
        # A sync of a class that was committed early keeps failing until the class is re-created.
        is_harmless = argo.is_retrying(live) and not job.app.claims
        return "it still runs" if argo.is_syncing(live) and not is_harmless else None

    job.waiter.until(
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
