"""When each app is down, counted from the first stop of the window."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from migrator.model.plan import App, Plan
from migrator.operations.status import AppStatus


@dataclass(frozen=True)
class Span:
    start: float
    seconds: float

    @property
    def end(self) -> float:
        return self.start + self.seconds


@dataclass(frozen=True)
class Slot:
    app: str
    planned: Span | None
    """None while the app's size is unknown."""
    actual: list[Span]
    wave: str | None


def timeline(plan: Plan, statuses: list[AppStatus], parallel: int) -> list[Slot]:
    """Each wave has a window of its own."""
    by_name = {status.name: status for status in statuses}
    restarting = list(filter(plan.restarts, plan.apps))
    return [
        slot
        for wave in plan.windows
        for slot in _window([(a, by_name[a.name]) for a in restarting if a.wave == wave], parallel)
    ]


def _window(apps: list[tuple[App, AppStatus]], parallel: int) -> Iterator[Slot]:
    stops = [outage.since for _, status in apps for outage in status.outages]
    first_stop = min(stops, default=datetime.min)
    free_at = [0.0] * parallel
    ends: dict[str, float] = {}
    for app, status in apps:
        planned = None
        if (seconds := status.estimated_downtime_seconds) is not None:
            start = max([heapq.heappop(free_at), *(ends.get(name, 0) for name in app.after)])
            planned, idle = Span(start, seconds), 0 if seconds else app.estimate.idle_seconds
            # The next app in this place first catches up, which takes about as long as a last pass.
            ends[app.name] = planned.end + 2 * idle + max(seconds - app.estimate.restart_seconds, 0)
            heapq.heappush(free_at, ends[app.name])
        actual = [Span((o.since - first_stop).total_seconds(), o.seconds) for o in status.outages]
        yield Slot(app.name, planned, actual, app.wave)


def lengths_of_waves(slots: list[Slot]) -> dict[str, float]:
    lengths: dict[str, float] = {}
    for slot in slots:
        if slot.wave and slot.planned:
            lengths[slot.wave] = max(lengths.get(slot.wave, 0), slot.planned.end)
    return lengths
