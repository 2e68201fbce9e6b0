"""Compares an app in the plan with the app as it is now."""

import math
from collections.abc import Callable

from migrator.migration.context import AppMove, Run, Site
from migrator.model import kinds
from migrator.model.errors import BlockedError, ConflictError
from migrator.model.findings import Finding, errors, waive
from migrator.model.objects import Obj, Ref, dig, labels_of, uid_of
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.storage import claim_ref, folder_of
from migrator.model.well_known import PLAN_LABEL
from migrator.planning.assessment import Assessment, assess
from migrator.planning.checks import check_app
from migrator.planning.sharing import sharers_of
from migrator.planning.twins import OF_NO_CONCERN_TO_A_TWIN
from migrator.planning.view import View
from migrator.routes import Does
from migrator.workloads.pods import is_finished

_REFRESH = "Run `migrate plan --refresh`, read what changed, then repeat this command."


def check_identity(move: AppMove, view: View | None = None) -> None:
    """The claims and PVs are the ones that the plan means. Without a view, reads them live."""
    read = view.snapshot.get if view else move.run.old.cluster.get

    def one(volume: Volume) -> None:
        problem = _identity_problem(
            move, volume, read(volume.claim_ref), read(kinds.PV.ref(volume.pv))
        )
        if problem:
            raise ConflictError(f"{volume.claim_ref} {problem}.", _REFRESH)

    each(one, move.volumes(Does.HAS_CLAIM), workers=1 if view else 8)


def _identity_problem(
    move: AppMove, volume: Volume, claim: Obj | None, pv: Obj | None
) -> str | None:
    known = (volume.claim_uid, move.record.claim_uids.get(volume.pv))
    if claim is None:
        return "was deleted since the plan was made"
    if uid_of(claim) not in known and volume.claim_uid:
        return "was re-created since the plan was made"
    if pv is None or (volume.pv_uid and uid_of(pv) != volume.pv_uid):
        return f"had the PV {volume.pv}, which was deleted or re-created since the plan was made"
    if dig(claim, "spec", "volumeName") != volume.pv:
        return f"is no longer bound to {volume.pv}"
    if str(folder_of(pv["spec"]) or Ref.of(pv)) != volume.source:
        return f"is not at {volume.source}, as the plan has it"
    if labels_of(pv).get(PLAN_LABEL, move.plan.id) != move.plan.id:
        return f"is being migrated by the plan {labels_of(pv)[PLAN_LABEL]}"
    return None


def assess_in(move: AppMove, view: View) -> Assessment:
    return assess(view, move.app, move.volumes())


def assess_now(move: AppMove) -> Assessment:
    claims = [*(v.claim_ref for v in move.rebound), *map(claim_ref, move.app.shared_claims)]
    snapshot = move.run.snapshots.around(claims, move.app.namespaces)
    assessment = assess_in(move, View(snapshot, move.plan.id))
    if kinds.NODE not in move.run.view(max_age=math.inf).snapshot.unreadable:
        names = {dig(pod, "spec", "nodeName") for pod in assessment.pods if not is_finished(pod)}
        snapshot.add(filter(None, (move.cluster.get(kinds.NODE.ref(n)) for n in names if n)))
    return assessment


def check_membership(move: AppMove, assessment: Assessment) -> None:
    """Nothing may stop that the operator was not shown. What has gone since does no harm."""
    # What an operator runs comes and goes, and a dump may lack the operator's own resource.
    operators = {
        w.operator
        for w in assessment.workloads
        if w.operator and {w.name, str(w.operator)} & set(move.app.workloads)
    }
    for workload in assessment.workloads:
        planned_uid = move.app.workload_uids.get(workload.name)
        if workload.name not in move.app.workloads and workload.operator not in operators:
            raise ConflictError(
                f"{workload.name} uses the app's volumes, and the plan does not know it.", _REFRESH
            )
        # A restart re-creates bare pods and some StatefulSets, and hooks may re-create anything.
        recreated = (
            workload.is_bare_pod or workload.name in move.app.recreates or move.app.has_stop_hook
        )
        if planned_uid and planned_uid != uid_of(workload.obj) and not (recreated or move.app.pod):
            raise ConflictError(
                f"{workload.name} was re-created since the plan was made.", _REFRESH
            )


def check_neighbours(move: AppMove, view: View) -> None:
    """Users that the app's own namespaces do not show."""
    known = {*move.app.claims, *move.app.shared_claims, *(v.twin_claim for v in move.volumes())}
    for volume in move.volumes(Does.RESTART):
        sharers = sharers_of(view, volume)
        strangers = [f"The claim {key}" for key in sharers.claims if key not in known]
        strangers += [w.name for w in sharers.inline if w.name not in move.app.workloads]
        if strangers:
            raise ConflictError(
                f"{strangers[0]} sees {volume.source}, and the plan does not know it.", _REFRESH
            )


def check_the_app_is_as_planned(move: AppMove, view_of: Callable[[Run], View]) -> None:
    old = move.site("old")
    check_identity(move, view_of(old.run))
    for site in move.sites:
        check_membership(site, assess_in(site, view_of(site.run)))
    check_neighbours(old, view_of(old.run))


def blockers(move: AppMove, assessment: Assessment, waived: tuple[str, ...] = ()) -> list[Finding]:
    waived += OF_NO_CONCERN_TO_A_TWIN if isinstance(move, Site) and move.side == "new" else ()
    return errors(waive(check_app(assessment), [*move.plan.options.accept, *waived]))


def refuse(findings: list[Finding]) -> None:
    if findings:
        raise BlockedError(f"{findings[0].object}: {findings[0].message}", findings[0].fix)
