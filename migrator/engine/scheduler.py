"""Works on several things at once. The failure of one stops no other."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Protocol, TypeVar

from migrator.model.errors import MigrateError

Failures = dict[str, MigrateError]


class Schedulable(Protocol):
    name: str
    after: list[str]


Item = TypeVar("Item", bound=Schedulable)


def for_each(
    items: Sequence[Item], work: Callable[[Item], None], parallel: int, *, in_order: bool = False
) -> Failures:
    """With `in_order`, an item starts once those that its `after` names have ended. They come
    before it. It takes no place while it waits."""

    def attempt(item: Item) -> MigrateError | None:
        try:
            work(item)
        except MigrateError as error:
            return error
        return None

    waiting, unfinished = list(items), {item.name for item in items}
    futures: dict[str, Future[MigrateError | None]] = {}
    running: dict[Future[MigrateError | None], str] = {}
    with ThreadPoolExecutor(parallel) as pool:
        while waiting:
            free = (i for i in waiting if not in_order or unfinished.isdisjoint(i.after))
            if len(running) < parallel and (item := next(free, None)):
                waiting.remove(item)
                futures[item.name] = future = pool.submit(attempt, item)
                running[future] = item.name
            else:
                ended = wait(running, return_when=FIRST_COMPLETED).done
                unfinished -= {running.pop(future) for future in ended}
    return {item.name: error for item in items if (error := futures[item.name].result())}
