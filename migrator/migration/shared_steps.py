"""What several sequences have in common."""

from functools import partial

from migrator.engine.step import Step
from migrator.migration.context import AppMove
from migrator.migration.storage import adoption
from migrator.model.plan import App, Plan
from migrator.model.units import count
from migrator.routes import Does
from migrator.state.records import Side

AppSteps = list[Step[AppMove]]


def owner_step(plan: Plan, app: App, side: Side) -> Step[AppMove]:
    pvs = count(len(plan.volumes_of(app, Does.CHANGE_OWNER)), "PV")
    return Step(
        "assign",
        f"Assign {pvs} to the {side} provisioner",
        partial(adoption.assign_owner, side=side),
    )


def those_needed(*candidates: tuple[object, Step[AppMove]]) -> AppSteps:
    return [step for needed, step in candidates if needed]
