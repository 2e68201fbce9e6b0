"""How long a copy and a cutover should take."""

from datetime import datetime

from migrator.model import kinds
from migrator.model.objects import Obj, condition_of, dig
from migrator.model.plan import App, Estimate, LastPass, Plan, Volume
from migrator.model.units import parse_quantity
from migrator.routes import Does
from migrator.state.records import VolumeRecord
from migrator.workloads.consumers import Workload
from migrator.workloads.pods import is_ready

# Assumed until staging has measured the server itself.
_BYTES_PER_SECOND = 150e6
_FILES_PER_SECOND = 8_000
_FILES_LISTED_PER_SECOND = 200_000
_BYTES_COMPARED_PER_SECOND = 1e9
_SMALL_CHANGES_SECONDS = 0.1
_ROUND_TRIP_SECONDS = 0.3
_JOB_SECONDS = 4.0

_POD_STOP_SECONDS = 0.7
_POD_START_SECONDS = 1.0
_SWAP_SECONDS = 0.2


def restart_seconds(workloads: list[Workload], of_one_pod: bool = False) -> float:
    """From how long the present pods took to get Ready. 0 if nothing runs."""
    starts = [0.0]
    for workload in workloads:
        running = [pod for pod in workload.pods if dig(pod, "status", "phase") == "Running"]
        times = [_start_seconds(pod) if is_ready(pod) else _POD_START_SECONDS for pod in running]
        if not workload.pods:  # A dump may lack them.
            times = [_POD_START_SECONDS] * workload.replicas
        in_turn = workload.ref.kind.name == kinds.STATEFUL_SET.name and (
            dig(workload.obj, "spec", "podManagementPolicy") != "Parallel"
        )
        if times:
            starts.append(
                _POD_STOP_SECONDS + (sum(times) if in_turn and not of_one_pod else max(times))
            )
    return max(starts)


def _start_seconds(pod: Obj) -> float:
    statuses = dig(pod, "status", "containerStatuses", default=[])
    began = [dig(status, "state", "running", "startedAt") for status in statuses]
    ready = condition_of(pod, "Ready").get("lastTransitionTime")
    if not ready or not began or not all(began):
        return _POD_START_SECONDS
    took = (datetime.fromisoformat(ready) - datetime.fromisoformat(min(began))).total_seconds()
    # A longer time is a probe that failed once since, not a slow start.
    return max(_POD_START_SECONDS, took if took < 900 else 0)


def estimate(
    plan: Plan,
    app: App,
    staged: dict[str, VolumeRecord],
    checksum: bool = False,
    restart: float | None = None,
) -> Estimate:
    """From sizes and assumed rates; from the measured passes where volumes are `staged`.

    `restart` is what the app's pods need by now, if they were looked at since planning.
    """
    restart = app.estimate.restart_seconds if restart is None else restart
    if not plan.restarts(app):
        return Estimate(copy_seconds=0, downtime_seconds=0)
    copied = [(volume, staged.get(volume.pv)) for volume in plan.volumes_of(app, Does.COPY_DATA)]
    in_the_stop = [pair for pair in copied if is_copied_in_the_stop(*pair)]
    copied = [pair for pair in copied if pair not in in_the_stop]
    copy = _total([r.copy_seconds if r and r.staged else _copy_seconds(plan, v) for v, r in copied])
    last = _total(
        [
            _last_passes_seconds(plan, copied, checksum),
            _same_files_seconds(plan, app, staged),
            *(_whole_copy_seconds(*pair) for pair in in_the_stop),
        ]
    )
    cutover = None if last is None else round(restart + last + _SWAP_SECONDS, 1)
    return Estimate(
        copy_seconds=copy and round(copy, 1),
        downtime_seconds=cutover if restart else 0,
        idle_seconds=0 if restart else cutover or 0,
        restart_seconds=restart,
    )


def is_copied_in_the_stop(volume: Volume, record: VolumeRecord | None) -> bool:
    return volume.last_pass == "copy-all" or bool(record and record.is_out_of_reach)


def _whole_copy_seconds(volume: Volume, record: VolumeRecord | None) -> float:
    """To copy, and then to compare. One that could not be measured is taken to be full."""
    size = (record and record.bytes) or parse_quantity(volume.capacity or 0)
    return _JOB_SECONDS + 2 * _moving_seconds(size, volume.files)


def last_pass_of(plan: Plan, volume: Volume) -> LastPass | None:
    """None while its server has not been looked at."""
    return volume.last_pass or ("read-all" if plan.is_copied_by_jobs(volume) else None)


def seconds_after_commit(figures: Estimate) -> float:
    return _SWAP_SECONDS + max(figures.restart_seconds - _POD_STOP_SECONDS, 0)


def _copy_seconds(plan: Plan, volume: Volume) -> float | None:
    if volume.bytes is None:
        return None
    limit = plan.options.bwlimit_bytes
    rate = min(_BYTES_PER_SECOND, limit) if limit else _BYTES_PER_SECOND
    fixed = _JOB_SECONDS if plan.is_copied_by_jobs(volume) else 2 * _ROUND_TRIP_SECONDS
    return fixed + _moving_seconds(volume.bytes, volume.files, rate)


def _last_passes_seconds(
    plan: Plan, copied: list[tuple[Volume, VolumeRecord | None]], checksum: bool
) -> float | None:
    """The passes run side by side, but those that read everything share the server's disks."""
    listings: list[float | None] = [0.0]
    readings: list[float | None] = []
    first_copies = [0.0]
    for volume, record in copied:
        known = record.reads_all if record else None
        reads_all = checksum or (
            last_pass_of(plan, volume) == "read-all" if known is None else known
        )
        listing = _listing_seconds(volume, record)
        if not reads_all:
            listings.append(listing)
            continue
        if known and record and record.last_pass_seconds is not None and not checksum:
            readings.append(listing)  # The agent has timed the reading too.
            continue
        listings.append(listing or _ROUND_TRIP_SECONDS)
        size = volume.bytes if record is None or record.bytes is None else record.bytes
        first = record.copy_seconds if record else None
        readings.append(first if size is None else _moving_seconds(size, volume.files))
        # Reading two copies is as much work as making one. A slow first copy shows a slow server;
        # a quick one shows nothing, as it may have been resumed or cloned.
        if record and first and not record.throttled:
            first_copies.append(first)
    reading = _total(readings)
    if reading is None or None in listings:
        return None
    return max(max(seconds or 0 for seconds in listings) + reading, *first_copies)


def _listing_seconds(volume: Volume, record: VolumeRecord | None) -> float | None:
    if record and record.last_pass_seconds is not None:
        return _SMALL_CHANGES_SECONDS + record.last_pass_seconds
    if record and record.pass_seconds is not None:
        return record.pass_seconds
    large_files = (volume.busy_bytes or 0) / _BYTES_COMPARED_PER_SECOND
    if volume.last_pass == "watched":
        return _SMALL_CHANGES_SECONDS + large_files
    if volume.files is None:
        return None
    walks = volume.files / _FILES_LISTED_PER_SECOND
    return _ROUND_TRIP_SECONDS + walks + large_files


def _same_files_seconds(plan: Plan, app: App, staged: dict[str, VolumeRecord]) -> float:
    """Each volume with a new address is listed through both, by two Jobs at once. Staging has
    measured the look at a copy."""
    seconds = 0.0
    for volume in plan.volumes_of(app, Does.FIND_COPY):
        record = staged.get(volume.pv)
        if record and record.is_operators_copy:
            seconds += record.pass_seconds or 0
        elif record is None or record.compared:
            seconds += _JOB_SECONDS
    return seconds


def _moving_seconds(size: int, files: int | None, rate: float = _BYTES_PER_SECOND) -> float:
    return size / rate + (files or 0) / _FILES_PER_SECOND


def _total(parts: list[float | None]) -> float | None:
    return None if None in parts else sum(seconds or 0 for seconds in parts)
