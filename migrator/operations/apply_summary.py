"""What `apply` tells the operator before it asks."""

from typing import Any

from migrator.engine.step import Step
from migrator.migration.context import Run, current_estimate
from migrator.migration.cutover.steps import cutover_steps, finish_steps
from migrator.migration.prepare.steps import prepare_steps
from migrator.migration.stage.steps import adopt_steps, stage_steps
from migrator.model.options import Options
from migrator.model.plan import App, Plan
from migrator.model.units import count, format_duration, listed


def summary_of(run: Run, apps: list[App]) -> list[str]:
    plan, request = run.plan, run.request
    stopping = [app for app in apps if plan.restarts(app) and request.until is None]
    summary = [
        f"Migrate {count(len(apps), 'app')}"
        + (f", until {request.until}" if request.until else "")
        + "."
    ]
    if stopping:
        estimates = (current_estimate(plan, app, run.store, request.checksum) for app in stopping)
        times = [estimate.downtime_seconds for estimate in estimates]
        longest = (
            ""
            if None in times
            else f", the longest for about {format_duration(max(filter(None, times)))}"
        )
        pace = f", {request.parallel} at a time" if len(stopping) > request.parallel else ""
        summary.append(f"{count(len(stopping), 'app')} will be stopped{pace}{longest}.")
        if request.not_before:
            summary.append(f"None before {request.not_before.astimezone():%Y-%m-%d %H:%M:%S %Z}.")
    else:
        summary.append("Nothing will be stopped.")
    recreated = run.store.run().handed_over
    for move in plan.classes:
        if move.source_uid is not None and move.source not in recreated:
            summary.append(f"The class {move.name} will be re-created, for the whole cluster.")
    for app in stopping:
        if app.hooks:
            commands = filter(None, (app.hooks.stop, app.hooks.start, app.hooks.check))
            summary.append(f"For {app.name} this machine will run: {' ... '.join(commands)}")
    if stopping and request.rollback_on_failure:
        summary.append(
            "An app that is not Ready or fails its check is stopped again, and rolled back with "
            "the writes that it has made."
        )
    if going_back := [app.name for app in apps if run.store.app(app.name).going_back]:
        summary.append(f"The rollback of {listed(going_back)} will be finished, with a restart.")
    summary += _about_waves(run, stopping)
    return summary


def _about_waves(run: Run, stopping: list[App]) -> list[str]:
    plan = run.plan
    waves = [wave for wave in plan.waves if any(app.wave == wave for app in stopping)]
    if waves[1:]:
        return [f"This moves the waves {listed(waves)} in a row. --wave NAME moves one."]
    earlier = plan.waves[: plan.waves.index(waves[0])] if waves else []
    waiting = [
        a.name for a in plan.apps if a.wave in earlier and run.store.app(a.name).side == "old"
    ]
    return [f"Of the earlier waves, {listed(waiting)} did not move."] if waiting else []


def sections_of(
    plan: Plan, options: Options, apps: list[App], until: str | None
) -> list[tuple[str, list[Step[Any]]]]:
    sections: list[tuple[str, list[Step[Any]]]] = [("Prepare", prepare_steps(plan, options))]
    if until != "prepared":
        sections += [(f"Stage {a.name}", stage_steps(plan, a)) for a in apps if plan.restarts(a)]
    for app in apps if until is None else []:
        if plan.restarts(app):
            steps = cutover_steps(plan, app) + finish_steps(plan, app, "new")
            sections.append((f"Cut over {app.name}", steps))
        else:
            sections.append((f"Adopt {app.name}", adopt_steps(plan, app)))
    return sections
