"""What several sequences have in common."""

from functools import partial

from migrator.model.plan import App, Plan
from migrator.model.records import Side
from migrator.model.step import Step
from migrator.model.units import count
from migrator.steps import (
    adoption,
    drift,
)
from migrator.steps.context import AppRun

AppSteps = list[Step[AppRun]]


IDENTITY_STEP = Step[AppRun](
    "identity", "Check that the claims and PVs are those of the plan", drift.check_identity
)


def owner_step(plan: Plan, app: App, side: Side) -> Step[AppRun]:
    pvs = count(len(plan.volumes_of(app, "adopt")), "PV")
    return Step(
        "assign", f"Give {pvs} to the {side} provisioner", partial(adoption.assign_owner, side=side)
    )


def those_needed(*candidates: tuple[object, Step[AppRun]]) -> AppSteps:
    return [step for needed, step in candidates if needed]
