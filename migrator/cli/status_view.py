"""Prints where each app stands."""

from collections import Counter

from migrator.cli.output import plain, say, show_result, show_table
from migrator.model.folding import is_long
from migrator.model.units import format_duration
from migrator.operations.status import AppStatus, Status

_STYLES = {
    "migrated": "green",
    "finalized": "green",
    "failed": "bold red",
    "cutting-over": "yellow",
}
_TROUBLED_SHOWN = 20


def show_status(
    status: Status, output: str, *, advise: bool = True, everything: bool = False
) -> None:
    def as_table() -> None:
        for event in status.events or []:
            when = event.at.astimezone().strftime("%Y-%m-%d %H:%M:%S")
            say(plain(when, "dim"), f" {event.outcome:<7} {event.scope}: {event.text}")
        if is_long(status.apps) and not everything:
            _show_folded(status.apps)
        else:
            _show_apps(status.apps)
        if any(app.blocked for app in status.apps):
            say("`migrate plan --refresh` says what blocks an app.")
        if status.lock_holder:
            say(plain("Lock: ", "bold"), f"held by {status.lock_holder}")
        if advise:
            say(plain("Next: ", "bold"), status.next)

    hidden = {"events"} if status.events is None else set()
    show_result(output, lambda: status.model_dump(mode="json", exclude=hidden), as_table)


def _show_folded(apps: list[AppStatus]) -> None:
    """Every app that is down, then as many others in trouble as fit."""
    down = [app for app in apps if app.down]
    troubled = [app for app in apps if (app.error or app.blocked) and not app.down]
    troubled.sort(key=lambda app: not app.error)
    _show_apps(down + troubled[:_TROUBLED_SHOWN])
    states = Counter("blocked" if a.blocked and a.state == "planned" else a.state for a in apps)
    tally = ", ".join(f"{number:,} {state}" for state, number in states.items())
    say(f"{tally}. `migrate status -v` lists them all.")


def _show_apps(apps: list[AppStatus]) -> None:
    if apps:
        show_table(
            ("App", "State", "Copy", "Downtime", "Note"),
            map(_row, apps),
            right=("Copy", "Downtime"),
        )


def _row(app: AppStatus) -> tuple[object, ...]:
    note = "DOWN. " * app.down + (app.error or ("blocked" if app.blocked else ""))
    return (
        app.name,
        plain(app.state, _STYLES.get(app.state, "")),
        _measured_or_estimated(app.copy_seconds, app.estimated_copy_seconds),
        _measured_or_estimated(app.downtime_seconds, app.estimated_downtime_seconds),
        note,
    )


def _measured_or_estimated(measured: float | None, estimated: float | None) -> str:
    if measured is not None:
        return format_duration(measured)
    return f"~{format_duration(estimated)}" if estimated else "-"
