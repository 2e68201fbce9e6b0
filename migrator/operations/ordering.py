"""Who waits for whom: the config's `order` and `waves`, and the pods of a rolling app."""

from itertools import groupby

from migrator.engine.scheduler import Failures
from migrator.migration.context import AppMove
from migrator.model.errors import BlockedError, DeadlineError, HeldBackError, InterruptError
from migrator.model.names import AppName
from migrator.model.plan import App
from migrator.state.phases import is_in_flight
from migrator.state.store import Store


def require_its_turn(move: AppMove, chosen: list[App], failures: Failures) -> None:
    app, by_name = move.app, {other.name: other for other in chosen}
    for name in filter(by_name.__contains__, app.after):
        earlier = move.run.store.app(name)
        was_let_be = earlier.state == "rolled-back" and not earlier.error
        if earlier.state not in ("migrated", "finalized") and not was_let_be:
            blocked = HeldBackError if by_name[name].whole == app.whole else BlockedError
            # Waiting for an app that ran out of time is running out of time.
            raise (DeadlineError if earlier.state == "staged" else blocked)(
                f"{app.name} is to follow {name}, which is not migrated.",
                f"See to {name} first, or --exclude it.",
            )
    earlier_waves = move.plan.waves[: move.plan.waves.index(app.wave)] if app.wave else []
    for name, failure in failures.items():
        if (wave := by_name[name].wave) in earlier_waves:
            is_orderly = isinstance(failure, DeadlineError | InterruptError)
            raise (type(failure) if is_orderly else HeldBackError)(
                f"Not stopped: the wave {wave} is not done."
            )


def in_rollback_order(apps: list[App], store: Store) -> list[App]:
    """Of a rolling app, the pod that is down goes first, since the others wait for it."""
    ordered: list[App] = []
    for whole, parts in groupby(apps, lambda app: app.whole):
        pods = sorted(parts, key=lambda pod: not is_in_flight(store.app(pod.name)))
        after = [name for name in pods[0].after if not _is_a_pod_of(whole, name)]
        for pod in pods:
            ordered.append(pod.model_copy(update={"after": after}))
            after = [*after, pod.name]
    return ordered


def _is_a_pod_of(whole: str, name: str) -> bool:
    parsed = AppName.parse(name)
    return parsed.whole == whole and bool(parsed.pod)
