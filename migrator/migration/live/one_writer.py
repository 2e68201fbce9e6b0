"""Whether the one of an app and its twin that is meant to stay stopped does so."""

from migrator.model.kinds import CRON_JOB
from migrator.model.objects import dig
from migrator.model.plan import App, Plan
from migrator.planning.assessment import workloads_using
from migrator.planning.view import View
from migrator.state.records import AppRecord, Side
from migrator.workloads.pods import is_finished


def has_the_data_by_itself(plan: Plan, app: App) -> bool:
    """The twin came with a PV of its own on the old folder."""
    return any(volume.given_pv not in (None, volume.pv) for volume in plan.volumes_of(app))


def idle_side(plan: Plan, app: App, record: AppRecord) -> Side | None:
    """The side that must not run now."""
    if not app.twin or record.cutover:
        return None
    if record.side == "new":
        return "old"
    return "new" if record.stopped_at and has_the_data_by_itself(plan, app) else None


def awake_on(side: Side, plan: Plan, app: App, view: View) -> list[str]:
    """The workloads there that run, or will."""
    own = app.on(side)
    return [
        workload.name
        for workload in workloads_using(view, plan.on(side).volumes_of(own), own.shared_claims)
        if workload.name not in own.held and not workload.is_spent
        if workload.replicas
        or not all(map(is_finished, workload.pods))
        or (workload.ref.kind == CRON_JOB and not dig(workload.obj, "spec", "suspend"))
    ]
