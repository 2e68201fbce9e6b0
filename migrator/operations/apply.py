"""`apply`: prepare once, stage every app, then cut each over."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

from migrator.engine.runner import run_steps
from migrator.engine.scheduler import Failures, for_each
from migrator.engine.sequence import Steps
from migrator.migration import app_move, awaiting_git, evidence
from migrator.migration.context import AppMove, Measured, Run
from migrator.migration.cutover import late_writes, limits
from migrator.migration.finalize.steps import ABANDONED_STEP, SWEEP_STEP
from migrator.migration.live import drift
from migrator.migration.preflight.checks import preflight
from migrator.migration.prepare.steps import prepare_steps
from migrator.model.errors import (
    AppsError,
    BlockedError,
    ConflictError,
    FindingsError,
    InterruptError,
    MigrateError,
    UnreachableError,
)
from migrator.model.findings import Finding, errors
from migrator.model.objects import Ref
from migrator.model.plan import App
from migrator.model.units import count, format_duration, listed
from migrator.operations.apply_summary import sections_of, summary_of
from migrator.operations.choosing import choose_apps
from migrator.operations.next_step import next_step
from migrator.operations.ordering import require_its_turn
from migrator.operations.outcome import Confirm, Preview, attempt, servers_of
from migrator.operations.session import (
    after_a_change,
    before_any_change,
    exclusively,
    lock_for,
    refuse_if_aborted,
)
from migrator.routes import Does
from migrator.state import phases
from migrator.state.records import ApplyRequest

_LOCAL_REQUEST = "request"


def resumed(run: Run, given: dict[str, Any]) -> "Apply":
    """With what the unfinished `apply` was asked, under what is given now."""
    earlier = run.store.run().unfinished
    local = run.store.journal.entries().get(_LOCAL_REQUEST) if run.store.journal else None
    if local:  # It died before it could tell the cluster.
        earlier = ApplyRequest.model_validate_json(local)
    caveats = []
    if earlier is None:
        caveats.append("No apply is unfinished, so this is a plain `migrate apply`")
    request = earlier or ApplyRequest()
    if "wave" in given or "only" in given:  # A new choice replaces the earlier one.
        request = request.model_copy(update={"wave": None, "only": []})
    return Apply(run, request.model_copy(update=given), "only" in given, caveats)


class Apply:
    def __init__(
        self, run: Run, request: ApplyRequest, is_by_name: bool, caveats: Sequence[str] = ()
    ) -> None:
        """`is_by_name`: this very command names its apps, and not only the one that it resumes."""
        self._is_by_name = is_by_name
        self._caveats = caveats
        self._run = run
        self._plan = run.plan
        self._request = run.request = request
        run.options.bwlimit = request.bwlimit or run.options.bwlimit
        self._chosen = choose_apps(run.plan, request.only, request.exclude, request.wave)
        self._failures: Failures = {}
        self._passed_over: set[str] = set()
        self._moved: list[App] = []
        self._resumed: set[str] = set()
        self._measured = Measured()

    def dry_run(self) -> Preview:
        refuse_if_aborted(self._run.plan, self._run.store)
        preview = self._preview()
        # The real run finishes these before it checks anything, and their PVCs have changed.
        records = {app.name: self._run.store.app(app.name) for app in self._chosen}
        self._passed_over |= {n for n, one in records.items() if phases.is_committed(one.cutover)}
        # Probing through Jobs would write to the cluster.
        can_probe = not self._run.copies_by_jobs
        with before_any_change():
            self._find_drift()
            preview.findings = self._findings(probe_server=can_probe)
        if not can_probe and any(
            self._plan.volumes_of(app, Does.COPY_DATA) for app in self._to_check()
        ):
            preview.unchecked.append(
                "A dry run starts no Job, so servers, folders, root squash and space were not "
                "checked. `migrate apply --until staged` checks them first, with no downtime."
            )
        try:
            self._refuse_blockers(preview.findings)
            preview.refusal = self._not_done(changed=False) if self._failures else None
        except FindingsError as error:
            preview.refusal = BlockedError(error.message, error.fix)
        return preview

    def _refuse_blockers(self, findings: list[Finding]) -> None:
        blockers = errors(findings)
        apps = {finding.app for finding in blockers}
        if blockers and (None in apps or not self._request.skip_blocked):
            others = (
                "" if None in apps else " To go on without the blocked apps, add --skip-blocked."
            )
            nothing = "nothing more" if self._resumed else "nothing"
            raise FindingsError(
                blockers,
                f"Blocked by {count(len(blockers), 'finding')}; {nothing} was changed.",
                f"Fix them, then run `migrate plan --refresh` and repeat this command.{others}",
            )
        for name in sorted(filter(None, apps - self._passed_over)):
            cause = next(finding for finding in blockers if finding.app == name)
            self._run.reporter.warn(
                name, f"skipped, as it is blocked ({cause.code}): {cause.message}"
            )
            self._passed_over.add(name)

    def __call__(self, confirm: Confirm) -> None:
        run = self._run
        refuse_if_aborted(run.plan, run.store)
        for app in self._chosen if self._is_by_name else []:
            if (record := run.store.app(app.name)).finalizing and record.side == "old":
                raise BlockedError(
                    f"{app.name} was rolled back and then finalized, so this plan cannot move it.",
                    "Finalize the other apps, then make a new plan with `migrate plan`.",
                )
        if run.store.run().finalized:
            return
        locks = lock_for(run, "apply")
        if not self._in_flight():
            self._refuse_blockers(self._planned_blockers())
        confirm(self._preview())
        run.store.note_locally(_LOCAL_REQUEST, self._request.model_dump_json())
        with ExitStack() as stack:
            if started := run.store.started:
                stack.enter_context(exclusively(run, locks))
                self._take_up()
            if not run.reaches_old:
                self._end_without_the_old_cluster()
                return
            self._check()
            if not started:
                stack.enter_context(exclusively(run, locks))
                self._take_up()
            with after_a_change():
                self._migrate()

    def _end_without_the_old_cluster(self) -> None:
        """What was down has been brought up, and nothing else can be done."""
        for app in self._to_move():
            message = f"{app.name} cannot move without the old cluster."
            self._failures[app.name] = BlockedError(message, "Bring that cluster back.")
        if self._failures:
            raise self._not_done(changed=bool(self._resumed))
        self._run.store.update_run(unfinished=None)

    def _take_up(self) -> None:
        """With the lock held. Whatever is down comes up first, before any check that could fail."""
        store = self._run.store
        refuse_if_aborted(self._plan, store)
        store.update_run(unfinished=self._request, **self._estimates())
        store.note_locally(_LOCAL_REQUEST, "")
        chosen = {app.name for app in self._chosen}
        for app in self._plan.apps:
            if app.name not in chosen and phases.is_in_flight(store.app(app.name)):
                self._run.warn(
                    app.name,
                    "Its cutover was cut short, so it may be down, and this command leaves it out. "
                    f"Run `migrate apply --only {app.name}`.",
                )
        self._resumed = {app.name for app in self._in_flight()}
        self._work_on(self._in_flight(), self._resume)
        for app in self._to_move() if self._request.is_overdue else []:
            self._failures[app.name] = limits.past_the_deadline(app.name)

    def _estimates(self) -> dict[str, Any]:
        """The runbook keeps the downtimes, whatever the window goes on to measure."""
        before, due = self._run.store.run(), self._to_move()
        now = {app.name: AppMove(self._run, app).estimate() for app in due}
        downtimes = {} if self._request.until else {n: e.downtime_seconds for n, e in now.items()}
        restarts = before.restart_seconds | {
            app.name: now[app.name].restart_seconds
            for app in filter(self._plan.restarts, due)
            if app.name in before.restart_seconds
            or now[app.name].restart_seconds != app.estimate.restart_seconds
        }
        return {
            "planned_downtimes": downtimes | before.planned_downtimes,
            "restart_seconds": restarts,
        }

    def _in_flight(self) -> list[App]:
        return [app for app in self._chosen if phases.is_in_flight(self._run.store.app(app.name))]

    def _to_move(self) -> list[App]:
        """A rolled-back app stays put until it is named."""

        def is_due(app: App) -> bool:
            record = self._run.store.app(app.name)
            stays = record.state == "rolled-back" and not self._is_by_name
            return record.side == "old" and not (stays or record.finalizing)

        left_out = self._passed_over | set(self._failures)
        return [
            a
            for a in self._chosen
            if a.name not in left_out and not self._plan.is_blocked(a) and is_due(a)
        ]

    def _planned_blockers(self) -> list[Finding]:
        chosen = {None, *(app.name for app in self._chosen)}
        return [finding for finding in errors(self._plan.findings) if finding.app in chosen]

    def _to_check(self) -> list[App]:
        return [] if self._request.until == "prepared" else self._to_move()

    def _findings(self, *, probe_server: bool) -> list[Finding]:
        moves = [AppMove(self._run, app) for app in self._to_check()]
        findings, self._measured = preflight(self._run, moves, probe_server=probe_server)
        return self._planned_blockers() + findings

    def _check(self) -> None:
        run = self._run
        run.reporter.step("preflight", "Check rights, admission, quota, servers and space")
        try:
            with before_any_change():
                self._find_drift()
                nothing_left = self._failures and not self._to_move()
                findings = [] if nothing_left else self._findings(probe_server=True)
            for finding in findings:
                if finding.severity == "warning" and finding.code not in self._plan.options.accept:
                    run.reporter.warn(
                        "preflight", f"{finding.object}: {finding.message} {finding.fix}"
                    )
            self._refuse_blockers(findings)
        except MigrateError as error:
            if self._resumed & set(self._failures):  # An app that may be down matters more.
                run.reporter.warn("preflight", error.message)
                raise self._not_done(changed=True) from None
            if self._resumed and isinstance(error, BlockedError):
                error.exit_code = MigrateError.exit_code
            raise
        if nothing_left:
            raise self._not_done(changed=bool(self._resumed))

    def _find_drift(self) -> None:
        # A look from before the resumed swaps would show their claims as missing.
        view_of = cache(lambda run: run.view(max_age=0) if self._resumed else run.view())
        for app in self._to_move():
            try:
                drift.check_the_app_is_as_planned(AppMove(self._run, app), view_of)
            except ConflictError as error:
                self._failures[app.name] = error
                self._run.failed_apps.add(app.name)

    def _migrate(self) -> None:
        run, until = self._run, self._request.until
        made_before = run.store.run().handed_over
        just_made = [
            Ref.of(m.manifest) for m in self._plan.handovers if m.source not in made_before
        ]
        run_steps(run, prepare_steps(self._plan, run.options), "prepare")
        if until != "prepared":
            self._work_on([app for app in self._to_move() if self._plan.restarts(app)], self._stage)
        if until is None:
            self._keep_in_sync()
            for wave in self._plan.windows:
                apps = [app for app in self._to_move() if app.wave == wave]
                self._work_on(apps, self._cut_over, in_order=True)
            self._look_once_more()
        if not run.cancel.is_set():
            with suppress(MigrateError) if self._failures else ExitStack():
                run_steps(run, [ABANDONED_STEP, SWEEP_STEP], "clean up")
                awaiting_git.resume_or_remind(run, just_made)
        if not self._failures:
            run.store.update_run(unfinished=None)
            return
        raise self._not_done(changed=True)

    def _not_done(self, *, changed: bool) -> AppsError:
        run = self._run
        if all(isinstance(e, late_writes.LateWritesFoundError) for e in self._failures.values()):
            fix = (
                "When that is fixed, run `migrate finalize` when you need the old folders no more."
            )
        elif changed or self._request.is_overdue:
            fix = next_step(run.plan, run.store)
        else:
            fix = "When that is fixed, repeat this command."
        return AppsError(self._failures, changed=changed, fix=fix)

    def _work_on(
        self,
        apps: list[App],
        work: Callable[[AppMove], None],
        *,
        in_order: bool = False,
        records_failure: bool = True,
    ) -> None:
        def one(app: App) -> None:
            attempt(AppMove(self._run, app, self._measured), work, records_failure=records_failure)

        self._failures |= for_each(apps, one, self._request.parallel, in_order=in_order)

    def _resume(self, move: AppMove) -> None:
        before = move.record
        is_in_window = not (self._seconds_early() or self._request.is_overdue)
        phase = phases.on_apply(before, may_stop=is_in_window and not self._request.until)
        if not before.going_back:
            limits.watch_deadline(move)
        app_move.take_up(move, phase)
        if move.record.side == "new" and before.side == "old":
            self._moved.append(move.app)
        if phases.is_rolling_back(before) and move.record.side == "new":
            move.warn("Its rollback was cut short, and it is up on the new volumes again.")

    def _seconds_early(self) -> float:
        start = self._request.not_before
        return max((start - datetime.now(UTC)).total_seconds(), 0) if start else 0

    def _keep_in_sync(self) -> None:
        """Until --not-before. The watchers stay, so the window finds little left to compare."""
        run = self._run
        while self._seconds_early() and not run.cancel.is_set() and (apps := self._to_move()):
            self._work_on(
                [app for app in apps if self._plan.volumes_of(app, Does.COPY_DATA)], self._catch_up
            )
            if left := self._seconds_early():
                run.reporter.note("", f"No app is stopped for another {format_duration(left)}.")
                # A last round shortly before, and fewer while it is far off.
                run.cancel.wait(left if left < 30 else min(left / 2, 600))

    def _catch_up(self, move: AppMove) -> None:
        limits.watch_deadline(move)
        try:
            app_move.catch_up(move, Steps.run_in(move))
        except (BlockedError, UnreachableError) as error:  # It may have passed by the window.
            move.warn(f"{error.message} {error.fix}")

    def _look_once_more(self) -> None:
        """Each cutover has checked its own old folders, but the later ones took time."""

        def look(move: AppMove) -> None:
            with suppress(InterruptError):
                late_writes.check_after_start(move, quick=True)
            if evidence.late_writes_of(move):
                raise late_writes.LateWritesFoundError(move)

        self._work_on(self._moved[:-1], look, records_failure=False)

    def _stage(self, move: AppMove) -> None:
        limits.watch_deadline(move)
        app_move.stage(move, Steps.run_in(move))

    def _cut_over(self, move: AppMove) -> None:
        limits.refuse_after_failures(move)
        require_its_turn(move, self._chosen, self._failures)
        limits.watch_deadline(move)
        if self._plan.restarts(move.app):
            app_move.cut_over(move, "new")
            self._moved.append(move.app)
        else:
            app_move.adopt(move, Steps.run_in(move))

    def _preview(self) -> Preview:
        run, request = self._run, self._request
        due = [] if request.is_overdue else self._to_move()
        apps = list({app.name: app for app in (*self._in_flight(), *due)}.values())
        sections = sections_of(run, apps, request.until)
        fresh = [
            app.name for app in due if self._plan.restarts(app) and app not in self._in_flight()
        ]
        starts = (
            f": it starts new cutovers, and stops {listed(fresh)}"
            if fresh and not request.until
            else ""
        )
        with before_any_change():
            summary = summary_of(run, apps) + [f"{caveat}{starts}." for caveat in self._caveats]
        if request.is_overdue:
            summary.append("The deadline has passed, so this only brings up what is down.")
        return Preview(summary, sections, servers_of(run, apps))
