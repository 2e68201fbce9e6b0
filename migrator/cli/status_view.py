"""Prints where each app stands."""

from collections import Counter

from migrator.cli.output import plain, say, show_result, show_table
from migrator.model.units import format_duration
from migrator.operations.status import AppStatus, Status

_STYLES = {
    "migrated": "green",
    "finalized": "green",
    "failed": "bold red",
    "cutting-over": "yellow",
}
_ROWS_BEFORE_FOLDING = 40


def show_status(
    status: Status, output: str, *, advise: bool = True, everything: bool = False
) -> None:
    def as_table() -> None:
        for event in status.events or []:
            when = event.at.astimezone().strftime("%Y-%m-%d %H:%M:%S")
            say(plain(when, "dim"), f" {event.outcome:<7} {event.scope}: {event.text}")
        apps = status.apps
        if len(apps) > _ROWS_BEFORE_FOLDING and not everything:
            apps = [app for app in apps if app.error or app.down or app.blocked]
            tally = ", ".join(
                f"{n:,} {state}" for state, n in Counter(a.state for a in status.apps).items()
            )
            say(f"{tally}. `migrate status -v` lists them all.")
        if apps:
            show_table(
                ("App", "State", "Copy", "Downtime", "Note"),
                map(_row, apps),
                right=("Copy", "Downtime"),
            )
        if status.lock_holder:
            say(plain("Lock: ", "bold"), f"held by {status.lock_holder}")
        if advise:
            say(plain("Next: ", "bold"), status.next)

    hidden = {"events"} if status.events is None else set()
    show_result(output, lambda: status.model_dump(mode="json", exclude=hidden), as_table)


def _row(app: AppStatus) -> tuple[object, ...]:
    note = "DOWN. " * app.down + (
        app.error or ("blocked: see `migrate plan`" if app.blocked else "")
    )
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
