"""Follows a script that runs on a server or in a pod, and gives it orders."""

import time
from collections.abc import Generator
from contextlib import suppress
from typing import NamedTuple, Protocol

from migrator.model.errors import InterruptError, WaitTimeoutError
from migrator.model.units import format_duration
from migrator.transfer.script import Record, RecordReader
from migrator.transfer.transport import Call

LONGEST_SILENCE = 45.0
POLL = 0.1
KILLED = ("137", "143")
"""Exit statuses."""

_SHORTEST_SILENCE = 5.0
_TIME_TO_END = 10.0
_KEPT_STDERR = 4096

Session = Generator[list[Record], Call, None]
"""A running script. It yields the records of each piece of work, and one that ends them with
`done` takes another call, whose one word is its order. Closing it ends the script."""


class Output(NamedTuple):
    stdout: bytes
    stderr: bytes
    has_ended: bool


class Line(Protocol):
    """To a shell that reads its script, and then orders. A cut raises `OSError` or `EOFError`."""

    def send(self, data: bytes) -> None: ...

    def receive(self) -> Output:
        """Waits for `POLL` at most."""

    def end_input(self) -> None: ...


class Ending(NamedTuple):
    call: Call
    """The last that it was given."""
    records: list[Record]
    stderr: str


class Conversation:
    def __init__(self, line: Line, timeout: float, place: str) -> None:
        self._line = line
        self._timeout = timeout
        self._place = place
        self._reader = RecordReader()

    def hold(self, call: Call, script: bytes) -> Generator[list[Record], Call, Ending]:
        # A shell that ends at once, as when sudo refuses, has said why on stderr.
        self._tell(script)
        records, stderr = self._follow(call, is_supervised=False)
        while records and records[-1].name == "done":
            try:
                call = yield records
            except GeneratorExit:
                self._hang_up()
                raise
            self._tell(f"{call.words[0]}\n".encode())
            records, stderr = self._follow(call, is_supervised=True)
        return Ending(call, records, stderr)

    def _tell(self, data: bytes) -> None:
        with suppress(OSError):  # If it has ended, what it said last tells why.
            self._line.send(data)

    def _follow(self, call: Call, *, is_supervised: bool) -> tuple[list[Record], str]:
        stderr, pieces = b"", []
        records = [Record("started", "")] if is_supervised else []
        began = heard = time.monotonic()
        patience = min(max(self._timeout, _SHORTEST_SILENCE), LONGEST_SILENCE)
        while True:
            output = self._line.receive()
            stderr = (stderr + output.stderr)[-_KEPT_STDERR:]
            for record in self._reader.feed(output.stdout):
                if record.name == "ready":
                    self._line.send(b"go\n")
                    is_supervised = True
                elif record.name == "piece":
                    pieces.append(record.value)
                elif record.name == "ask":
                    self._tell(f"{call.answer(record.value, ''.join(pieces))}\n".encode())
                    pieces = []
                elif record.name != "alive" and not call.on_record(record):
                    records += [Record("value", "".join(pieces))] if pieces else []
                    records.append(record)
                    pieces = []
                # After a failure, stderr may still be on its way.
                if record == ("exit", "0") or record.name == "done":
                    return records, ""
            if output.stdout:
                heard = time.monotonic()
            if output.has_ended:
                return records, stderr.decode(errors="replace")
            if call.cancel and call.cancel.is_set():
                if is_supervised:
                    self._hang_up()
                raise InterruptError(f"{call.subject} was interrupted.")
            if time.monotonic() - heard > patience:
                raise TimeoutError(f"no sign of life for {format_duration(patience)}")
            if not call.cancel and time.monotonic() - began > self._timeout:
                raise WaitTimeoutError(
                    f"{call.subject} did not end within {format_duration(self._timeout)}.",
                    f"Check the disks of {self._place}, or raise --timeout.",
                )
            if is_supervised and (order := call.order()):
                self._tell(f"{order}\n".encode())

    def _hang_up(self) -> None:
        """At the end of its input a run ends its processes; this waits until it has."""
        deadline = time.monotonic() + _TIME_TO_END
        with suppress(OSError, EOFError):
            self._line.end_input()
            while time.monotonic() < deadline:
                output = self._line.receive()
                said = {record.name for record in self._reader.feed(output.stdout)}
                if output.has_ended or "exit" in said:
                    return
