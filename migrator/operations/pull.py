"""`pull`: rebuilds a plan and its journal from the cluster."""

from contextlib import closing
from pathlib import Path

from migrator.cluster.records import RecordStore, stored_plan_ids
from migrator.journal.journal import Journal
from migrator.model.errors import ConflictError, UsageError
from migrator.model.plan import Plan
from migrator.model.plan_file import journal_path, read_plan_and_edit, write_plan
from migrator.operations.access import Access
from migrator.operations.session import before_any_change
from migrator.operations.status import Status, status_of
from migrator.steps.ledger import Ledger


def pull(out: Path, access: Access, plan_id: str | None) -> tuple[Plan, Status]:
    with before_any_change():
        cluster = access.connect()
        ledgers = {
            found: Ledger(RecordStore(cluster, found), None) for found in stored_plan_ids(cluster)
        }
    ledger = _choose(ledgers, plan_id)
    plan = ledger.stored_plan()
    _refuse_to_overwrite(out, plan, ledgers)
    with closing(Journal(journal_path(out), plan.id)) as journal:
        journal.claim()
        write_plan(plan, out)
        ledger.journal = journal
        ledger.copy_to_journal()
    if ledger.journal_error:
        raise ledger.journal_error
    return plan, status_of(plan, ledger)


def _choose(ledgers: dict[str, Ledger], plan_id: str | None) -> Ledger:
    unfinished = [found for found, ledger in ledgers.items() if not ledger.run().finalized]
    candidates = (
        [found for found in ledgers if found == plan_id] if plan_id else unfinished or list(ledgers)
    )
    if len(candidates) == 1:
        return ledgers[candidates[0]]
    if not ledgers:
        raise UsageError(
            "No run has started in this cluster, so there is nothing to pull.",
            "Check --context, or make a plan with `migrate plan`.",
        )
    choices = [
        f"{found} (made {ledger.stored_plan().created:%Y-%m-%d %H:%M})"
        for found, ledger in ledgers.items()
    ]
    raise UsageError(f"This cluster holds the runs {', '.join(choices)}.", "Choose one with --id.")


def _refuse_to_overwrite(out: Path, plan: Plan, ledgers: dict[str, Ledger]) -> None:
    try:
        there, _ = read_plan_and_edit(out)
    except UsageError:
        return  # Missing or damaged: that is what pull is for.
    if there.id != plan.id and journal_path(out).exists() and there.id not in ledgers:
        with closing(Journal(journal_path(out), there.id)) as journal:
            if Ledger(None, journal).started:
                raise ConflictError(
                    f"{out} holds the started plan {there.id}, which this cluster does not know.",
                    "Pull to another place with --out.",
                )
