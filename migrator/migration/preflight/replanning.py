"""Makes the checks of `plan` again, since a dump may lack things and a cluster may change."""

from collections.abc import Iterator
from datetime import UTC, datetime

from migrator.migration.context import AppMove, Run
from migrator.model import kinds
from migrator.model.errors import UsageError
from migrator.model.findings import Code, Finding, errors, for_app
from migrator.planning.planner import Earlier, draft_plan
from migrator.planning.rolling import NOT_ROLLED
from migrator.planning.sharing import FOLDER_OVERLAP

PLAN_OUTDATED = Code("plan-outdated", "error", "`plan` would refuse these options on the cluster.")


def live_plan_findings(run: Run, moves: list[AppMove]) -> Iterator[Finding]:
    plan, record = run.as_planned, run.store.run()
    if plan.is_a_restore:
        return
    earlier = Earlier(
        plan, set(run.store.settled_apps()), record.handed_over, set(run.store.names("volume"))
    )
    try:
        fresh = draft_plan(
            run.old.view().snapshot,
            plan.options,
            plan.id,
            datetime.now(UTC),
            earlier,
            keeps_other_classes=plan.keeps_other_classes,
            dest_snapshot=None if run.old is run else run.view().snapshot,
        )
    except UsageError as error:
        if not record.proven:  # Later, it would hold up the rest for one claim that has gone.
            yield PLAN_OUTDATED.at("the plan", error.message, error.fix)
        return
    planned = {move.source for move in plan.classes} | {move.name for move in plan.classes}
    unplanned = {
        str(kinds.STORAGE_CLASS.ref(move.source))
        for move in fresh.classes
        if move.source not in planned
    }
    parts: dict[str | None, list[str]] = {}
    for move in moves:
        parts.setdefault(move.app.whole, []).append(move.app.name)
    # A new neighbour is the drift check's business, and refusing would keep it from being retained.
    passed_over = {FOLDER_OVERLAP.name}
    # Where the plan already says that an app is stopped whole, that outage has been approved.
    passed_over |= {f.code for f in plan.findings if f.code == NOT_ROLLED.name}
    for finding in (f for f in errors(fresh.findings) if f.code not in passed_over):
        if finding.app is None and finding.object not in unplanned:
            yield finding
        for name in parts.get(finding.app, []):
            yield from for_app(name, [finding])
