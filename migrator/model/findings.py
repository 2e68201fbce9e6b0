"""Findings: what a check saw, and what to do about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class Finding(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    code: str
    severity: Severity
    object: str
    message: str
    fix: str
    evidence: str | None = None
    app: str | None = None
    """The app that an error blocks. An error with no app blocks the whole plan."""


CODES: dict[str, "Code"] = {}


@dataclass(frozen=True)
class Code:
    """One kind of finding, declared beside the check that raises it."""

    name: str
    severity: Severity
    meaning: str
    waivable: bool = False

    def __post_init__(self) -> None:
        if CODES.setdefault(self.name, self) != self:
            raise ValueError(f"finding code {self.name} is declared twice")

    def at(self, subject: object, message: str, fix: str, evidence: str | None = None) -> Finding:
        return Finding(
            code=self.name,
            severity=self.severity,
            object=str(subject),
            message=message,
            fix=fix,
            evidence=evidence,
        )


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def for_app(app: str | None, findings: Iterable[Finding]) -> list[Finding]:
    return [finding.model_copy(update={"app": app}) for finding in findings]


def waive(findings: Iterable[Finding], accepted: Iterable[str]) -> list[Finding]:
    """Turns the errors that the operator accepted into warnings."""
    waived = {name for name in accepted if name in CODES and CODES[name].waivable}
    return [
        finding.model_copy(update={"severity": "warning", "fix": "Accepted with --accept."})
        if finding.code in waived
        else finding
        for finding in findings
    ]


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: SEVERITIES.index(finding.severity))
