"""`abort`: calls off a run that has no app on its new volumes."""

from collections.abc import Callable
from typing import Any

from migrator.engine.runner import run_steps
from migrator.engine.scheduler import for_each
from migrator.engine.step import Step
from migrator.migration.abort import copies
from migrator.migration.abort.steps import (
    APP_ENDING_STEPS,
    DELETE_NEW_PVS_STEP,
    app_steps,
    closing_steps,
    opening_steps,
)
from migrator.migration.app_move import take_up
from migrator.migration.context import AppMove, Run
from migrator.model.errors import AppsError, BlockedError
from migrator.model.plan import App
from migrator.model.units import count, listed
from migrator.operations.outcome import Confirm, Preview, attempt, servers_of
from migrator.operations.session import after_a_change, exclusively, lock_for
from migrator.state import phases

_APPS_AT_ONCE = 8


class Abort:
    def __init__(self, run: Run, delete_copies: bool) -> None:
        self._run = run
        self._plan = run.plan
        self._delete_copies = delete_copies

    def _apps(self) -> list[App]:
        store = self._run.store
        if store.run().finalized and not store.run().aborted:
            raise BlockedError(f"The run of plan {self._plan.id} is finalized.", "Make a new plan.")
        for app in self._plan.apps:
            record = store.app(app.name)
            if "new" in (record.side, phases.landing(record)):
                back = f"migrate rollback --only {app.name}{self._plan.rollback_flag(app)}"
                raise BlockedError(
                    f"{app.name} is on its new volumes, or on its way to or from them.",
                    "It is finalized, so end the run with `migrate finalize`."
                    if record.finalizing
                    else f"Run `{back}` first, which stops it once.",
                )
        return [app for app in self._plan.apps if store.app(app.name).state != "aborted"]

    def dry_run(self) -> Preview:
        run, plan, apps = self._run, self._plan, self._apps()
        if not run.store.started:
            return Preview(["The run has not started, so there is nothing to call off."], [])
        summary = [f"Call off plan {plan.id}, with {count(len(plan.apps), 'app')} on the old PVs."]
        if stopped := [app.name for app in apps if run.store.app(app.name).cutover]:
            summary.append(f"First {listed(stopped)} will be brought back up.")
        for move in plan.classes:
            if move.source_uid is not None and not run.store.run().finalized:
                summary.append(
                    f"The class {move.name} goes back to its old provisioner. If that is broken, "
                    "new PVCs stay Pending again."
                )
        if made := copies.remaining(run):
            fate = "will be DELETED, unless needed" if self._delete_copies else "will stay"
            summary.append(f"{count(len(made), 'folder')} that migrate made {fate}.")
        sections: list[tuple[str, list[Step[Any]]]] = [("Call off", opening_steps(plan))]
        sections += [(f"Unstage {app.name}", app_steps(plan, app)) for app in apps]
        sections.append(("Delete", [DELETE_NEW_PVS_STEP]))
        sections += [(f"Restore {app.name}", APP_ENDING_STEPS) for app in apps]
        sections.append(("Remove", closing_steps(plan, self._delete_copies)))
        return Preview(summary, sections, servers_of(run, plan.apps if self._delete_copies else []))

    def __call__(self, confirm: Confirm) -> None:
        run = self._run
        if not run.store.started:
            run.reporter.note("", self.dry_run().summary[0])
            return
        locks = lock_for(run, "abort")
        confirm(self.dry_run())
        with exclusively(run, locks):
            apps = self._apps()
            with after_a_change():
                self._work_on([app for app in apps if run.store.app(app.name).cutover], _bring_up)
                run_steps(run, opening_steps(self._plan), "abort")
                self._work_on(apps, lambda move: run_steps(move, app_steps(move.plan, move.app)))
                run_steps(run, [DELETE_NEW_PVS_STEP], "abort")
                self._work_on(apps, lambda move: run_steps(move, APP_ENDING_STEPS))
                run_steps(run, closing_steps(self._plan, self._delete_copies), "abort")

    def _work_on(self, apps: list[App], work: Callable[[AppMove], None]) -> None:
        def one(app: App) -> None:
            attempt(AppMove(self._run, app), work, records_failure=False)

        if failures := for_each(apps, one, _APPS_AT_ONCE):
            raise AppsError(
                failures, changed=True, fix="When that is fixed, run `migrate abort` again."
            )


def _bring_up(move: AppMove) -> None:
    take_up(move, phases.to_bring_up(move.cutover))
