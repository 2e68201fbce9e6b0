"""Results go to stdout and progress to stderr. Text from a cluster is never markup."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from migrator.cli.advice import fitted
from migrator.model.documents import to_yaml
from migrator.model.findings import Finding

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_SEVERITY_STYLES = {"error": "bold red", "warning": "yellow", "info": "cyan"}
_FINDINGS_OF_A_KIND = 5
_WIDTH_OF_A_LOG = 160
_GAP = 2


@cache
def console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not is_terminal and "COLUMNS" not in os.environ:
        made.width = _WIDTH_OF_A_LOG
    return made


def plain(text: object, style: str = "") -> Text:
    """With control characters shown instead of obeyed, and advised commands made whole."""
    return verbatim(fitted(str(text)), style)


def verbatim(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], text), style=style)


def say(*parts: str | Text, indent: int = 0, stderr: bool = False) -> None:
    """Wrapped on a terminal. In a log a line stays whole, to be searched and pasted."""
    target = console(stderr=stderr)
    line = Text.assemble(*(part if isinstance(part, Text) else plain(part) for part in parts))
    if target.is_terminal:
        target.print(Padding(line, (0, 0, 0, indent), expand=False) if indent else line)
    else:
        click.echo(" " * indent + line.plain, err=stderr)


def show_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(heading, overflow="fold", justify="right" if heading in right else "left")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    console().print(table)


def fits(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bool:
    """Whether a table needs no cell folded."""
    widths = (
        max(len(line) for cell in column for line in str(cell).split("\n"))
        for column in zip(headings, *rows, strict=True)
    )
    return sum(widths) + _GAP * (len(headings) - 1) <= console().width


def show_findings(
    findings: Sequence[Finding], *, everything: bool = False, stderr: bool = False
) -> None:
    blocked_by: dict[Finding, list[str]] = {}
    for finding in findings:
        apps = blocked_by.setdefault(finding.model_copy(update={"app": None}), [])
        apps += [finding.app] if finding.app and finding.severity == "error" else []
    shown: dict[str, int] = {}
    for finding, apps in blocked_by.items():
        shown[finding.code] = shown.get(finding.code, 0) + 1
        if everything or shown[finding.code] <= _FINDINGS_OF_A_KIND:
            label = plain(f"{finding.severity} {finding.code}", _SEVERITY_STYLES[finding.severity])
            blocks = f" ({'apps' if apps[1:] else 'app'} {', '.join(apps)})" if apps else ""
            say(label, f"  {finding.object}{blocks}", stderr=stderr)
            say(finding.message, indent=2, stderr=stderr)
            if finding.evidence:
                say(plain("Evidence: ", "dim"), finding.evidence, indent=2, stderr=stderr)
            say(plain("Fix: ", "bold"), finding.fix, indent=2, stderr=stderr)
    for code, number in shown.items():
        if not everything and number > _FINDINGS_OF_A_KIND:
            say(
                f"... and {number - _FINDINGS_OF_A_KIND:,} more {code}; -v or -o json shows them.",
                stderr=stderr,
            )


def show_result(output: str, data: Callable[[], Any], as_table: Callable[[], None]) -> None:
    if output == "json":
        click.echo(json.dumps(data(), indent=2))
    elif output == "yaml":
        click.echo(to_yaml(data()), nl=False)
    else:
        as_table()
