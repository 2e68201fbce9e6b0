"""Keeps Argo CD paused over an object that the move changes, until Git has the change too.

Its syncs would fail on the fields that cannot change, or with Replace or Force bring the old
object back. Such an object signs on to the shared pauses as an app does.
"""

from collections.abc import Callable, Collection
from functools import cache

from migrator.cluster.errors import ApiError
from migrator.engine.step import Step
from migrator.migration.context import AppRun, Run
from migrator.migration.cutover import holding, settling
from migrator.model.errors import BlockedError
from migrator.model.objects import Obj, Ref, dig
from migrator.model.plan import App
from migrator.model.units import listed
from migrator.planning.view import View
from migrator.state.records import UNTIL_GIT
from migrator.workloads import argo
from migrator.workloads.managers import APPLICATION

_SCOPE = "Argo CD"


def _holder(run: Run, subject: str) -> AppRun:
    return AppRun(run, App(name=UNTIL_GIT + subject, claims=[], workloads=[]))


def pause_over(run: Run, obj: Obj) -> None:
    """Before the object is changed. Where every sync is asked for by hand, nothing is paused."""

    def read() -> View:
        return View(run.snapshots.around([], []), run.plan.id)

    view = read()
    on_record = {pause.hold.ref: pause.hold.undo for pause in run.store.pauses().pauses}
    if view.holds.until_git_agrees(obj) and any(
        argo.syncs_by_itself(on_record.get(ref) or view.snapshot.get(ref))
        for ref in view.holds.managers.syncing(obj)
    ):
        holder = _holder(run, str(Ref.of(obj)))
        holding.pause(holder, lambda: list(read().holds.until_git_agrees(obj).values()))


def pause_over_edits(job: AppRun) -> None:
    is_under_argo = any(p.hold.ref.kind == APPLICATION for p in job.run.store.pauses().pauses)
    for ref in dict.fromkeys(edit.ref for edit in job.app.edits if is_under_argo):
        if obj := job.cluster.get(ref):
            pause_over(job.run, obj)


def resume(run: Run, just_made: Collection[Ref] = ()) -> None:
    """Where Git has caught up. Argo CD may not have seen yet what was `just_made`."""
    compared = cache(lambda ref: settling.compared_afresh(_holder(run, ref.name), ref))
    before = [pause.hold.ref for pause in run.store.pauses().pauses]
    for subject in run.store.pauses().awaited_in_git:
        if subject not in map(str, just_made) and _has_caught_up(run, subject, compared):
            holding.unpause(_holder(run, subject))
    left = {pause.hold.ref for pause in run.store.pauses().pauses}
    if resumed := [str(ref) for ref in before if ref not in left]:
        run.reporter.step(_SCOPE, f"Resumed {listed(resumed)}")


def _has_caught_up(run: Run, subject: str, compared: Callable[[Ref], Obj | None]) -> bool:
    def status_in(application: Obj | None) -> str | None:
        return {str(r): word for r, word in argo.resources_of(application).items()}.get(subject)

    for ref in run.store.pauses().until_git_has(subject):
        live = run.cluster.get(ref) if ref.kind == APPLICATION else None
        is_unknown = dig(live, "status", "sync", "status") == "Unknown"
        # Whoever has turned it on again has taken the matter over.
        if (status_in(live) or is_unknown) and not argo.syncs_by_itself(live):
            fresh = compared(ref)
            is_known = dig(fresh, "status", "sync", "status", default="Unknown") != "Unknown"
            if not is_known or status_in(fresh) not in ("Synced", None):
                return False
    return True


def _what_is_paused(run: Run) -> str | None:
    record = run.store.pauses()
    if not (subjects := record.awaited_in_git):
        return None
    paused = [str(ref) for ref in record.until_git_has(*subjects)]
    return (
        f"Argo CD stays paused ({listed(paused)}) until it finds {listed(subjects)} in Git as it "
        "is in the cluster."
    )


def resume_or_remind(run: Run, just_made: Collection[Ref] = ()) -> None:
    try:
        resume(run, just_made)
    except ApiError as error:  # The in-cluster Job may change only what its own apps need.
        run.warn(_SCOPE, error.message)
    if paused := _what_is_paused(run):
        run.warn(
            _SCOPE,
            f"{paused} Commit what `migrate manifests --git` lists. The next `migrate apply` "
            "resumes it; `migrate apply --until prepared` does so and moves nothing.",
        )


def resume_or_refuse(run: Run) -> None:
    """Before a run ends, since no later command would resume it."""
    resume(run)
    if paused := _what_is_paused(run):
        commit = (
            "Revert what you committed for this migration"
            if run.store.run().aborted
            else "Commit what `migrate manifests --git` lists"
        )
        raise BlockedError(
            paused,
            f"{commit}, and repeat this command. `argocd app diff` shows what differs. To go on "
            "regardless, first turn on the automated sync of the Application that manages it.",
        )


RESUME_STEP = Step[Run](
    "resume-argo",
    "Resume Argo CD, if it is paused and Git agrees with the cluster",
    resume_or_refuse,
    lambda run: not run.store.pauses().awaited_in_git,
    is_bookkeeping=True,
)
