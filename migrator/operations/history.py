"""`history`: the commands that have changed a run."""

from pathlib import Path

from migrator.model.plan_file import journal_path, read_plan
from migrator.model.reporting import Reporter
from migrator.operations.access import Access
from migrator.operations.session import records_at_hand
from migrator.state.history import commands
from migrator.state.journal import journal_to_read
from migrator.state.records import CommandRecord


def read_history(
    plan_path: Path, access: Access, reporter: Reporter
) -> tuple[str, list[CommandRecord]]:
    """With the plan's id."""
    plan = read_plan(plan_path)
    with journal_to_read(journal_path(plan_path), plan.id) as journal:
        store, _ = records_at_hand(plan, journal, access, reporter)
    return plan.id, commands(store)
