"""The checks of `verify` for people: what passed is folded, what failed comes last."""

from migrator.cli.output import plain, say
from migrator.model.units import count, listed
from migrator.operations.verify.results import Check

_STYLES = {"passed": "green", "skipped": "yellow", "failed": "bold red"}
_FOLDED = {"binding": "claim", "ready": "workload", "state": "app"}
_FOLDED |= {"template": "inline volume", "one-writer": "stopped app"}
_FAILURES_SHOWN = 20
_NAME_WIDTH = 19


def show_checks(checks: list[Check], *, everything: bool) -> None:
    failures = [check for check in checks if check.outcome == "failed"]
    groups: dict[tuple[str, str], list[Check]] = {}
    for check in checks:
        if check.name in _FOLDED and not everything and check.outcome != "failed":
            groups.setdefault((check.outcome, check.name), []).append(check)
    for (_, name), same in groups.items():
        first, subjects = same[0], [_short(check.subject) for check in same]
        why = (
            f" ({' or '.join(dict.fromkeys(c.detail for c in same))})"
            if first.outcome == "skipped"
            else ""
        )
        _show(first, f"{count(len(same), _FOLDED[name])}: {listed(subjects, 2)}{why}")
    by_subject: dict[str, list[Check]] = {}
    for check in checks:
        if (everything or check.name not in _FOLDED) and check.outcome != "failed":
            by_subject.setdefault(check.subject, []).append(check)
    for subject, same in by_subject.items():
        if not everything:
            _show_in_short(subject, same)
            continue
        say(plain(subject, "bold"))
        for check in same:
            _show(check, check.detail, indent=2)
    for check in failures if everything else failures[:_FAILURES_SHOWN]:
        _show(check, check.subject)
        say(check.detail, indent=2)
        say(plain("Fix: ", "bold"), check.fix, indent=2)
    if not everything and failures[_FAILURES_SHOWN:]:
        say(f"... and {len(failures) - _FAILURES_SHOWN:,} more failures; -v shows them.")
    passes = sum(check.outcome == "passed" for check in checks)
    if failures:
        say(plain(f"{count(len(failures), 'check')} failed", "bold red"), f"; {passes:,} passed.")
    else:
        skips = f"; {len(checks) - passes:,} skipped" if passes < len(checks) else ""
        say(plain(f"All {count(passes, 'check')} passed", "bold green"), f"{skips}.")


def _show_in_short(subject: str, checks: list[Check]) -> None:
    """One line for all that passed about a volume or a class."""
    passes = {check.name: check for check in checks if check.outcome == "passed"}
    if "data" in passes:
        _show(passes["data"], passes["data"].detail)
    elif len(passes) == 1:
        [only] = passes.values()
        _show(only, f"{subject}: {only.detail}")
    elif passes:
        first, tests = next(iter(passes.values())), ", ".join(n for n in passes if n != "class")
        _show(first.model_copy(update={"name": "class"}), f"{subject}: {tests}")
    for check in (check for check in checks if check.outcome == "skipped"):
        _show(check, f"{subject}: {check.detail}")


def _short(subject: str) -> str:
    return subject.removeprefix("PersistentVolumeClaim/")


def _show(check: Check, text: str, indent: int = 0) -> None:
    outcome = plain(f"{check.outcome:<8}", _STYLES[check.outcome])
    say(outcome, f"{check.name:<{_NAME_WIDTH - indent}}", text, indent=indent)
