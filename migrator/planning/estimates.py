"""How long a copy and a cutover should take."""

from datetime import datetime

from migrator.model import kinds
from migrator.model.objects import Obj, condition_of, dig
from migrator.model.plan import App, Estimate, Plan, Volume
from migrator.model.records import VolumeRecord
from migrator.workloads.consumers import Workload
from migrator.workloads.pods import is_ready

# Assumed until staging has measured the server itself.
_BYTES_PER_SECOND = 150e6
_FILES_PER_SECOND = 8_000
_FILES_LISTED_PER_SECOND = 200_000
_ROUND_TRIP_SECONDS = {"ssh": 0.3, "job": 4.0}

_POD_STOP_SECONDS = 1.0
_POD_START_SECONDS = 1.0
_SWAP_SECONDS = 0.5


def restart_seconds(workloads: list[Workload]) -> float:
    """From how long the present pods took to get Ready."""
    starts = [0.0]
    for workload in workloads:
        times = [_start_seconds(pod) for pod in workload.pods if is_ready(pod)]
        in_turn = workload.ref.kind.name == kinds.STATEFUL_SET.name and (
            dig(workload.obj, "spec", "podManagementPolicy") != "Parallel"
        )
        if times:
            starts.append(_POD_STOP_SECONDS + (sum(times) if in_turn else max(times)))
    return max(starts)


def _start_seconds(pod: Obj) -> float:
    statuses = dig(pod, "status", "containerStatuses", default=[])
    began = [dig(status, "state", "running", "startedAt") for status in statuses]
    ready = condition_of(pod, "Ready").get("lastTransitionTime")
    if not ready or not began or not all(began):
        return _POD_START_SECONDS
    took = (datetime.fromisoformat(ready) - datetime.fromisoformat(min(began))).total_seconds()
    # A longer time is a probe that failed once since, not a slow start.
    return _POD_START_SECONDS + (took if 0 < took < 900 else 0)


def estimate(
    plan: Plan, app: App, staged: dict[str, VolumeRecord], checksum: bool = False
) -> Estimate:
    """From sizes and assumed rates; from the measured passes where volumes are `staged`."""
    restart = app.estimate.restart_seconds
    if not plan.restarts(app):
        return Estimate(copy_seconds=0, downtime_seconds=0)
    copies: list[float | None] = [0.0]
    last_passes: list[float | None] = [0.0]
    for volume in plan.volumes_of(app, "copy"):
        record = staged.get(volume.pv)
        first = record.copy_seconds if record and record.staged else _copy_seconds(plan, volume)
        copies.append(first)
        if record and record.pass_seconds is not None and not checksum:
            last_passes.append(record.pass_seconds)
        elif checksum or plan.options.mover == "job":
            last_passes.append(first and first / 2)
        else:
            listed = volume.files and volume.files / _FILES_LISTED_PER_SECOND
            last_passes.append(None if listed is None else listed + _ROUND_TRIP_SECONDS["ssh"])
    copy = None if None in copies else sum(seconds or 0 for seconds in copies)
    last = None if None in last_passes else max(seconds or 0 for seconds in last_passes)
    return Estimate(
        copy_seconds=copy and round(copy, 1),
        downtime_seconds=None if last is None else round(restart + last + _SWAP_SECONDS, 1),
        restart_seconds=restart,
    )


def seconds_after_commit(figures: Estimate) -> float:
    return _SWAP_SECONDS + max(figures.restart_seconds - _POD_STOP_SECONDS, 0)


def _copy_seconds(plan: Plan, volume: Volume) -> float | None:
    if volume.bytes is None:
        return None
    limit = plan.options.bwlimit_bytes
    rate = min(_BYTES_PER_SECOND, limit) if limit else _BYTES_PER_SECOND
    fixed = 2 * _ROUND_TRIP_SECONDS[plan.options.mover]
    return fixed + volume.bytes / rate + (volume.files or 0) / _FILES_PER_SECOND
