"""Prints a plan so that a person can judge it."""

from collections import Counter
from pathlib import Path

from migrator.cli.output import fits, plain, say, show_findings, show_table
from migrator.cli.plan_verdict import verdict_of
from migrator.model.findings import errors
from migrator.model.folding import fold, is_long
from migrator.model.plan import App, LastPass, Plan, Volume
from migrator.model.units import count, format_bytes, format_duration, listed
from migrator.operations.plan import Planned
from migrator.planning.checks.other_plans import OTHER_PLAN
from migrator.planning.estimates import last_pass_of
from migrator.planning.inventory import KEPT_BY_OTHER_PLAN
from migrator.planning.routing import AUTO_AVOIDS_COPY
from migrator.routes import Does
from migrator.transfer.forecasts import CTIME_MAY_FREEZE

_HEADINGS = ("App", "Claims", "Size", "Route", "Stops", "Copy", "Down")
_LAST_PASSES: dict[LastPass, str] = {
    "copy-all": "copies all data",
    "read-all": "reads all data",
    "walk": "lists all files and copies what changed",
    "watched": "copies only what has just changed",
}
_SAID_IN_SHORT = (AUTO_AVOIDS_COPY.name, CTIME_MAY_FREEZE.name)
_DELETION = {
    "delete": "erases its folder",
    "archive": "archives its folder",
    "retain": "keeps its folder",
    "unknown": "may erase its folder",
}


def show_plan(made: Planned, path: Path, *, everything: bool) -> None:
    plan, changes, settled = made
    where = f"{plan.cluster.context} ({plan.cluster.server})" if plan.cluster.server else "a dump"
    if plan.dest_cluster:
        where += f", to {plan.dest_cluster.context} ({plan.dest_cluster.server})"
    say(plain(f"Plan {plan.id}", "bold"), f" for {where}")
    for label, text in verdict_of(plan, settled):
        say(plain(f"{label + ':':<10}", "bold red" if label == "Blocked" else "bold"), text)
    if changes is not None:
        _show_changes(changes, everything)
    if plan.apps:
        apps, more = fold(_weightiest_first(plan), everything)
        say()
        _show_apps([_row(plan, app) for app in apps])
        _say_rest(more, "app")
    if pairs := [(app, app.twin) for app in plan.apps if app.twin]:
        shown, more = fold(pairs, everything)
        say()
        rows = [
            (app.name, _lines(twin.claims), _lines(twin.workloads) or "none") for app, twin in shown
        ]
        show_table(("App", "Its twin's claims", "Its twin"), rows)
        _say_rest(more, "twin")
    skipped, more = fold([volume for volume in plan.volumes if volume.route == "skip"], everything)
    if skipped:
        say()
        show_table(("Skipped", "Why"), ((v.claim or v.pv, v.reason) for v in skipped))
        _say_rest(more, "volume")
    say()
    _show_setup(plan)
    if findings := [f for f in plan.findings if everything or f.code not in _SAID_IN_SHORT]:
        say()
        show_findings(findings, everything=everything)
    say()
    _show_next(plan, path, has_begun=bool(settled))


def _show_apps(rows: list[tuple[object, ...]]) -> None:
    """A name that is folded within a cell can be neither read nor pasted."""
    if fits(_HEADINGS, rows):
        show_table(_HEADINGS, rows, right=("Size", "Copy", "Down"))
        return
    for name, claims, size, route, stops, copy, down in rows:
        style = "bold red" if str(route) == "blocked" else "bold"
        say(plain(name, style), f"  {route}; size {size}, copy {copy}, down {down}")
        say(f"Claims: {claims}. Stops: {stops}".replace("\n", ", "), indent=2)


def _weightiest_first(plan: Plan) -> list[App]:
    """A short table keeps the plan's order, after the blocked apps."""
    apps = plan.apps
    if is_long(apps):
        apps = sorted(
            apps, key=lambda app: (not plan.interrupts(app), -(app.estimate.downtime_seconds or 0))
        )
    return sorted(apps, key=lambda app: not plan.is_blocked(app))


def _show_changes(changes: list[str], everything: bool) -> None:
    say()
    say(plain("Changed by this refresh:", "bold"), "" if changes else " nothing")
    shown, more = fold(changes, everything)
    for line in shown:
        say(line, indent=2)
    _say_rest(more, "change")


def _say_rest(number: int, noun: str) -> None:
    if number:
        say(f"... and {count(number, 'more ' + noun)}; -v shows them.")


def _row(plan: Plan, app: App) -> tuple[object, ...]:
    volumes = plan.volumes_of(app)
    routes = ", ".join(dict.fromkeys(volume.route for volume in volumes))
    stops = [_short(app, name) for name in app.workloads] if plan.interrupts(app) else []
    stops += [
        f"pauses {_short(app, name)}" for name in app.pauses if stops and name not in app.workloads
    ]
    return (
        app.name,
        _lines([_short(app, claim) for claim in app.claims]),
        _size(
            [volume for volume in volumes if plan.is_blocked(app) or volume.does(Does.COPY_DATA)]
        ),
        plain(routes, "bold red" if plan.is_blocked(app) else ""),
        _lines(stops) or "nothing",
        _about(app.estimate.copy_seconds),
        _about(app.estimate.downtime_seconds) + " a pod" * bool(app.pods),
    )


def _short(app: App, name: str) -> str:
    """Without the namespace that the app's name shows already."""
    namespace = app.name.partition(".")[0]
    return name.removeprefix(f"{namespace}/").replace(f"/{namespace}/", "/", 1)


def _lines(names: list[str]) -> str:
    return listed(names, 6).replace(", ", "\n")


def _size(volumes: list[Volume]) -> str:
    if not volumes:
        return "-"
    return (
        "?"
        if any(v.bytes is None for v in volumes)
        else format_bytes(sum(v.bytes or 0 for v in volumes))
    )


def _about(seconds: float | None) -> str:
    return "?" if seconds is None else f"~{format_duration(seconds)}" if seconds else "-"


def _show_setup(plan: Plan) -> None:
    say(f"Will set {count(sum(volume.retain for volume in plan.volumes), 'PV')} to Retain")
    for install in plan.provisioners:
        verb = "Use" if plan.options.install == "none" else "Deploy"
        say(plain(f"{verb}: ", "bold"), f"{install.provisioner}{install.on_export}")
    for move in plan.classes:
        reclaims = move.manifest.get("reclaimPolicy", "Delete") == "Delete"
        effect = _DELETION[(move.deletion_today or move.deletion) if reclaims else "retain"]
        name = move.name if move.name == move.source else f"{move.source or 'none'} -> {move.name}"
        today = f"; today, deleting a claim {effect}" * (not plan.dest_cluster)
        if move not in plan.handovers:
            pair = move.source, move.name
            going = [v for v in plan.volumes if v.app and (v.storage_class, v.dest_class) == pair]
            today = f"; {listed([volume.claim or '' for volume in going])}"
        say(plain("Class: ", "bold"), f"{name}, for {move.manifest['provisioner']}{today}")
    for volume in (volume for volume in plan.volumes if volume.app and volume.sizes):
        say(
            plain("Size: ", "bold"),
            f"{volume.claim}, {' -> '.join(volume.sizes[s] for s in ('old', 'new'))}",
        )
    for old in plan.legacy:
        how = f"left to {old.managed_by[0]}" if old.managed_by else "deleted by `migrate finalize`"
        say(plain("Retire: ", "bold"), f"{old.ref} ({old.provisioner}); {how} once no PV needs it")
    for volume in plan.volumes:
        if volume.new_folder and str(volume.new_folder) != volume.source:
            label = "Inline: " if volume.is_inline else f"PVC {volume.claim}: "
            say(plain(label, "bold"), f"{volume.source} -> {volume.new_folder}")
    is_refused = errors(plan.findings) and not (plan.apps or plan.classes)
    for left in [] if is_refused else plan.left_behind:
        say(
            plain(f"Stays on {left.server}: ", "bold"),
            f"{listed(left.things)}, and " * bool(left.things),
            f"any folder that nothing mounts. `migrate doctor --server {left.server}` lists it "
            "all.",
        )
    _show_last_passes(plan)
    for app in plan.apps:
        if app.pods:
            say(plain("One pod at a time: ", "bold"), f"{app.name}: {listed(list(app.pods), 12)}")
    for wave in plan.waves:
        say(plain(f"Wave {wave}: ", "bold"), listed([a.name for a in plan.apps if a.wave == wave]))
    if plan.options.route == "auto":
        reasons = Counter(
            (v.route, v.reason) for v in plan.volumes if v.route not in ("skip", "blocked")
        )
        for (route, reason), number in reasons.most_common(10):
            say(plain(f"Route {route}: ", "bold"), f"{count(number, 'volume')}; {reason}")


def _show_last_passes(plan: Plan) -> None:
    apps: dict[str, list[str]] = {}
    for app in plan.apps:
        kinds = {last_pass_of(plan, volume) for volume in plan.volumes_of(app, Does.COPY_DATA)}
        if slowest := next((kind for kind in _LAST_PASSES if kind in kinds), None):
            apps.setdefault(_LAST_PASSES[slowest], []).append(app.name)
    for words, names in apps.items():
        say(plain("Last pass: ", "bold"), f"{words}, for {listed(names)}")
    if servers := sorted({f.object for f in plan.findings if f.code == CTIME_MAY_FREEZE.name}):
        say(
            plain("Before each stop: ", "bold"),
            f"all data on {listed(servers)} is compared once more; -v says why",
        )


def _show_next(plan: Plan, path: Path, *, has_begun: bool) -> None:
    say(f"Wrote {path}. Nothing in the cluster was changed.")
    blockers = errors(plan.findings)
    of_other_plan = [
        f for f in plan.findings if f.code in (OTHER_PLAN.name, KEPT_BY_OTHER_PLAN.name)
    ]
    if errors(of_other_plan) or (of_other_plan and not (blockers or plan.apps or plan.classes)):
        say(plain("Next: ", "bold"), f"another plan is not finalized. {of_other_plan[0].fix}")
    elif blockers:
        without = "--skip-blocked --until staged" if plan.waves else "--skip-blocked"
        others = (
            ""
            if any(finding.app is None for finding in blockers)
            else f", or leave the blocked apps out with `migrate apply {without}`"
        )
        say(plain("Next: ", "bold"), f"fix the errors and plan again{others}.")
    elif has_begun:
        say(plain("Next: ", "bold"), "the run has begun. `migrate status` says how to go on.")
    elif plan.apps or plan.classes:
        say(
            plain("Next: ", "bold"),
            "`migrate apply --until staged` copies with no downtime; `migrate "
            "runbook` plans the window.",
        )
    elif any(left.things for left in plan.left_behind):
        server = next(left.server for left in plan.left_behind if left.things)
        say(
            f"There is nothing to migrate by this selection, but {server} is still in use. To move "
            f"all that is on it, run `migrate plan --from-server {server}`."
        )
    else:
        say("There is nothing to migrate. If claims are Pending, `migrate doctor` says why.")
