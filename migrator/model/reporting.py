"""How running work tells the operator what it is doing. A scope is an app's name or a phase."""

import math
from typing import Protocol

from pydantic import BaseModel, TypeAdapter, computed_field

from migrator.model.units import count, format_bytes, format_duration


class RunningCopy(BaseModel):
    """How far one volume's pass has come."""

    claim: str
    phase: str
    bytes: int
    files: int
    total_bytes: int | None
    """Known for a first copy."""
    seconds: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def percent(self) -> int | None:
        is_known = self.total_bytes and self.phase == "copying"
        return min(100 * self.bytes // (self.total_bytes or 1), 100) if is_known else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def bytes_per_second(self) -> int | None:
        is_known = self.bytes and self.seconds > 0.5 and self.phase == "copying"
        return math.ceil(self.bytes / self.seconds) if is_known else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def seconds_left(self) -> float | None:
        left = (self.total_bytes or 0) - self.bytes
        return (
            round(left / self.bytes_per_second, 1) if self.bytes_per_second and left > 0 else None
        )

    def __str__(self) -> str:
        parts = [format_bytes(self.bytes), count(self.files, "file")]
        if self.phase != "copying":
            return ", ".join([self.phase, *(parts if self.bytes else parts[1:])])
        if self.percent is not None:
            parts.insert(0, f"{self.percent}%")
        if self.bytes_per_second:
            parts.append(f"{format_bytes(self.bytes_per_second)}/s")
        if self.seconds_left:
            parts.append(f"{format_duration(self.seconds_left)} left")
        return ", ".join(parts)


RUNNING_COPIES = TypeAdapter(list[RunningCopy])


class Reporter(Protocol):
    def step(self, scope: str, text: str) -> None: ...

    def detail(self, scope: str, text: str) -> None:
        """Shown only under -v."""

    def note(self, scope: str, text: str) -> None: ...

    def warn(self, scope: str, text: str) -> None: ...

    def transfer(
        self, claim: str, phase: str, size: int, files: int, total: int | None
    ) -> None: ...

    def transfer_ended(self, claim: str) -> None: ...

    def running_copies(self) -> list[RunningCopy]: ...
