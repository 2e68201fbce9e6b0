"""`finalize`: deletes what a rollback would have needed."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from migrator.diagnosis.server import Verdict
from migrator.engine.runner import run_steps
from migrator.engine.scheduler import for_each
from migrator.engine.step import Step
from migrator.migration import awaiting_git
from migrator.migration.context import AppMove, Run
from migrator.migration.cutover import twins
from migrator.migration.finalize import finalizing, source_deletion
from migrator.migration.finalize.steps import (
    RESTORE_CLASSES_STEP,
    SWEEP_STEP,
    finalize_steps,
    retire_steps,
)
from migrator.migration.passes import VOLUMES_AT_ONCE
from migrator.migration.prepare import storage_classes
from migrator.model.errors import AppsError, BlockedError, MigrateError
from migrator.model.parallel import each
from migrator.model.plan import App, Volume, on_nfs
from migrator.model.units import count, listed
from migrator.operations.access import Access
from migrator.operations.choosing import choose_apps
from migrator.operations.doctor.server import examine_server
from migrator.operations.next_step import next_step
from migrator.operations.outcome import Confirm, Preview, attempt, servers_of
from migrator.operations.session import (
    after_a_change,
    before_any_change,
    exclusively,
    lock_for,
    refuse_if_aborted,
)
from migrator.planning.leaving import users_of_server
from migrator.planning.selection import Selection
from migrator.routes import Does
from migrator.state.records import Receipt

_APPS_AT_ONCE = 8


class Finalize:
    def __init__(
        self, run: Run, only: Sequence[str], exclude: Sequence[str], delete_sources: bool
    ) -> None:
        self._run = run
        self._plan = run.plan
        self._delete_sources = delete_sources
        self._receipts: dict[str, Receipt] = {}
        self._chosen = choose_apps(run.plan, only, exclude)

    def _apps(self) -> list[App]:
        store = self._run.store
        refuse_if_aborted(self._plan, store)
        if not store.started:
            raise BlockedError(
                "The run has not started, so there is nothing to finalize.", "Run `migrate apply`."
            )
        for app in self._chosen:
            record = store.app(app.name)
            if record.cutover or record.state not in ("migrated", "rolled-back", "finalized"):
                raise BlockedError(
                    f"{app.name} is {'blocked' if self._plan.is_blocked(app) else record.state}: "
                    "only an app that is migrated or rolled back can be finalized.",
                    f"Leave it out with --exclude {app.name}, or go on with the migration. "
                    + next_step(self._plan, store),
                )
        return self._chosen

    def _ends_the_run(self) -> bool:
        chosen = {app.name for app in self._chosen}
        return all(
            a.name in chosen or self._run.store.app(a.name).state == "finalized"
            for a in self._plan.apps
        )

    def _doomed(self) -> dict[str, list[Volume]]:
        """By app: the volumes whose old folders are to be deleted."""
        moves = [AppMove(self._run, app) for app in self._apps()] if self._delete_sources else []
        return {
            move.app.name: found
            for move in moves
            if (found := source_deletion.sources_to_delete(move))
        }

    def _check(self, *, probe_server: bool = True) -> None:
        run = self._run
        moves = [AppMove(run, app) for app in self._apps()]
        with before_any_change():
            for move in self._plan.handovers:
                was_ours = move.source in run.store.run().handed_over
                if was_ours and not storage_classes.went_to_another_plan(run, move):
                    storage_classes.check_class(run, move)
            for moved in (m for m in moves if m.app.twin and m.record.side == "new"):
                if run.reaches_old and (cause := twins.why_it_runs(moved, "old")):
                    raise BlockedError(cause, "Scale it to zero there, then run `migrate verify`.")
            due = [
                (move, volume)
                for move in moves
                for volume in source_deletion.sources_to_delete(move)
            ]
            if due and self._delete_sources and probe_server:
                run.view(max_age=0)
                each(lambda pair: self._compare(*pair), due, VOLUMES_AT_ONCE)

    def _compare(self, move: AppMove, volume: Volume) -> None:
        if receipt := source_deletion.compare_with_copy(move, volume):
            self._receipts[volume.pv] = receipt

    def _preview(self) -> Preview:
        run, apps, doomed = self._run, self._apps(), self._doomed()
        summary = [f"Finalize {count(len(apps), 'app')}. After this there is no rollback."]
        kept = [str(f) for app in apps for f in AppMove(run, app).replaced_files]
        if kept:
            summary.append(
                f"What sync-backs and second copies replaced will be DELETED: {listed(kept)}."
            )
        volumes = [volume for some in doomed.values() for volume in some]
        if folders := on_nfs(volumes):
            summary.append(f"{count(len(folders), 'old folder')} will be DELETED for good.")
        if pvs := [volume.pv for volume in volumes if volume not in folders]:
            summary.append(f"The old PVs {listed(pvs)} will be DELETED for good, with their disks.")
        summary += [
            f"{listed(volume.excludes, len(volume.excludes))} of {volume.claim} was left out of "
            "the copy, and will be DELETED with no other copy."
            for volume in volumes
            if volume.excludes
        ]
        sections: list[tuple[str, list[Step[Any]]]] = [("Classes", [RESTORE_CLASSES_STEP])]
        sections += [
            (f"Finalize {a.name}", finalize_steps(self._plan, a, doomed.get(a.name, [])))
            for a in apps
        ]
        if self._ends_the_run():
            summary += self._retirements()
            if awaited := run.store.pauses().awaited_in_git:
                summary.append(f"Argo CD will be resumed, which needs {listed(awaited)} in Git.")
            sections.append(("Retire", retire_steps(self._plan)))
        return Preview(
            summary, sections, servers_of(run, [app for app in apps if app.name in doomed])
        )

    def _retirements(self) -> Iterator[str]:
        for old in self._plan.legacy:
            if self._run.cluster.is_gone(old.ref, old.uid):
                continue
            if doubt := finalizing.why_not_a_provisioner(self._run, old):
                yield f"{old.ref} stays: {doubt}."
            elif old.managed_by:
                yield f"The provisioner {old.ref} stays: it belongs to {old.managed_by[0]}."
            else:
                yield f"The provisioner {old.ref} will be DELETED, if no PV needs it."

    def dry_run(self) -> Preview:
        # Probing through Jobs would write to the cluster.
        can_probe = not self._run.copies_by_jobs
        self._check(probe_server=can_probe)
        preview = self._preview()
        if not can_probe and self._doomed():
            preview.unchecked.append(
                "A dry run starts no Job, so it was not checked that the old folders are safe to "
                "delete. The real run checks that first."
            )
        return preview

    def __call__(self, confirm: Confirm) -> None:
        run = self._run
        locks = lock_for(run, "finalize")
        confirm(self._preview())
        with exclusively(run, locks), ExitStack() as begun:
            self._check()
            if self._ends_the_run():
                awaiting_git.resume_or_refuse(run)
            begun.enter_context(after_a_change())
            for pv, receipt in self._receipts.items():
                if not run.store.receipt(pv):
                    run.store.save(f"receipt/{pv}", receipt)
            run_steps(run, [RESTORE_CLASSES_STEP], "finalize")

            def finalize(move: AppMove) -> None:
                doomed = source_deletion.sources_to_delete(move) if self._delete_sources else []
                run_steps(move, finalize_steps(self._plan, move.app, doomed))

            def one(app: App) -> None:
                attempt(AppMove(run, app), finalize, records_failure=False)

            if failures := for_each(self._apps(), one, _APPS_AT_ONCE):
                raise AppsError(
                    failures, changed=True, fix="When that is fixed, run `migrate finalize` again."
                )
            if self._ends_the_run():
                run_steps(run, [SWEEP_STEP, *retire_steps(self._plan)], "finalize")


def verdicts_after(run: Run, access: Access) -> list[Verdict]:
    """On each server that the run has left. A failure here is no failure of `finalize`."""
    if run.plan.options.has_twins or run.plan.is_a_restore:
        return []
    moved = [volume for volume in run.plan.volumes if volume.app]
    left = {volume.folder.server for volume in on_nfs(moved)} | set(
        run.plan.options.from_server[:1]
    )
    left -= {
        run.plan.destination_of(volume).server
        for volume in moved
        if volume.does(Does.RESTART | Does.CHANGE_OWNER)
    }
    has_login = bool(run.options.ssh) or any(
        AppMove(run, app).volumes(Does.HAS_COPY) for app in run.plan.apps
    )
    verdicts: list[Verdict] = []
    for server in sorted(left) if run.store.run().finalized else []:
        if any(server in verdict.other_names for verdict in verdicts):
            continue
        if staying := _meant_to_stay(run, server):
            run.reporter.note(
                "",
                f"This run did not move {listed(staying)}, on {server}. Before you switch that "
                f"server off, run `migrate doctor --server {server}`.",
            )
            continue
        try:
            verdicts.append(
                examine_server(
                    [server],
                    access,
                    (),
                    run.options,
                    run.reporter,
                    accepted=run.accepted,
                    folders=has_login,
                    quick=True,
                )
            )
        except MigrateError as error:
            run.reporter.warn(
                "",
                f"{server} was not looked at. {error.message} Run `migrate doctor --server "
                f"{server}`.",
            )
    return verdicts


def _meant_to_stay(run: Run, server: str) -> list[str]:
    """What uses the server, where the run was not asked to take everything off it."""
    options = run.plan.options
    is_narrowed = (
        Selection(options).narrows_claims or options.source_class or options.source_provisioner
    )
    return [] if options.from_server and not is_narrowed else users_of_server(run.view(), server)
