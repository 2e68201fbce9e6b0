"""Shows running work: live bars on a terminal, plain lines elsewhere."""

import threading
import time
from dataclasses import dataclass
from typing import Self

from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Column

from migrator.cli.output import console, plain, say
from migrator.model.reporting import RunningCopy

_LINE_EVERY = 10.0


@dataclass
class _Transfer:
    began: float
    told: float
    bar: TaskID
    latest: RunningCopy | None = None


class ConsoleReporter:
    def __init__(self, *, verbose: bool = False) -> None:
        self._verbose = verbose
        self._turn = threading.Lock()
        self._transfers: dict[str, _Transfer] = {}
        self._live = console(stderr=True).is_terminal
        self._bars = Progress(
            TextColumn(
                "{task.description}", markup=False, table_column=Column(max_width=22, no_wrap=True)
            ),
            BarColumn(bar_width=8),
            TextColumn("{task.fields[figures]}", markup=False),
            console=console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not self._live,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        if self._live:
            self._bars.stop()

    def step(self, scope: str, text: str) -> None:
        self._line(scope, text, "")

    def detail(self, scope: str, text: str) -> None:
        if self._verbose:
            self.note(scope, text)

    def note(self, scope: str, text: str) -> None:
        self._line(scope, text, "dim")

    def warn(self, scope: str, text: str) -> None:
        self._line(scope, f"warning: {text}", "yellow")

    def transfer(self, claim: str, phase: str, size: int, files: int, total: int | None) -> None:
        now = time.monotonic()
        with self._turn:
            if claim not in self._transfers:
                if self._live:
                    self._bars.start()
                self._transfers[claim] = _Transfer(
                    now, now, self._bars.add_task(claim, total=total, figures="")
                )
            transfer = self._transfers[claim]
            transfer.latest = RunningCopy(
                claim=claim,
                phase=phase,
                bytes=size,
                files=files,
                total_bytes=total,
                seconds=round(now - transfer.began, 2),
            )
            figures = str(transfer.latest)
            self._bars.update(transfer.bar, completed=size, figures=figures)
            due = not self._live and now - transfer.told > _LINE_EVERY
            if due:
                transfer.told = now
        if due:
            self.note(claim, figures)

    def transfer_ended(self, claim: str) -> None:
        with self._turn:
            if transfer := self._transfers.pop(claim, None):
                self._bars.remove_task(transfer.bar)
            if self._live and not self._transfers:
                self._bars.stop()

    def running_copies(self) -> list[RunningCopy]:
        with self._turn:
            return [one.latest for one in self._transfers.values() if one.latest]

    def _line(self, scope: str, text: str, style: str) -> None:
        label = plain(f"{scope}: " if scope else "", "bold")
        say(plain(time.strftime("%H:%M:%S "), "dim"), label, plain(text, style), stderr=True)
