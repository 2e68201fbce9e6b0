"""The checks of `verify` for people: what passed is folded, what failed comes last."""

from migrator.cli.output import plain, say
from migrator.model.units import count, listed
from migrator.operations.verify.results import Check

_STYLES = {"passed": "green", "skipped": "yellow", "failed": "bold red"}
_FOLDED = {"binding": "claim", "ready": "workload", "state": "app"}
_FAILURES_SHOWN = 20


def show_checks(checks: list[Check], *, everything: bool) -> None:
    failures = [check for check in checks if check.outcome == "failed"]
    groups: dict[tuple[str, str, str], list[Check]] = {}
    for check in checks:
        if check.outcome != "failed":
            apart = check.subject if everything or check.name not in _FOLDED else ""
            groups.setdefault((check.outcome, check.name, apart), []).append(check)
    for first, *rest in groups.values():
        if rest:
            subjects = listed([check.subject for check in (first, *rest)], 2)
            many = count(len(rest) + 1, _FOLDED[first.name])
            _show(first, many, subjects if first.outcome == "passed" else f"{subjects}; see -v")
        else:
            _show(first, first.subject, first.detail)
    for check in failures if everything else failures[:_FAILURES_SHOWN]:
        _show(check, check.subject, check.detail)
        say(plain("Fix: ", "bold"), check.fix, indent=2)
    if not everything and failures[_FAILURES_SHOWN:]:
        say(f"... and {len(failures) - _FAILURES_SHOWN:,} more failures; -v shows them.")
    passes = sum(check.outcome == "passed" for check in checks)
    if failures:
        say(plain(f"{count(len(failures), 'check')} failed", "bold red"), f"; {passes:,} passed.")
    else:
        skips = f"; {len(checks) - passes:,} skipped" if passes < len(checks) else ""
        say(plain(f"All {count(passes, 'check')} passed", "bold green"), f"{skips}.")


def _show(check: Check, subject: str, detail: str) -> None:
    outcome = plain(f"{check.outcome:<8}", _STYLES[check.outcome])
    short = subject.removeprefix("StorageClass/").removeprefix("PersistentVolumeClaim/")
    say(outcome, plain(check.name, "bold"), f" ({short}): {detail}")
