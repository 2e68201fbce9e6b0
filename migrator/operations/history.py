"""`history`: the commands that have changed a run."""

from pathlib import Path

from migrator.model.errors import ConflictError, MigrateError
from migrator.model.plan_file import journal_path, read_plan
from migrator.model.reporting import Reporter
from migrator.operations.access import Access
from migrator.operations.session import check_cluster
from migrator.state.history import commands
from migrator.state.in_cluster import ClusterStore
from migrator.state.journal import journal_to_read
from migrator.state.records import CommandRecord
from migrator.state.store import Store


def read_history(
    plan_path: Path, access: Access, reporter: Reporter
) -> tuple[str, list[CommandRecord]]:
    """With the plan's id. From the cluster where it answers, else from the journal alone."""
    plan = read_plan(plan_path)
    with journal_to_read(journal_path(plan_path), plan.id) as journal:
        try:
            cluster = access.connect()
            check_cluster(cluster, plan)
            store = Store(ClusterStore(cluster, plan.id), journal)
        except ConflictError:
            raise
        except MigrateError as error:
            reporter.warn("", f"Going by the journal alone. {error.message}")
            store = Store(None, journal)
    return plan.id, commands(store)
