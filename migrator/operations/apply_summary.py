"""What `apply` tells the operator before it asks."""

from migrator.model.plan import App
from migrator.model.units import count, format_duration
from migrator.steps.context import Run, current_estimate


def summary_of(run: Run, apps: list[App]) -> list[str]:
    plan, request = run.plan, run.request
    stopping = [app for app in apps if plan.restarts(app) and request.until is None]
    summary = [
        f"Migrate {count(len(apps), 'app')}"
        + (f", until {request.until}" if request.until else "")
        + "."
    ]
    if stopping:
        times = [current_estimate(plan, app, run.ledger).downtime_seconds for app in stopping]
        longest = (
            ""
            if None in times
            else f", the longest for about {format_duration(max(filter(None, times)))}"
        )
        summary.append(
            f"{count(len(stopping), 'app')} will be stopped, {request.parallel} at a time{longest}."
        )
    else:
        summary.append("Nothing will be stopped.")
    handed_over = run.ledger.run().handed_over
    for move in plan.classes:
        if move.source_uid is not None and move.source not in handed_over:
            summary.append(f"The class {move.name} will be re-created, for the whole cluster.")
    for app in stopping:
        if app.hooks:
            summary.append(
                f"For {app.name} this machine will run: {app.hooks.stop} ... {app.hooks.start}"
            )
    return summary
