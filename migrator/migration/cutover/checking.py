"""Waits until an app is Ready and passes its check, and records how long it was down."""

import sys
import time
from collections import Counter
from datetime import UTC, datetime
from functools import partial

from migrator.cluster.errors import ApiError
from migrator.cluster.scheduling import awaits_room
from migrator.migration.context import AppMove
from migrator.migration.cutover.hooks import HookError, run_hook
from migrator.migration.live import readiness
from migrator.migration.live.occupancy import describe, pods_of, watch_pods
from migrator.model.errors import InterruptError, WaitTimeoutError
from migrator.model.kinds import POD
from migrator.model.objects import Obj, Ref, dig, name_of, namespace_of, uid_of
from migrator.model.parallel import each
from migrator.model.units import format_duration
from migrator.state.records import Outage
from migrator.workloads.consumers import controlling_owner
from migrator.workloads.pods import is_ready

_FEW_PODS = 4
_PATIENCE_WITH_A_STUCK_POD = 15.0
"""A registry's hiccup gets one more pull, and a node autoscaler the time to say that it acts."""
_LONGEST_PAUSE_BETWEEN_CHECKS = 10.0
_LONGEST_QUOTE = 120


class _Wait:
    def __init__(self, move: AppMove) -> None:
        self._move = move
        self._awaited = move.record.pods_awaited
        self._stopped = {str(hold.ref): hold.ref for hold in move.cutover.stops}
        self._names: dict[Ref, str | None] = {}
        self._watched_pods = watch_pods(move)
        self._stuck_since: dict[Ref, float] = {}
        self.pods: list[Obj] = []
        """As they were last read."""

    def run(self) -> None:
        move = self._move
        what = f"{move.app.name} to be Ready"
        move.waiter.until(what, self._obstacle, self._fix(), futile=self._too_few_are_ready)

    def _fix(self) -> str:
        return f"See `kubectl describe pod` and the pod's log{_or_roll_back(self._move.whole)}."

    def _workload_of(self, pod: Obj) -> str | None:
        return self._name_above(controlling_owner(pod) or Ref.of(pod))

    def _name_above(self, ref: Ref | None) -> str | None:
        if ref is None or str(ref) in self._awaited:
            return ref and str(ref)
        if ref not in self._names:
            self._names[ref] = None  # Owners may form a ring.
            if obj := self._read_owner(ref):
                self._names[ref] = self._name_above(controlling_owner(obj))
        return self._names[ref]

    def _read_owner(self, ref: Ref) -> Obj | None:
        """The app's own owners were readable before the stop, so a forbidden one is another's."""
        try:
            return self._move.cluster.get(ref) if self._move.cluster.serves(ref.kind) else None
        except ApiError as error:
            if error.status == 403:
                return None
            raise

    def never_went_down(self) -> bool:
        """Whether each workload still has a pod that served before the stop."""
        before = set(self._move.cutover.serving)
        left = {self._workload_of(p) for p in self.pods if uid_of(p) in before and is_ready(p)}
        return bool(before) and left >= set(self._awaited)

    def _obstacle(self) -> str | None:
        # Reading a few pods is cheaper than listing a busy namespace, and tells as much.
        likely = [POD.ref(name_of(p), namespace_of(p)) for p in self._watched_pods() if is_ready(p)]
        if 0 < len(likely) <= _FEW_PODS:
            self.pods = [pod for pod in each(self._move.cluster.get, likely) if pod]
            if self._shortfall() is None:
                return None
        self.pods = pods_of(self._move)
        return self._shortfall()

    def _shortfall(self) -> str | None:
        ready = Counter(self._workload_of(pod) for pod in self.pods if is_ready(pod))
        for name, before in self._awaited.items():
            if ready[name] < before and ready[name] < self._still_wanted(name, before):
                late = [p for p in self.pods if not is_ready(p) and self._workload_of(p) == name]
                # A pod beyond those that were Ready before may never have had a place.
                hopeful = [pod for pod in late if not self._is_stuck(pod)]
                if len(hopeful) < len(late) and ready[name] + len(hopeful) < before:
                    raise self._given_up(next(pod for pod in late if pod not in hopeful))
                trouble = f"; {describe(late)}" if late else ""
                return f"{name} has {ready[name]} of {before}{trouble}"
        return None

    def _is_stuck(self, pod: Obj) -> bool:
        if not (cause := readiness.why_it_cannot_start(pod)):
            return False
        if Ref.of(pod) not in self._stuck_since:
            self._stuck_since[Ref.of(pod)] = time.monotonic()
            self._move.warn(f"{Ref.of(pod)} {cause}.")
        is_overdue = time.monotonic() - self._stuck_since[Ref.of(pod)] > _PATIENCE_WITH_A_STUCK_POD
        return is_overdue and not awaits_room(self._move.cluster, pod)

    def _given_up(self, pod: Obj) -> WaitTimeoutError:
        return WaitTimeoutError(
            f"{Ref.of(pod)} {readiness.why_it_cannot_start(pod)}.",
            f"See `kubectl describe {Ref.of(pod).kubectl}`.",
        )

    def _still_wanted(self, name: str, before: int) -> int:
        """An autoscaler may want fewer pods by now."""
        if name not in self._stopped:
            return before
        live = self._move.cluster.get(self._stopped[name])
        return int(dig(live, "spec", "replicas", default=before)) if live else 0

    def _too_few_are_ready(self) -> bool:
        is_watched = any(
            self._move.cluster.last_seen(POD, name) for name in self._move.app.namespaces
        )
        return is_watched and sum(map(is_ready, self._watched_pods())) < sum(self._awaited.values())


def _or_roll_back(move: AppMove) -> str:
    command = f"migrate rollback --only {move.app.name}{move.plan.rollback_flag(move.app)}"
    return f", or go back with `{command}`" if move.landing == "new" else ""


def wait_until_ready(move: AppMove, *, is_resumed: bool) -> None:
    began, wait = datetime.now(UTC), _Wait(move.site(move.landing))
    try:
        wait.run()
    except WaitTimeoutError:
        _withdraw_outage_if_none(move, wait)  # It may be short of pods without being down.
        raise
    _withdraw_outage_if_none(move, wait)
    # A resume may begin long after the app has come up.
    since = readiness.last_change_of_readiness(filter(is_ready, wait.pods))
    is_old_news = is_resumed and since and since < began
    if outage := end_outage(move, since if since and is_old_news else datetime.now(UTC)):
        words = f"on the {outage.side} PVs after {format_duration(outage.seconds)}"
        move.say(f"Up {words}")
        move.announce("up", f"{move.app.name} is up {words}.")


def _withdraw_outage_if_none(move: AppMove, wait: _Wait) -> None:
    if move.record.down_since and wait.never_went_down():
        move.update(down_since=None, ready={})
        move.say("It was never down: its pods outlasted the stop")
        move.announce("up", f"{move.app.name} was never down: its pods outlasted the stop.")


def end_outage(move: AppMove, ready_at: datetime) -> Outage | None:
    """Records the outage. There is none if a crash came before the first pod was stopped."""
    record = move.record
    if record.down_since is None:
        return None
    seconds = round((ready_at - record.down_since).total_seconds(), 2)
    outage = Outage(
        since=record.down_since, seconds=seconds, side=move.landing, command=move.run.command
    )
    outages = record.outages_with(outage) if seconds > 0 else record.outages
    move.update(down_since=None, ready={}, outages=outages)
    return outage if seconds > 0 else None


def _show_and_keep(output: list[str], text: str) -> None:
    sys.stderr.write(text)
    output.append(text)


def pass_the_check(move: AppMove) -> None:
    """The app is up, so Ctrl-C may end this wait."""
    move.say("Run the check hook")
    deadline, pause = time.monotonic() + move.waiter.timeout, 0.5
    output: list[str] = []
    last_output: str | None = None
    while True:
        # The first try is shown as it runs, and a later one if it says something new.
        show = output.append if last_output is not None else partial(_show_and_keep, output)
        output.clear()
        try:
            run_hook(move, "check", max(deadline - time.monotonic(), pause), show)
        except HookError as error:
            said = "".join(output)
            if last_output not in (None, said):
                sys.stderr.write(said)
            last_output, left = said, max(deadline - time.monotonic(), 0)
            last_line = said.strip().rpartition("\n")[2][:_LONGEST_QUOTE] or "no output"
            if not left:
                raise WaitTimeoutError(
                    f"{error.message} It did not pass in {format_duration(move.waiter.timeout)}.",
                    f"Run the config's `hooks.{move.app.whole}.check` to see why"
                    f"{_or_roll_back(move)}. To change the hook, run "
                    "`migrate plan --refresh --config FILE`.",
                ) from None
            move.note(f"The check fails, and has {format_duration(left)} left to pass: {last_line}")
        else:
            sys.stderr.write("" if last_output is None else "".join(output))
            return
        if move.run.cancel.wait(min(pause, left)):
            raise InterruptError(f"Interrupted before {move.app.name} had passed its check.")
        pause = min(2 * pause, _LONGEST_PAUSE_BETWEEN_CHECKS)
