"""Has another plan left the app half-way?"""

from collections.abc import Iterable, Iterator

from migrator.model.findings import Code, Finding
from migrator.model.marks import PLAN_LABEL
from migrator.model.objects import Ref, labels_of
from migrator.planning.assessment import Assessment
from migrator.planning.view import View

OTHER_PLAN = Code("other-plan", "error", "Another plan has changed an object and is not finalized.")


def check(app: Assessment) -> Iterator[Finding]:
    return foreign_marks(app.view, [*app.holds.pauses, *app.holds.stops])


def foreign_marks(view: View, refs: Iterable[Ref]) -> Iterator[Finding]:
    for ref in refs:
        obj = view.snapshot.get(ref)
        other = labels_of(obj).get(PLAN_LABEL) if obj else None
        if other and other != view.plan_id:
            yield OTHER_PLAN.at(
                ref,
                f"The plan {other} has changed it, and only that plan knows how it was before.",
                f"Go on with that plan: `migrate pull --id {other}`, then `migrate status`.",
            )
