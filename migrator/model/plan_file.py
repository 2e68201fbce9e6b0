"""A plan on disk."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from migrator.model.documents import MAX_PLAN_BYTES, parse_documents, read_bytes, to_yaml
from migrator.model.errors import UsageError
from migrator.model.plan import PLAN_FORMAT, Plan
from migrator.model.plan_edits import Edit, checksums_of, find_edit
from migrator.model.upgrades import predates_checksums, upgraded_plan
from migrator.model.validation import explain

_HEADER = """\
# A plan made by `migrate plan`. To change it, give other options to `migrate plan --refresh`, or
# edit `options:` below and then run that. Any other edit is refused.
"""
_CHECKSUMS = "checksums"


def journal_path(plan_path: Path) -> Path:
    return plan_path.with_suffix(".db")


def read_plan(path: Path) -> Plan:
    plan, edit = read_plan_and_edit(path)
    if edit:
        raise edit_refused(path, edit)
    return plan


def edit_refused(path: Path, edit: Edit) -> UsageError:
    fixes = {
        "options": "Run `migrate plan --refresh` to plan with these options, or undo the edit.",
        "result": "Undo the edit: `migrate pull` restores a plan whose run has started, and "
        "`migrate plan` makes any other anew. To leave a claim out or change its route, add "
        "`claim-routes: {NS/CLAIM: skip}` to the plan's `options:` or to a --config file. For that "
        "or any other option, run `migrate plan --refresh`.",
    }
    return UsageError(f"The plan {path} was edited: {edit.evidence}.", fixes[edit.part])


def read_plan_and_edit(path: Path) -> tuple[Plan, Edit | None]:
    """For the commands that replace the file. No other may act on an edited plan."""
    if not path.exists():
        raise UsageError(
            f"There is no plan at {path}.",
            "Make one with `migrate plan`, or fetch a started one with `migrate pull`.",
        )
    documents = parse_documents(read_bytes(str(path), "plan", MAX_PLAN_BYTES), str(path))
    document = documents[0] if len(documents) == 1 else None
    checksums = document.pop(_CHECKSUMS, None) if isinstance(document, dict) else None
    written = _as_written(document, str(path))
    is_unchecked = checksums is None and predates_checksums(written)
    return upgraded_plan(written), None if is_unchecked else find_edit(written, checksums)


def plan_from(document: Any, origin: str) -> Plan:
    return upgraded_plan(_as_written(document, origin))


def _as_written(document: Any, origin: str) -> Plan:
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


def with_checksums(document: dict[str, Any]) -> dict[str, Any]:
    """They are taken from the plan as it will be read back, as validation may convert values."""
    return document | {_CHECKSUMS: checksums_of(Plan.model_validate(document))}


def write_plan(plan: Plan, path: Path) -> None:
    draft = path.with_name(f".{path.name}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8") as file:
            file.write(_HEADER + to_yaml(with_checksums(stored_form(plan))))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UsageError(
            f"Cannot write the plan {path}: {error.strerror}.", "Name another place with --out."
        ) from None
