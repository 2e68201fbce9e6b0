"""How running work tells the operator what it is doing. A scope is an app's name or a phase."""

from typing import Protocol


class Reporter(Protocol):
    def step(self, scope: str, text: str) -> None: ...

    def detail(self, scope: str, text: str) -> None:
        """Shown only under -v."""

    def note(self, scope: str, text: str) -> None: ...

    def warn(self, scope: str, text: str) -> None: ...

    def transfer(self, claim: str, phase: str, size: int, files: int, total: int | None) -> None:
        """How far one volume's pass has come."""

    def transfer_ended(self, claim: str) -> None: ...
