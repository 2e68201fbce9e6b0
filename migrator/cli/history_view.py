"""Prints the history."""

from rich.text import Text

from migrator.cli.output import plain, say, show_result, verbatim
from migrator.model.folding import is_long
from migrator.model.units import count, format_duration
from migrator.state.records import AppOutcome, CommandRecord


def show_history(
    plan_id: str, commands: list[CommandRecord], output: str, *, everything: bool
) -> None:
    def as_table() -> None:
        if not commands:
            say(f"No command is on record for plan {plan_id}.")
        before = 0
        for entry in commands:
            if left_out := entry.number - before - 1:
                say(plain(f"({count(left_out, 'command')} dropped, to bound the history)", "dim"))
            _show_command(entry, everything)
            before = entry.number

    entries = [entry.model_dump(mode="json") for entry in commands]
    show_result(output, lambda: {"plan": plan_id, "commands": entries}, as_table)


def _show_command(entry: CommandRecord, everything: bool) -> None:
    when = f"{entry.started.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    say(plain(f"{entry.number}. {when}  ", "bold"), verbatim(entry.command))
    say(verbatim(f"By {entry.login}@{entry.host}, as {entry.kubernetes_user}"), indent=3)
    if entry.reason:
        say(verbatim(f"Reason: {entry.reason}"), indent=3)
    apps = entry.apps or []
    shown = [app for app in apps if app.error] if is_long(apps) and not everything else apps
    for app in shown:
        say(_outcome(app), indent=3)
    if len(shown) < len(apps):
        say(f"{count(len(apps) - len(shown), 'app')} with no error; -v lists them.", indent=3)
    if entry.ended:
        took = format_duration((entry.ended - entry.started).total_seconds())
        say(f"Exit code {entry.exit_code} after {took}. {entry.error or ''}".strip(), indent=3)
    else:
        say(plain("It has not ended: it still runs, or was killed.", "yellow"), indent=3)


def _outcome(app: AppOutcome) -> Text:
    down = f", down for {format_duration(app.downtime_seconds)}" if app.downtime_seconds else ""
    return plain(
        f"{app.name}: {app.outcome}, on {app.side.upper()}{down}. {app.error or ''}".strip()
    )
