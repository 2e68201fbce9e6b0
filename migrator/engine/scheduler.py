"""Works on several apps at once. One app's failure stops no other."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from migrator.model.errors import MigrateError
from migrator.model.plan import App

Failures = dict[str, MigrateError]


def for_each_app(
    apps: Sequence[App], work: Callable[[App], None], parallel: int, *, in_order: bool = False
) -> Failures:
    """With `in_order`, an app waits for those that its `after` names; they come before it."""
    futures: dict[str, Future[MigrateError | None]] = {}

    def attempt(app: App, earlier: list[Future[MigrateError | None]]) -> MigrateError | None:
        for future in earlier:
            future.result()
        try:
            work(app)
        except MigrateError as error:
            return error
        return None

    with ThreadPoolExecutor(parallel) as pool:
        for app in apps:
            earlier = [futures[name] for name in app.after if in_order and name in futures]
            futures[app.name] = pool.submit(attempt, app, earlier)
    return {name: error for name, future in futures.items() if (error := future.result())}
