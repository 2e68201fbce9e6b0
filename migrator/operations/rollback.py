"""`rollback`: returns apps to their old volumes."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress

from migrator.engine.runner import run_steps
from migrator.engine.scheduler import for_each
from migrator.migration import awaiting_git
from migrator.migration.app_move import cut_over, steps_of_cutover, take_up
from migrator.migration.context import AppMove, Run
from migrator.migration.cutover.hooks import HookError
from migrator.migration.cutover.late_writes import LateWritesFoundError
from migrator.migration.cutover.new_writes import NewWrites
from migrator.migration.evidence import LateWritesError
from migrator.migration.finalize.steps import RESTORE_CLASSES_STEP, SWEEP_STEP, unstage_steps
from migrator.model.errors import AppsError, BlockedError, MigrateError
from migrator.model.plan import App
from migrator.model.units import count, listed
from migrator.operations.apply_summary import about_rolling, wholes
from migrator.operations.choosing import choose_apps, widenings
from migrator.operations.ordering import in_rollback_order
from migrator.operations.outcome import Confirm, Preview, attempt, servers_of
from migrator.operations.session import exclusively, lock_for, refuse_if_aborted
from migrator.routes import Does
from migrator.state import phases

_ABOUT_WRITES: dict[NewWrites, str] = {
    "refuse": "An app that has written since its cutover is left where it is.",
    "sync-back": "Writes since the cutover will be copied into the old volumes.",
    "discard": "Writes since the cutover will be LEFT BEHIND in the new folders.",
}
_ABOUT_KEPT = "What they replace in an old folder is kept until `migrate finalize`."
_ABOUT_UNKEPT = "What they replace on a PV that is not NFS is OVERWRITTEN, as the app would have."
_ABOUT_DISPOSABLE = "Disposable volumes are not synced back: their writes stay in the new folders."
_ABOUT_SAME_FILES = "Repointed volumes go back to the same files, with every write."


class Rollback:
    def __init__(
        self,
        run: Run,
        only: Sequence[str],
        exclude: Sequence[str],
        wave: str | None,
        writes: NewWrites,
        parallel: int,
    ) -> None:
        self._run = run
        self._plan = run.plan
        self._writes = writes
        self._parallel = parallel
        self._has_changed = False
        self._only = only
        self._chosen = choose_apps(run.plan, only, exclude, wave)

    def _apps(self) -> list[App]:
        store, apps = self._run.store, []
        refuse_if_aborted(self._plan, store)
        for app in self._chosen if store.started else []:
            record = store.app(app.name)
            if record.finalizing and (
                self._only or record.state != "finalized" or store.run().finalized
            ):
                raise BlockedError(
                    f"{app.name} is finalized, or partly so: it cannot be rolled back.",
                    "`migrate finalize` finishes that; --exclude leaves it out here.",
                )
            if not record.finalizing and (record.cutover or record.state != "rolled-back"):
                apps.append(app)
        return apps

    def _has_moved(self, app: App) -> bool:
        record = self._run.store.app(app.name)
        committed = phases.is_committed(record.cutover)
        return self._plan.restarts(app) and (record.side == "new" or committed)

    def dry_run(self) -> Preview:
        preview = self._preview()
        if any(map(self._has_moved, self._apps())):
            preview.unchecked.append(
                "A dry run looks at neither the old volumes nor what was written since the "
                "cutover. The real run does, before it stops an app."
            )
        return preview

    def _preview(self) -> Preview:
        apps, plan = self._apps(), self._plan
        moved = [app for app in apps if self._has_moved(app)]
        summary = [
            f"Roll back {count(len(wholes(apps)), 'app')}; {len(wholes(moved))} will be stopped."
        ]
        summary += widenings(apps, self._only) + about_rolling(moved)
        if any(app.twin for app in moved):
            summary.append("Each twin stays stopped, until `migrate apply` or `migrate abort`.")
        sections = [
            (
                f"Roll back {app.name}",
                steps_of_cutover(AppMove(self._run, app), "old", self._writes)
                if self._has_moved(app)
                else unstage_steps(plan, app),
            )
            for app in apps
        ]
        return Preview(summary + self._about_writes(moved), sections, servers_of(self._run, moved))

    def _about_writes(self, apps: list[App]) -> list[str]:
        moves = [AppMove(self._run, app) for app in apps]

        def any_does(what: Does) -> bool:
            return any(move.volumes(what) for move in moves)

        syncs = self._writes == "sync-back"
        synced = [volume for move in moves for volume in move.volumes(Does.HAS_COPY) if syncs]
        left_out = [f"{listed(v.excludes)} of {v.claim}" for v in synced if v.excludes]
        applies = {
            _ABOUT_WRITES[self._writes]: any_does(Does.HAS_COPY if syncs else Does.LEAVE_FOLDER),
            _ABOUT_KEPT: any(volume.export for volume in synced),
            _ABOUT_UNKEPT: not all(volume.export for volume in synced),
            f"These stay as they were at the cutover: {'; '.join(left_out)}.": bool(left_out),
            _ABOUT_DISPOSABLE: any_does(Does.START_EMPTY) and syncs,
            _ABOUT_SAME_FILES: any(
                not (volume.follows or move.has_found_copy(volume))
                for move in moves
                for volume in move.volumes(Does.REPOINT)
            ),
        }
        return [sentence for sentence, is_so in applies.items() if is_so]

    def __call__(self, confirm: Confirm) -> None:
        run = self._run
        if not run.store.started:
            run.reporter.note("", "The run has not started, so there is nothing to roll back.")
            return
        locks = lock_for(run, "rollback")
        confirm(self._preview())
        with exclusively(run, locks):
            apps = self._apps()
            self._has_changed = any(run.store.app(app.name).cutover for app in apps)

            def one(app: App) -> None:
                # Closing its cutover would make an app that has failed look migrated.
                has_failed = run.store.app(app.name).state == "failed"
                attempt(AppMove(run, app), self._roll_back, records_failure=has_failed)

            failures = for_each(
                in_rollback_order(apps, run.store), one, self._parallel, in_order=True
            )
            # Last: a claim binds without its class, and no trouble here may keep an app down.
            with suppress(MigrateError) if failures else nullcontext():
                run_steps(run, [RESTORE_CLASSES_STEP, SWEEP_STEP], "clean up")
                awaiting_git.resume_or_remind(run)
            if failures:
                changed = len(failures) < len(apps) or self._has_changed
                raise AppsError(failures, changed=changed, fix="")

    def _roll_back(self, move: AppMove) -> None:
        move.update(going_back=None)  # This command says what becomes of the writes.
        if move.record.cutover:
            self._settle(AppMove(move.run, move.app))
        if self._has_moved(move.app):
            before = move.record
            try:
                cut_over(move, "old", self._writes)
            finally:
                self._has_changed |= move.record != before or (
                    before.sync_back_begun and self._writes == "sync-back"
                )
        elif move.record.state != "rolled-back":
            run_steps(move, unstage_steps(self._plan, move.app))

    def _settle(self, move: AppMove) -> None:
        """Ends an open cutover, unless the rollback can take it over with the app still stopped."""
        cutover = move.cutover
        # An app that is broken on its new volumes is the very reason for going back.
        may_be_broken = cutover.towards == "new" and phases.has_started(cutover)
        phase = phases.before_rollback(move.record)
        try:
            take_up(move, phase, self._writes, wait_until_ready=not may_be_broken)
        except HookError as error:
            if not may_be_broken:
                raise
            move.warn(error.message)
        except LateWritesError:
            if self._writes == "refuse" or cutover.towards == "new":
                raise
        except LateWritesFoundError as error:
            if cutover.towards == "old":
                raise
            move.warn(error.message)
