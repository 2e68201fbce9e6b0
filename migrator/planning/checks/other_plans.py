"""Has another plan left the app half-way?"""

from collections.abc import Iterable, Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref
from migrator.model.plan import ClassMove
from migrator.planning.assessment import Assessment
from migrator.planning.view import View

OTHER_PLAN = Code("other-plan", "error", "Another plan has changed an object and is not finalized.")


def check(app: Assessment) -> Iterator[Finding]:
    return held_by_other_plans(app.view, [*app.holds.pauses, *app.holds.stops])


def held_by_other_plans(view: View, refs: Iterable[Ref]) -> Iterator[Finding]:
    for ref in refs:
        obj = view.snapshot.get(ref)
        if other := obj and view.other_plan_of(obj):
            yield OTHER_PLAN.at(
                ref,
                f"The plan {other} has changed it, and only that plan knows how it was before.",
                finish_first(other),
            )


def classes_of_other_plans(view: View, moves: list[ClassMove]) -> Iterator[Finding]:
    """These belong to no app, so that --skip-blocked cannot pass them by."""
    for move in moves:
        is_gone = move.name == move.source and not move.source_provisioner
        takes_it = is_gone or move.source_uid is not None
        pvs = view.pvs_by_class.get(move.source, []) if takes_it else []
        if other := next(filter(None, map(view.other_plan_of, pvs)), None):
            yield OTHER_PLAN.at(
                kinds.STORAGE_CLASS.ref(move.source),
                f"The plan {other} is not finalized and needs this class, which this plan would "
                "re-create.",
                finish_first(other),
            )


def finish_first(plan_id: str) -> str:
    return (
        f"Finish and finalize that plan first: `migrate pull --id {plan_id}`, then "
        "`migrate status`."
    )
