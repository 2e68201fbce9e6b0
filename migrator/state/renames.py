"""`plan --refresh` may rename or regroup apps. What has happened goes with the volumes."""

from collections.abc import Mapping

from migrator.model.plan import Plan
from migrator.state.records import AppRecord, AppState


def inherited(plan: Plan, records: Mapping[str, AppRecord]) -> dict[str, AppRecord]:
    """New records for the apps whose volumes were last worked on under another name."""
    plan = plan.by_pod()
    planned = {app.name for app in plan.apps}
    in_order = sorted(records, key=lambda name: (records[name].command, name in planned))
    last_app = {pv: name for name in in_order for pv in records[name].volumes}
    heirs = {}
    for app in plan.apps:
        pvs = [volume.pv for volume in plan.volumes_of(app)]
        names = {last_app[pv] for pv in pvs if pv in last_app}
        if names - {app.name}:
            heirs[app.name] = _merged([records[name] for name in sorted(names)], pvs)
    return heirs


def _merged(former: list[AppRecord], pvs: list[str]) -> AppRecord:
    """All are on their old volumes: a refresh leaves the other apps as they are."""
    newest = max(former, key=lambda record: record.command)
    back = next((record for record in former if record.state == "rolled-back"), None)
    staged = {pv for record in former if record.state == "staged" for pv in record.volumes}
    state: AppState = "staged" if staged.issuperset(pvs) else "planned"
    outages = {outage.since: outage for record in former for outage in record.outages}
    return AppRecord(
        volumes=pvs,
        state=back.state if back else state,
        error=back.error if back else None,
        moves=max(record.moves for record in former),
        claim_uids={pv: uid for one in former for pv, uid in one.claim_uids.items() if pv in pvs},
        stopped_at=max(filter(None, (record.stopped_at for record in former)), default=None),
        outages=[outages[since] for since in sorted(outages)],
        command=newest.command,
    )
