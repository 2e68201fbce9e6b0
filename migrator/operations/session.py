"""Opens a plan with its cluster, journal and lock."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.engine.interrupts import two_stage_interrupts
from migrator.engine.lock import Lock, holder_of_lock
from migrator.migration.context import Run
from migrator.migration.prepare.install import ensure_namespace
from migrator.model.doubts import OBJECTS_UNCHECKED
from migrator.model.errors import BlockedError, ConflictError, MigrateError
from migrator.model.options import MoverOptions
from migrator.model.plan import Plan
from migrator.model.plan_file import journal_path, read_plan
from migrator.model.reporting import RUNNING_COPIES, Reporter
from migrator.model.well_known import STATE_NAMESPACE
from migrator.operations.access import Access
from migrator.operations.clusters import Clusters, connect_for
from migrator.operations.recording import on_record
from migrator.provisioners.catalog import DESTINATIONS
from migrator.state.in_cluster import ClusterStore
from migrator.state.journal import Journal, journal_to_read
from migrator.state.store import Store


@contextmanager
def before_any_change() -> Iterator[None]:
    """Exit code 1 means that work was begun. Until then, a failure only blocks."""
    try:
        yield
    except MigrateError as error:
        if error.exit_code == MigrateError.exit_code:
            raise BlockedError(error.message, error.fix) from None
        raise


@contextmanager
def after_a_change() -> Iterator[None]:
    """Exit code 3 says that nothing was changed."""
    try:
        yield
    except BlockedError as error:
        error.exit_code = MigrateError.exit_code
        raise


def refuse_if_aborted(plan: Plan, store: Store) -> None:
    if store.run().aborted:
        fix = "Make a new plan with `migrate plan`."
        raise BlockedError(
            f"The run of plan {plan.id} was called off.",
            fix if store.run().finalized else "Run `migrate abort` again: it was cut short.",
        )


def progress_of(plan: Plan, plan_path: Path, cluster: Cluster | None) -> Store:
    """The run's records, read once. A login that may only plan goes by the journal."""
    with journal_to_read(journal_path(plan_path), plan.id) as journal:
        if cluster:
            with suppress(ApiError):
                return Store(ClusterStore(cluster, plan.id), journal, plan)
        return Store(None, journal, plan)


def records_at_hand(
    plan: Plan, journal: Journal | None, access: Access, reporter: Reporter
) -> tuple[Store, Clusters | None]:
    """From the cluster where it answers, else from the journal alone."""
    try:
        clusters = connect_for(plan, access)
        return Store(ClusterStore(clusters.home, plan.id), journal, plan), clusters
    except ConflictError:
        raise
    except MigrateError as error:
        reporter.warn("", f"Going by the journal alone. {error.message}")
        return Store(None, journal, plan), None


@contextmanager
def open_run(
    plan_path: Path,
    access: Access,
    reporter: Reporter,
    overrides: Mapping[str, Any] | None = None,
    *,
    read_only: bool = False,
) -> Iterator[Run]:
    """`overrides` are mover options. They add to those of earlier commands."""
    plan = read_plan(plan_path)
    with ExitStack() as stack:
        with before_any_change():
            cluster, old_cluster = connect_for(plan, access)
            path = journal_path(plan_path)
            journal = stack.enter_context(
                journal_to_read(path, plan.id) if read_only else closing(Journal(path, plan.id))
            )
            store = Store(ClusterStore(cluster, plan.id), journal, plan)
            store.check_is_current(plan)
        given = store.run().overrides | dict(overrides or {})
        checked = MoverOptions.checked(given)
        options = plan.options.model_copy(update={key: getattr(checked, key) for key in given})
        DESTINATIONS[options.to].check_options(options)
        options.image = plan.options.image | options.image
        run = Run(plan, options, cluster, store, reporter, access.timeout, old_cluster)
        # A limit suits the hour of one command, and would slow a later window unseen.
        run.overrides = {key: value for key, value in given.items() if key != "bwlimit"}
        store.on_journal_error = run.cancel.set
        yield stack.enter_context(closing(run))


def lock_for(run: Run, command: str) -> list[Lock]:
    """One in each cluster. Fails at once if another run holds one; entering them takes them."""
    assert run.store.journal, "a run that changes things has a journal"
    if not run.reaches_old:
        _go_on_without_the_old_cluster(run, command)
    journal, purpose = run.store.journal.claim(), f"{command} of plan {run.plan.id}"

    def news() -> str:
        return RUNNING_COPIES.dump_json(run.reporter.running_copies()).decode()

    locks = [
        Lock(one.cluster, journal, purpose, run.cancel.set, news) for one in run.in_each_cluster
    ]
    with before_any_change():
        if run.invocation.job:  # Its earlier pod may still be bringing apps up, or have just died.
            run.waiter.until(
                "the lock",
                lambda: (holder := holder_of_lock(run.cluster)) and f"{holder.identity} holds it",
                "Let that run finish.",
            )
            run.store.reload()
        for lock in locks:
            lock.refuse_if_held()
    return locks


def _go_on_without_the_old_cluster(run: Run, command: str) -> None:
    try:
        _ = run.old
    except MigrateError as error:
        if command == "finalize" or (command == "apply" and OBJECTS_UNCHECKED.name in run.accepted):
            run.reporter.warn("", error.message)
            return
        gone = (
            " If it is gone for good, and no pod of it still runs, add --accept "
            f"{OBJECTS_UNCHECKED.name}: that starts the twins that are past their commit."
        )
        raise BlockedError(error.message, "Bring it back." + gone * (command == "apply")) from None


@contextmanager
def exclusively(run: Run, locks: list[Lock]) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(two_stage_interrupts(run.cancel.set))
        with before_any_change():
            for one, lock in zip(run.in_each_cluster, locks, strict=True):
                ensure_namespace(one.cluster, STATE_NAMESPACE, {})
                stack.enter_context(lock)
            # The movers clean up in the cluster, which only the lock's holder may do.
            stack.callback(run.close)
            run.store.begin(run.as_planned)
            run.store.update_run(overrides=run.overrides)
            stack.enter_context(on_record(run))
        for one in run.in_each_cluster:
            one.cluster.wait_for_new_logins(lambda text: run.reporter.warn("", text))
        try:
            yield
        except MigrateError as error:
            # Losing the lock cancels all work, as Ctrl-C does.
            raise next((lock.loss for lock in locks if lock.loss), error) from None
        finally:
            if run.store.journal_error:
                raise run.store.journal_error
