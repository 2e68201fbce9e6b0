"""`pull`: rebuilds a plan and its journal from the cluster."""

from contextlib import closing
from pathlib import Path

from migrator.model.errors import ConflictError, UsageError
from migrator.model.plan import Plan
from migrator.model.plan_file import journal_path, read_plan_and_edit, write_plan
from migrator.operations.access import Access
from migrator.operations.session import before_any_change
from migrator.operations.status import Status, status_of
from migrator.state.journal import Journal
from migrator.state.store import Store, stored_runs


def pull(out: Path, access: Access, plan_id: str | None) -> tuple[Plan, Status]:
    with before_any_change():
        cluster = access.connect()
        stores = stored_runs(cluster)
    store = _choose(stores, plan_id)
    plan = store.stored_plan()
    _refuse_to_overwrite(out, plan, stores)
    with closing(Journal(journal_path(out), plan.id)) as journal:
        journal.claim()
        write_plan(plan, out)
        store.journal = journal
        store.copy_to_journal()
    if store.journal_error:
        raise store.journal_error
    return plan, status_of(plan, store)


def _choose(stores: dict[str, Store], plan_id: str | None) -> Store:
    unfinished = [found for found, store in stores.items() if not store.run().finalized]
    candidates = (
        [found for found in stores if found == plan_id] if plan_id else unfinished or list(stores)
    )
    if len(candidates) == 1:
        return stores[candidates[0]]
    if not stores:
        raise UsageError(
            "No run has started in this cluster, so there is nothing to pull.",
            "Check --context, or make a plan with `migrate plan`.",
        )
    choices = [
        f"{found} (made {store.stored_plan().created:%Y-%m-%d %H:%M})"
        for found, store in stores.items()
    ]
    raise UsageError(f"This cluster holds the runs {', '.join(choices)}.", "Choose one with --id.")


def _refuse_to_overwrite(out: Path, plan: Plan, stores: dict[str, Store]) -> None:
    try:
        there, _ = read_plan_and_edit(out)
    except UsageError:
        return  # Missing or damaged: that is what pull is for.
    if there.id != plan.id and journal_path(out).exists() and there.id not in stores:
        with closing(Journal(journal_path(out), there.id)) as journal:
            if Store(None, journal).started:
                raise ConflictError(
                    f"{out} holds the started plan {there.id}, which this cluster does not know.",
                    "Pull to another place with --out.",
                )
