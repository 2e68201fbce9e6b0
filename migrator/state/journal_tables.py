"""The journal's tables. A change here needs a new JOURNAL_FORMAT and a tested migration."""

from datetime import datetime

from sqlmodel import Field, SQLModel

JOURNAL_FORMAT = 3
"""It rises with the records' format too, so that no release opens records it would misread."""


class Entry(SQLModel, table=True):
    """A record of the run, as JSON."""

    plan: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    body: str


class Event(SQLModel, table=True):
    id: int | None = Field(default=None, primary_key=True)
    plan: str = Field(index=True)
    at: datetime
    scope: str
    step: str
    outcome: str
    """`begun`, `done`, `failed`, or `warning`."""
    text: str
