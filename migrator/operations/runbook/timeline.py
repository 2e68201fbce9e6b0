"""When each app is down, counted from the first stop of the window."""

import heapq
from dataclasses import dataclass

from migrator.model.plan import Plan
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
    actual: Span | None


def timeline(plan: Plan, statuses: list[AppStatus], parallel: int) -> list[Slot]:
    by_name = {status.name: status for status in statuses}
    first_stop = min((status.stopped_at for status in statuses if status.stopped_at), default=None)
    free_at = [0.0] * parallel
    ends: dict[str, float] = {}
    slots = []
    for app in filter(plan.restarts, plan.apps):
        status, planned, actual = by_name[app.name], None, None
        if (seconds := status.estimated_downtime_seconds) is not None:
            start = max([heapq.heappop(free_at), *(ends.get(name, 0) for name in app.after)])
            planned = Span(start, seconds)
            # The next app in this place first catches up, which takes about as long as a last pass.
            ends[app.name] = planned.end + max(seconds - app.estimate.restart_seconds, 0)
            heapq.heappush(free_at, ends[app.name])
        if first_stop and status.stopped_at and status.downtime_seconds is not None:
            actual = Span((status.stopped_at - first_stop).total_seconds(), status.downtime_seconds)
        slots.append(Slot(app.name, planned, actual))
    return slots
