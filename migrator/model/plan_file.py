"""A plan on disk."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from migrator.model.documents import MAX_PLAN_BYTES, parse_documents, read_bytes, to_yaml
from migrator.model.errors import UsageError
from migrator.model.plan import PLAN_FORMAT, Plan
from migrator.model.validation import explain

_HEADER = """\
# A plan made by `migrate plan`. Read it freely; to change it, change the options or the
# cluster and run `migrate plan` again (with --refresh once the run has started).
"""


def journal_path(plan_path: Path) -> Path:
    return plan_path.with_suffix(".db")


def read_plan(path: Path) -> Plan:
    if not path.exists():
        raise UsageError(
            f"There is no plan at {path}.",
            "Make one with `migrate plan`, or fetch a started one with `migrate pull`.",
        )
    documents = parse_documents(read_bytes(str(path), "plan", MAX_PLAN_BYTES), str(path))
    return plan_from(documents[0] if len(documents) == 1 else None, str(path))


def plan_from(document: Any, origin: str) -> Plan:
    again = "Make it again with `migrate plan`, or fetch a started one with `migrate pull`."
    if not isinstance(document, dict) or not str(document.get("format")).isdecimal():
        raise UsageError(f"{origin} is not a plan.", again)
    if int(document["format"]) > PLAN_FORMAT:
        raise UsageError(
            f"{origin} has format {document['format']}; this release reads up to {PLAN_FORMAT}.",
            "Upgrade migrate.",
        )
    try:
        return Plan.model_validate(document)
    except ValidationError as error:
        raise UsageError(f"The plan {origin} is damaged: {explain(error)}.", again) from None


def stored_form(plan: Plan) -> dict[str, Any]:
    """Defaults are left out for the reader's sake, so a default is part of the format."""
    return {"format": plan.format} | plan.model_dump(mode="json", exclude_defaults=True)


def write_plan(plan: Plan, path: Path) -> None:
    draft = path.with_name(f".{path.name}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8") as file:
            file.write(_HEADER + to_yaml(stored_form(plan)))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UsageError(
            f"Cannot write the plan {path}: {error.strerror}.", "Name another place with --out."
        ) from None
