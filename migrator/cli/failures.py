"""Prints an expected failure: the object, the cause, and what to do next."""

import re

import click

from migrator.cli.output import plain, say, show_findings
from migrator.model.doubts import DOUBTS
from migrator.model.errors import AppsError, FindingsError, MigrateError
from migrator.model.units import listed

_APPS_SHOWN = 20


def show_failure(error: MigrateError) -> None:
    if isinstance(error, FindingsError):
        show_findings(error.findings, stderr=True)
    if isinstance(error, AppsError):
        by_cause: dict[tuple[str, str], list[str]] = {}
        for name, failure in error.failures.items():
            by_cause.setdefault((failure.message, failure.fix), []).append(name)
        for (message, fix), names in list(by_cause.items())[:_APPS_SHOWN]:
            say(plain(f"{listed(names)}: ", "bold"), message, stderr=True)
            if fix:
                say(plain("Fix: ", "bold"), fix, indent=2, stderr=True)
    say(plain("Error: ", "bold red"), error.message, stderr=True)
    offered = {code for fix in _fixes_in(error) for code in re.findall(r"--accept ([\w-]+)", fix)}
    has_a_plan = click.get_current_context().invoked_subcommand != "restore"
    if has_a_plan and offered - {code.name for code in DOUBTS}:
        say("--accept is an option of `migrate plan --refresh`.", stderr=True)
    if error.fix:
        say(plain("Next: ", "bold"), error.fix, stderr=True)


def _fixes_in(error: MigrateError) -> list[str]:
    if isinstance(error, FindingsError):
        return [finding.fix for finding in error.findings]
    return [each.fix for each in error.failures.values()] if isinstance(error, AppsError) else []
