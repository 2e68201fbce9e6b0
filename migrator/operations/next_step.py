"""The `Next:` line: the one command that is right for the state at hand."""

from collections.abc import Iterator, Sequence

from migrator.model.plan import App, Plan
from migrator.model.units import listed
from migrator.state import phases
from migrator.state.records import ApplyRequest, AppRecord
from migrator.state.store import Store

_MOST_NAMED = 8


def next_step(plan: Plan, store: Store, down: Sequence[str] = ()) -> str:
    """`down` names the apps that were seen down just now."""
    advisor = _Advisor(plan, store, down)
    stages = (advisor.ending, advisor.recovering, advisor.retrying, advisor.moving, advisor.closing)
    return next(advice for stage in stages for advice in stage())


def _only(apps: list[App]) -> str:
    return "".join(f" --only {app.name}" for app in apps[:_MOST_NAMED])


def _names(apps: list[App]) -> str:
    return listed(list(dict.fromkeys(app.whole for app in apps)))


class _Advisor:
    """Each method yields its advice, the most urgent first."""

    def __init__(self, plan: Plan, store: Store, down: Sequence[str]) -> None:
        self._plan, self._store, self._down = plan, store, down
        self._run = store.run()
        self._apps = [app for app in plan.apps if not plan.is_blocked(app)]
        self._due = self._in_state("planned", "staged")

    def _record(self, app: App) -> AppRecord:
        return self._store.app(app.name)

    def _in_state(self, *states: str) -> list[App]:
        return [app for app in self._apps if self._record(app).state in states]

    def ending(self) -> Iterator[str]:
        if self._run.aborted and self._run.finalized:
            yield "Nothing: the migration was called off. `migrate plan` makes a new plan."
        if self._run.aborted:
            yield "Run `migrate abort` again: it was cut short."
        if self._run.finalized:
            yield "Nothing: the migration is finalized."
        begun = [app for app in self._plan.apps if self._record(app).finalizing]
        unfinished = [app for app in begun if self._record(app).state != "finalized"]
        if begun and len(begun) == len(self._plan.apps):
            yield "Run `migrate finalize` again: it was cut short."
        if unfinished:
            yield f"Run `migrate finalize{_only(unfinished)}`: it was cut short."

    def recovering(self) -> Iterator[str]:
        in_flight = [app for app in self._apps if phases.is_in_flight(self._record(app))]
        for app in self._apps:
            record = self._record(app)
            is_leaving = phases.is_rolling_back(record) or record.sync_back_begun
            if is_leaving and not (record.finalizing or record.going_back):
                discards = record.cutover and record.cutover.discards_writes
                flag = " --sync-back" * record.sync_back_begun
                flag = flag or " --discard-new-writes" * bool(discards)
                yield f"Run `migrate rollback --only {app.name}{flag}`: the rollback was cut short."
        broken = [app for app in in_flight if _has_failed_on_new_volumes(self._record(app))]
        if unfinished := [app for app in in_flight if app not in broken]:
            yield f"Run `{self._going_on_with(unfinished)}`."
        for app in broken:
            yield (
                f"{app.name} has failed on its new PVs. Go back with `migrate rollback --only "
                f"{app.name}{self._plan.rollback_flag(app)}`, or fix it and run "
                f"`{self._going_on_with([app])}`."
            )
        for app in (app for app in self._apps if app.name in self._down):
            namespace = app.on(self._record(app).side).claims[0].partition("/")[0]
            yield f"{app.name} is down, not by a cutover. See `kubectl get pods -n {namespace}`."

    def retrying(self) -> Iterator[str]:
        if failed := self._in_state("failed"):
            yield f"Fix what has failed, then run `{self._going_on_with(failed)}`."
        awaited = {name for app in self._due for name in app.after}
        for app in self._in_state("rolled-back"):
            if app.name in awaited and self._record(app).error:
                yield (
                    f"Others are to follow {app.name}. Find out why it failed, then run "
                    f"`migrate apply --only {app.name}`."
                )
        request = self._run.unfinished
        left = [app for app in self._due if request and _asks_for(request, app)]
        if request and request.until:
            left = [app for app in left if self._needs_staging(app)]
        if left and self._may_resume(left):
            back = self._in_state("rolled-back")
            yield "Run `migrate apply --resume`." + f" It leaves out {_names(back)}." * bool(back)

    def moving(self) -> Iterator[str]:
        due, waves = self._due, self._plan.waves
        wave = next((wave for wave in waves if any(app.wave == wave for app in due)), None)
        apps = [app for app in self._plan.apps if app.wave == wave]
        skips = any(map(self._plan.is_blocked, apps))
        command = "migrate apply" + f" --wave {wave}" * bool(wave) + " --skip-blocked" * skips
        if not (due or (self._plan.classes and not self._plan.apps and not self._store.started)):
            return
        if not self._store.started or any(self._needs_staging(a) for a in due if a.wave == wave):
            yield f"Run `{command} --until staged` to copy with no downtime, then `{command}`."
        yield f"In the maintenance window, run `{command}`."

    def closing(self) -> Iterator[str]:
        if self._store.pauses().awaited_in_git:
            yield (
                "Argo CD is paused. Commit what `migrate manifests --git` lists, then run "
                "`migrate apply --until prepared`, which resumes it."
            )
        if any(self._record(app).state == "planned" for app in self._plan.apps):
            yield "Fix what blocks the remaining apps, then run `migrate plan --refresh`."
        back = self._in_state("rolled-back")
        again = f"Try again with `migrate apply --only {back[0].whole}`" if back else ""
        if back and self._record(back[0]).error:
            command = f"migrate apply --only {back[0].whole} --rollback-on-failure"
            again = f"Find out why it failed, then try again with `{command}`"
        if back and all(self._record(app).side == "old" for app in self._apps):
            yield f"{again}, or call the run off with `migrate abort`."
        if not self._store.started:
            yield "Nothing: the plan has nothing to move."
        finish = (
            "Run `migrate verify`. Days later, if you need no rollback, run `migrate finalize`."
        )
        yield f"{finish} Rolled back: {_names(back)}. {again}." if back else finish

    def _needs_staging(self, app: App) -> bool:
        return self._plan.restarts(app) and self._record(app).state == "planned"

    def _may_resume(self, apps: list[App]) -> bool:
        """Not after its window, and not where that would move several waves."""
        request = self._run.unfinished
        if request is None or request.is_overdue:
            return False
        waves = {app.wave for app in (*apps, *self._due) if _asks_for(request, app)}
        is_narrow = len(waves) == 1 or request.until is not None
        return is_narrow and all(_asks_for(request, app) for app in apps)

    def _going_on_with(self, apps: list[App]) -> str:
        if self._may_resume(apps):
            return "migrate apply --resume"
        request = self._run.unfinished or ApplyRequest()
        # An app that has not been stopped waits for a window.
        is_stopped = any(phases.is_in_flight(self._record(app)) for app in apps)
        if is_stopped and request.is_overdue and all(_asks_for(request, app) for app in apps):
            return "migrate apply --resume"  # It stops nothing any more.
        flags = " --rollback-on-failure" * request.rollback_on_failure
        return f"migrate apply{_only(apps)}{flags if is_stopped else ' --until staged'}"


def _asks_for(request: ApplyRequest, app: App) -> bool:
    words = {app.name, app.whole, *app.claims}
    is_named = not request.only or not words.isdisjoint(request.only)
    return is_named and words.isdisjoint(request.exclude) and request.wave in (None, app.wave)


def _has_failed_on_new_volumes(record: AppRecord) -> bool:
    has_run = phases.landing(record) == "new" and not phases.is_between_sides(record.cutover)
    return has_run and record.state == "failed" and not record.going_back
