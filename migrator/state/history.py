"""The commands that have changed a run: who gave them, and what they did to each app."""

from collections.abc import Mapping
from datetime import UTC, datetime

from migrator.model.errors import MigrateError
from migrator.state import phases
from migrator.state.records import AppOutcome, CommandRecord
from migrator.state.store import Store

FIRST_KEPT, NEWEST_KEPT = 20, 180
_LONGEST_TEXT = 1000


def commands(store: Store) -> list[CommandRecord]:
    """Oldest first. One that has not ended is shown with what it has done so far."""
    found = filter(None, map(store.command, store.names("history")))
    return [
        entry if entry.apps is not None else _with_outcomes(store, entry, {}) for entry in found
    ]


def begin(store: Store, entry: CommandRecord) -> int:
    """With the lock held, and before any app's record changes. Returns the command's number."""
    earlier = commands(store)
    for last in earlier[-1:]:
        _save(store, last)
    number = earlier[-1].number + 1 if earlier else 1
    texts = {"command": _short(entry.command), "reason": _short(entry.reason)}
    _save(store, entry.model_copy(update={"number": number, **texts}))
    for name in store.names("history")[FIRST_KEPT:-NEWEST_KEPT]:
        store.remove(f"history/{name}")
    return number


def end(
    store: Store, number: int, error: MigrateError | None, failures: Mapping[str, MigrateError]
) -> None:
    entry = store.command(_name(number))
    assert entry, "a command ends after it has begun"
    ending = {
        "ended": datetime.now(UTC),
        "exit_code": error.exit_code if error else 0,
        "error": _short(error.message) if error else None,
    }
    _save(store, _with_outcomes(store, entry, failures).model_copy(update=ending))


def _with_outcomes(
    store: Store, entry: CommandRecord, failures: Mapping[str, MigrateError]
) -> CommandRecord:
    outcomes = []
    for name in sorted({*store.names("app"), *failures}):
        record = store.app(name)
        is_changed = record.command == entry.number
        seconds = [outage.seconds for outage in record.outages if outage.command == entry.number]
        if is_changed and record.down_since:
            seconds.append(max((datetime.now(UTC) - record.down_since).total_seconds(), 0))
        if is_changed or name in failures:
            outcomes.append(
                AppOutcome(
                    name=name,
                    outcome=record.state if is_changed else "not done",
                    side=phases.landing(record),
                    downtime_seconds=round(sum(seconds), 2) if seconds else None,
                    error=_short(failures[name].message if name in failures else record.error),
                )
            )
    return entry.model_copy(update={"apps": outcomes})


def _short(text: str | None) -> str | None:
    """An argument or a file's name need not be UTF-8."""
    return text and text[:_LONGEST_TEXT].encode(errors="backslashreplace").decode()


def _name(number: int) -> str:
    return f"{number:08}"


def _save(store: Store, entry: CommandRecord) -> None:
    store.save(f"history/{_name(entry.number)}", entry)
