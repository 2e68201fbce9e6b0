"""Cutovers that a command began and did not end."""

from collections.abc import Iterator

from migrator.diagnosis.observed import Observed
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Kind, Ref, labels_of
from migrator.model.well_known import PLAN_LABEL, is_scratch

CUTOVER_UNFINISHED = Code(
    "cutover-unfinished", "error", "A cutover was left half done, so its app may be down."
)
RUN_UNDER_WAY = Code("run-under-way", "info", "A migrate command is at work in this cluster.")


def check(observed: Observed) -> Iterator[Finding]:
    if observed.lock_holder:
        yield RUN_UNDER_WAY.at(
            "the lock", f"{observed.lock_holder} holds it.", "Watch it with `migrate status`."
        )
        return
    for plan_id, app in observed.open_cutovers:
        yield CUTOVER_UNFINISHED.at(
            f"app {app}",
            f"Plan {plan_id} has not ended its cutover, so it may be down.",
            _fix(plan_id),
        )
    # The labels tell where the records cannot be read, as in a dump.
    on_record = {plan_id for plan_id, _ in observed.open_cutovers}
    for obj in observed.view.snapshot:
        plan_id = labels_of(obj).get(PLAN_LABEL, "")
        if (
            plan_id
            and plan_id not in on_record
            and Kind.of(obj) != kinds.PV
            and not is_scratch(obj)
        ):
            yield CUTOVER_UNFINISHED.at(
                Ref.of(obj),
                f"Plan {plan_id} has stopped or paused it, and has not put it back.",
                _fix(plan_id),
                f"label {PLAN_LABEL}={plan_id}",
            )


def _fix(plan_id: str) -> str:
    return (
        "Where the plan is, `migrate status` says how to go on. Anywhere else, "
        f"`migrate pull --id {plan_id}` does."
    )
