"""The few lines at the top of a plan, by which it is signed or not."""

from collections.abc import Collection, Iterator

from migrator.model.findings import errors
from migrator.model.plan import App, Plan, Volume
from migrator.model.units import count, format_bytes, format_duration
from migrator.routes import ROUTES, Does


def verdict_of(plan: Plan, settled: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each line's label and text."""
    blocked = sum(map(plan.is_blocked, plan.apps))
    if any(finding.app is None for finding in errors(plan.findings)):
        yield "Blocked", "the whole plan. See the errors below."
    elif blocked:
        yield "Blocked", f"{blocked:,} of {count(len(plan.apps), 'app')}. See the errors below."
    due = [app for app in plan.apps if app.name not in settled]
    if settled:
        yield "Begun", f"{count(len(settled), 'app')}, which the lines below leave out"
    if len(due) <= blocked:
        return
    interrupted = list(filter(plan.interrupts, due))
    yield "Restarts", f"{len(interrupted):,} of {count(len(due), 'app')}"
    if interrupted:
        yield "Downtime", _longest(interrupted)
    copied = [volume for app in due for volume in plan.volumes_of(app, Does.COPY_DATA)]
    yield "To copy", _amount(copied) if copied else "nothing"
    by_export: dict[str, list[Volume]] = {}
    for volume in (volume for volume in copied if not plan.goes_to_a_class(volume)):
        by_export.setdefault(str(plan.destination_of(volume)), []).append(volume)
    for export, volumes in by_export.items():
        yield "Space", _space(export, _bytes(volumes), plan.free_bytes.get(export))
    if spared := [volume for volume in copied if volume.gentler_route]:
        yield "Instead", _with_auto(plan, spared, interrupted)


def _longest(apps: list[App]) -> str:
    if any(app.estimate.downtime_seconds is None for app in apps):
        return "not known until `migrate apply --until staged` has measured the volumes"
    slowest = max(apps, key=lambda app: app.estimate.downtime_seconds or 0)
    seconds = format_duration(slowest.estimate.downtime_seconds or 0)
    return f"about {seconds}{' a pod' * bool(slowest.pods)} at most, for {slowest.name}"


def _bytes(volumes: list[Volume]) -> int | None:
    sizes = [volume.bytes for volume in volumes]
    return None if None in sizes else sum(filter(None, sizes))


def _amount(volumes: list[Volume]) -> str:
    size = _bytes(volumes)
    how_much = "not measured yet" if size is None else format_bytes(size)
    return f"{count(len(volumes), 'volume')}, {how_much}"


def _space(export: str, needed: int | None, free: int | None) -> str:
    if needed is None or free is None:
        return f"on {export}, checked before the copy"
    shortage = ". THAT IS TOO LITTLE" * (needed > free)
    return f"{format_bytes(needed)} needed, {format_bytes(free)} free on {export}{shortage}"


def _with_auto(plan: Plan, spared: list[Volume], interrupted: list[App]) -> str:
    def still_restarts(volume: Volume) -> bool:
        route = ROUTES[volume.gentler_route or volume.route]
        return bool(route.does & Does.RESTART)

    left = sum(any(map(still_restarts, plan.volumes_of(app))) for app in interrupted)
    restarts = f" and {count(len(interrupted) - left, 'restart')}" * (left < len(interrupted))
    return (
        f"--route auto would spare the copy ({_amount(spared)}){restarts}. "
        "It leaves no untouched old copy to go back to."
    )
