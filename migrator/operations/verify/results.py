"""The outcome of each thing that `verify` checks."""

from typing import Literal

from pydantic import BaseModel


class Check(BaseModel):
    name: str
    subject: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str
    fix: str = ""


def passed(name: str, subject: object, detail: str) -> Check:
    return Check(name=name, subject=str(subject), outcome="passed", detail=detail)


def failed(name: str, subject: object, detail: str, fix: str) -> Check:
    return Check(name=name, subject=str(subject), outcome="failed", detail=detail, fix=fix)


def skipped(name: str, subject: object, detail: str) -> Check:
    return Check(name=name, subject=str(subject), outcome="skipped", detail=detail)
