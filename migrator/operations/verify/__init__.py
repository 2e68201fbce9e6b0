"""`verify`: checks the result of a run, then tests each class with test claims and pods."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from migrator.cluster.client import Cluster
from migrator.engine.interrupts import two_stage_interrupts
from migrator.migration.live.snapshots import SnapshotReader
from migrator.model import kinds
from migrator.model.errors import BlockedError, InterruptError, MigrateError, UsageError
from migrator.model.folders import Folder
from migrator.model.objects import Obj, Ref, name_of
from migrator.model.options import Options
from migrator.model.reporting import Reporter
from migrator.model.units import count, listed
from migrator.model.waiting import Waiter
from migrator.operations.access import Access
from migrator.operations.session import before_any_change, open_run, refuse_if_aborted
from migrator.operations.unlocked import Ask, refuse_during_a_run
from migrator.operations.verify.bench import Bench
from migrator.operations.verify.data import check_data
from migrator.operations.verify.health import check_health
from migrator.operations.verify.reach import fall_back_on_jobs, require_reach
from migrator.operations.verify.results import Check, failed, passed
from migrator.operations.verify.sweeping import leftovers, sweep
from migrator.operations.verify.trial import Trial
from migrator.planning.exports import export_of_class
from migrator.planning.placement import inherit_placement
from migrator.planning.view import View
from migrator.state.records import Receipt
from migrator.transfer.movers import open_mover

_FIRST = b"\nStopping, and removing the test objects. Once more exits at once.\n"
_SECOND = b"\nExiting. The next `migrate verify` removes what is left.\n"


def verify_plan(
    plan_path: Path,
    class_names: Sequence[str],
    namespace: str | None,
    overrides: Mapping[str, Any],
    access: Access,
    reporter: Reporter,
    confirm: Ask,
    *,
    accepted: frozenset[str],
    quick: bool,
) -> tuple[list[Check], list[Receipt]]:
    with open_run(plan_path, access, reporter, overrides, read_only=True) as run:
        run.accepted = accepted
        refuse_if_aborted(run.plan, run.store)
        if not run.store.started:
            raise BlockedError(
                "The run has not started, so there is no result to verify.",
                "Run `migrate apply`, or test a class as it is with `migrate verify --class NAME`.",
            )
        with before_any_change():
            refuse_during_a_run(run.cluster)
            checks = check_health(run)
        view = run.view()
        wrong = {check.subject for check in checks if check.outcome == "failed"}
        sound = [m.name for m in run.plan.classes if str(Ref.of(m.manifest)) not in wrong]
        classes = _classes(view, class_names or sound)
        if not namespace:
            # Pull secrets are in the install namespace; a chart may have gone elsewhere.
            home = run.options.install_namespace
            namespace = home if run.cluster.get(kinds.NAMESPACE.ref(home)) else "default"
        run.options.install_namespace = _existing(run.cluster, namespace)
        fall_back_on_jobs(run, _exports_of(view, classes))
        bench = Bench(run.cluster, view, run.options, run.mover, run.waiter, reporter)
        trials = _test_classes(bench, classes, confirm)
        for check in (check for check in checks + trials if check.outcome == "failed"):
            reporter.warn("", f"{check.subject}: {check.detail}")  # The rest may take hours.
        return checks + check_data(run, quick=quick) + trials, run.store.receipts()


def verify_classes(
    class_names: Sequence[str],
    namespace: str | None,
    overrides: Mapping[str, Any],
    access: Access,
    reporter: Reporter,
    confirm: Ask,
) -> list[Check]:
    options = Options.checked(dict(overrides))
    cluster = access.connect()
    with before_any_change():
        refuse_during_a_run(cluster)
        view = View(SnapshotReader(cluster).whole_cluster())
        options.install_namespace = _existing(cluster, namespace or "default")
    serving = {one["provisioner"] for one in _classes(view, class_names)}
    options = inherit_placement(view, options, serving)[0]
    classes = _classes(view, class_names)
    waiter = Waiter(access.timeout, tell=lambda text: reporter.note("", text))
    mount_options = {
        export.server: found.get("mountOptions") or []
        for found in classes
        if (export := export_of_class(view, found))
    }
    with closing(open_mover(options, cluster, waiter.uninterruptible(), mount_options)) as mover:
        return _test_classes(
            Bench(cluster, view, options, mover, waiter, reporter), classes, confirm
        )


def _existing(cluster: Cluster, namespace: str) -> str:
    if not cluster.get(kinds.NAMESPACE.ref(namespace)):
        raise UsageError(f"There is no namespace {namespace}.", "Name one that exists with -n.")
    return namespace


def _classes(view: View, names: Sequence[str]) -> list[Obj]:
    classes = []
    for name in dict.fromkeys(names):
        if not (found := view.storage_class(name)):
            known = listed(sorted(map(name_of, view.snapshot.all(kinds.STORAGE_CLASS))), 8)
            raise UsageError(f"There is no class {name}.", f"This cluster has: {known or 'none'}.")
        if found["provisioner"] == "kubernetes.io/no-provisioner":
            raise UsageError(
                f"The class {name} has no provisioner, so there is nothing to test.",
                "`migrate doctor` says why a claim does not bind to a hand-written PV.",
            )
        classes.append(found)
    return classes


def _exports_of(view: View, classes: list[Obj]) -> list[Folder]:
    return sorted({export for one in classes if (export := export_of_class(view, one))})


def _test_classes(bench: Bench, classes: list[Obj], confirm: Ask) -> list[Check]:
    exports = _exports_of(bench.view, classes)
    with before_any_change():
        left = leftovers(bench.cluster)
    if not (classes or left):
        return []
    summary = [
        f"Test {Ref.of(found)} with claims and pods in namespace "
        f"{bench.options.install_namespace}, then remove them and their folders."
        for found in classes
    ]
    if left:
        summary.append(f"Remove {count(len(left), 'object')} that an earlier verify left.")
    servers = list(dict.fromkeys(bench.mover.describe(export.server) for export in exports))
    confirm(bench.cluster.identity, servers, summary)
    checks: list[Check] = []
    with two_stage_interrupts(bench.waiter.cancel.set, _FIRST, _SECOND):
        require_reach(bench, exports)
        try:
            # They may be what fills the quota.
            if left:
                sweep(bench, exports)
            for found in classes:
                checks += Trial(bench, found).run()
        finally:
            checks.append(_clean_up(bench, exports))
    if bench.waiter.cancel.is_set():
        raise InterruptError()
    return checks


def _clean_up(bench: Bench, exports: list[Folder]) -> Check:
    bench.reporter.step("", "Removing the test objects and folders")
    try:
        sweep(bench, exports)
    except MigrateError as error:
        fix = f"{error.fix} The next `migrate verify` removes what is left.".strip()
        bench.reporter.warn("", f"Test objects remain. {error.message}")
        return failed("clean-up", "Test objects and folders", error.message, fix)
    return passed("clean-up", "Test objects and folders", "nothing is left")
