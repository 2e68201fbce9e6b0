"""What `apply` tells the operator before it asks."""

from typing import Any

from migrator.cluster.errors import ApiError
from migrator.engine.step import Step
from migrator.migration.app_move import adopt, stage, steps_of, steps_of_cutover
from migrator.migration.context import AppMove, Run
from migrator.migration.live import drift
from migrator.migration.prepare.steps import prepare_steps
from migrator.model import kinds
from migrator.model.errors import MigrateError
from migrator.model.folders import Folder
from migrator.model.objects import dig, name_of, namespace_of
from migrator.model.plan import App
from migrator.model.storage import folder_of
from migrator.model.units import count, format_duration, listed
from migrator.operations.choosing import widenings
from migrator.planning.rolling import broken_budgets
from migrator.planning.view import View
from migrator.state import phases
from migrator.state.records import AppRecord


def summary_of(run: Run, apps: list[App]) -> list[str]:
    plan, request = run.plan, run.request
    stopping = [app for app in apps if plan.restarts(app) and request.until is None]
    summary = [
        f"Migrate {count(len(wholes(apps)), 'app')}"
        + (f", until {request.until}" if request.until else "")
        + "."
    ]
    summary += widenings(apps, request.only) + about_rolling(stopping)
    figures = {app.name: AppMove(run, app).estimate() for app in stopping}
    running = [
        app
        for app in stopping
        if figures[app.name].restart_seconds and not _is_only_awaited(run.store.app(app.name))
    ]
    if at_once := [app for app in running if not app.pod]:
        times = [figures[app.name].downtime_seconds for app in at_once]
        longest = (
            ""
            if None in times
            else f", the longest for about {format_duration(max(filter(None, times)))}"
        )
        pace = f", {request.parallel} at a time" if len(at_once) > request.parallel else ""
        summary.append(f"{count(len(at_once), 'app')} will be stopped{pace}{longest}.")
        summary += _about_budgets(run.old, at_once) if run.reaches_old else []
    summary += _about_twins(run, [app for app in stopping if app.twin])
    if not running:
        summary.append("Nothing will be stopped.")
    if stopping and request.not_before:
        summary.append(f"None before {request.not_before.astimezone():%Y-%m-%d %H:%M:%S %Z}.")
    recreated = run.store.run().handed_over
    for move in plan.classes:
        if move.source_uid is not None and move.source not in recreated:
            summary.append(f"The class {move.name} will be re-created, for the whole cluster.")
    for app in {app.whole: app for app in stopping}.values():
        if app.hooks:
            commands = filter(None, (app.hooks.stop, app.hooks.start, app.hooks.check))
            summary.append(f"For {app.whole} this machine will run: {' ... '.join(commands)}")
    if stopping and request.rollback_on_failure:
        summary.append(
            "An app that is not Ready or fails its check is stopped again, and rolled back with "
            "the writes that it has made."
        )
    if going_back := [app.name for app in apps if run.store.app(app.name).going_back]:
        summary.append(f"The rollback of {listed(going_back)} will be finished, with a restart.")
    summary += _about_waves(run, stopping)
    return summary


def _is_only_awaited(record: AppRecord) -> bool:
    """It has been started on its new volumes, and has yet to be Ready or pass its check."""
    is_started = bool(record.cutover and record.cutover.started)
    return is_started and phases.landing(record) == "new" and not record.going_back


def wholes(apps: list[App]) -> list[str]:
    return list(dict.fromkeys(app.whole for app in apps))


def about_rolling(apps: list[App]) -> list[str]:
    return [
        f"{name} restarts one pod at a time: {listed([a.pod for a in apps if a.whole == name])}."
        for name in wholes([app for app in apps if app.pod])
    ]


def _about_budgets(run: Run, apps: list[App]) -> list[str]:
    """From the cluster as it is now: the plan may be old, or from a dump that had no budgets."""
    try:
        guarded = {namespace_of(budget) for budget in run.cluster.items(kinds.BUDGET)}
    except ApiError:
        return ["This login may not list PodDisruptionBudgets, so they were not checked."]
    if not (concerned := [app for app in apps if guarded.intersection(app.namespaces)]):
        return []
    view = View(run.snapshots.whole_cluster(), run.plan.id)
    return [
        f"{app.name} breaks {finding.object}. {finding.message} {finding.fix}"
        for app in concerned
        for finding in broken_budgets(drift.assess_in(AppMove(run, app), view))
    ]


def _about_twins(run: Run, apps: list[App]) -> list[str]:
    if not apps:
        return []
    old = run.plan.cluster.context if run.plan.dest_cluster else "its old namespace"
    lines = [f"Each app stays stopped in {old or 'the old cluster'}, and its twin starts."]
    for volume in (v for app in apps for v in run.plan.volumes_of(app)):
        claim = run.cluster.get(volume.claim_on("new"))
        pv = run.cluster.get(kinds.PV.ref(dig(claim, "spec", "volumeName") or "-"))
        record = run.store.volume(volume.pv)
        if not pv or name_of(pv) in (volume.given_pv, record and record.pv):
            continue
        if (is_empty := _is_empty(run, folder_of(pv["spec"]))) is not True:
            lines.append(
                f"The twin's PVC {volume.twin_claim} {'may hold' if is_empty is None else 'holds'} "
                f"data of its own. That stays on the PV {name_of(pv)}, set to Retain, and the twin "
                "starts without it."
            )
    return lines


def _is_empty(run: Run, folder: Folder | None) -> bool | None:
    """Before the question nothing may change, so only a login can look, and only on the servers
    of the plan."""
    exports = [*(i.export for i in run.plan.installs), *(v.folder for v in run.plan.on_nfs)]
    servers = {export.server for export in exports if export}
    if folder is None or run.options.mover != "ssh" or folder.server not in servers:
        return None
    try:
        return run.mover.inspect([folder])[folder].empty
    except MigrateError:
        return None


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


def sections_of(run: Run, apps: list[App], until: str | None) -> list[tuple[str, list[Step[Any]]]]:
    plan, moves = run.plan, [AppMove(run, app) for app in apps]
    sections: list[tuple[str, list[Step[Any]]]] = [("Prepare", prepare_steps(plan, run.options))]
    for move in moves if until != "prepared" else []:
        if plan.restarts(move.app):
            sections.append((f"Stage {move.app.name}", steps_of(stage, move)))
    for move in moves if until is None else []:
        if plan.restarts(move.app):
            sections.append((f"Cut over {move.app.name}", steps_of_cutover(move, "new")))
        else:
            sections.append((f"Adopt {move.app.name}", steps_of(adopt, move)))
    return sections
