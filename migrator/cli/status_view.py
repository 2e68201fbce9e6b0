"""Prints where each app stands."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from migrator.cli.output import plain, say, show_result, show_table
from migrator.model.folding import is_long
from migrator.model.names import AppName
from migrator.model.units import format_duration, listed
from migrator.operations.status import AppStatus, Status

_STYLES = {
    "migrated": "green",
    "finalized": "green",
    "failed": "bold red",
    "cutting-over": "yellow",
    "half-moved": "yellow",
}
_TROUBLED_SHOWN = 20
_COLUMNS = ("App", "Wave", "State", "On", "Ready", "Copy", "Downtime", "Note")


def show_status(
    status: Status,
    output: str,
    *,
    advise: bool = True,
    everything: bool = False,
    more: dict[str, Any] | None = None,
) -> None:
    def as_table() -> None:
        for event in status.events or []:
            when = event.at.astimezone().strftime("%Y-%m-%d %H:%M:%S")
            say(plain(when, "dim"), f" {event.outcome:<7} {event.scope}: {event.text}")
        _show_heading(status)
        if is_long(status.apps) and not everything:
            _show_folded(status.apps)
        else:
            _show_apps(status.apps)
        for copy in (copy for app in status.apps for copy in app.copies):
            say(plain("Running: ", "bold"), f"{copy.claim}: {copy}")
        if any(app.blocked for app in status.apps):
            say("`migrate plan --refresh` says what blocks an app.")
        if status.lock_holder:
            say(plain("Lock: ", "bold"), f"held by {status.lock_holder}")
        if advise:
            say(plain("Next: ", "bold"), status.next)

    hidden = {"events"} if status.events is None else set()
    show_result(
        output, lambda: status.model_dump(mode="json", exclude=hidden) | (more or {}), as_table
    )


def _show_heading(status: Status) -> None:
    cluster, now = status.cluster, datetime.now().astimezone()
    name = cluster.context or cluster.server or "unknown"
    if status.old_cluster:
        name = f"{status.old_cluster.context or 'of a dump'} -> {name}"
    say(plain(f"Plan {status.plan}", "bold"), f", cluster {name}, {now:%Y-%m-%d %H:%M:%S %Z}")
    old, new = listed(status.old_servers), listed(status.new_servers)
    say(f"NFS servers: OLD {old or 'none'}, NEW {new or 'none'}")


def _doing(app: AppStatus) -> str:
    return "copying" if app.copies and app.state == "planned" else app.state


def _state_of(app: AppStatus) -> str:
    if app.state == "aborted":
        return "called off, on OLD"
    if app.state != "finalized":
        return _doing(app)
    if app.side == "new":
        return "done, on NEW"
    return "rolled back, on OLD" if app.stopped_at else "called off, on OLD"


def _outage_of(app: AppStatus) -> str:
    if not app.down:
        return ""
    how_long = when = ""
    if since := app.down_since:
        seconds = max(0.0, (datetime.now(UTC) - since).total_seconds())
        how_long, when = (
            f" for {format_duration(seconds)}",
            f", since {since.astimezone():%H:%M:%S}",
        )
    where = "switching to" if app.switching else "on"
    return f"DOWN{how_long}, {where} the {app.side} PVs{when}. "


def _show_folded(apps: list[AppStatus]) -> None:
    """Every app that is down, then as many others in trouble as fit."""
    down = [app for app in apps if any(part.down for part in (app, *app.pods))]
    troubled = [app for app in apps if (app.error or app.blocked) and app not in down]
    troubled.sort(key=lambda app: not app.error)
    _show_apps(down + troubled[:_TROUBLED_SHOWN])
    states = Counter(
        "blocked" if a.blocked and a.state == "planned" else _state_of(a) for a in apps
    )
    separator = "; " if any("," in state for state in states) else ", "
    tally = separator.join(f"{number:,} {state}" for state, number in states.items())
    say(f"{tally}. `migrate status -v` lists them all.")


def _show_apps(apps: list[AppStatus]) -> None:
    rows = [_row(part) for app in apps for part in (app, *app.pods)]
    headings = [name for name in _COLUMNS if name == "Note" or any(row[name] for row in rows)]
    if apps:
        cells = ([row[name] for name in headings] for row in rows)
        show_table(headings, cells, right=("Ready", "Copy", "Downtime"))


def _row(app: AppStatus) -> dict[str, object]:
    note = (
        _outage_of(app)
        + f"The {'OLD app' if app.side == 'new' else 'twin'} runs again. " * app.old_app_runs
        + (app.error or ("blocked" if app.blocked else ""))
    )
    if app.state in ("finalized", "aborted"):
        note = f"{_state_of(app)}. {note}" if note else _state_of(app)
    if app.pods:
        moved = sum(pod.side == "new" for pod in app.pods)
        note = f"{_outage_of(app)}{moved} of {len(app.pods)} pods on the new PVs"
    cells = (
        app.name,
        app.wave or "",
        plain(_doing(app), _STYLES.get(app.state, "")),
        "/".join(sorted({part.side.upper() for part in app.pods or [app]}, reverse=True)),
        f"{app.ready_pods}/{app.wanted_pods}" if app.wanted_pods else "",
        _measured_or_estimated(
            app.copy_seconds, None if AppName.parse(app.name).pod else app.estimated_copy_seconds
        ),
        "-"
        if app.pods
        else _measured_or_estimated(app.downtime_seconds, app.estimated_downtime_seconds),
        note,
    )
    return dict(zip(_COLUMNS, cells, strict=True))


def _measured_or_estimated(measured: float | None, estimated: float | None) -> str:
    if measured is not None:
        return format_duration(measured)
    return f"~{format_duration(estimated)}" if estimated else "-"
