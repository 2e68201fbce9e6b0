"""Tells of a command's progress through Kubernetes Events and a webhook, in the background."""

import queue
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from migrator.cluster.client import Cluster
from migrator.migration import webhooks
from migrator.model.errors import MigrateError
from migrator.model.objects import Ref, uid_of
from migrator.model.reporting import Reporter

News = Literal["down", "up", "failed"]

_REASONS: dict[News, str] = {
    "down": "MigrationStopping",
    "up": "MigrationReady",
    "failed": "MigrationFailed",
}
_LONGEST_EVENT = 1024
_PATIENCE_AT_THE_END = 3.0


class _Outbox:
    """Sends in order, on a thread that nothing waits for but `close`."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._waiting: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._turn = threading.Lock()
        self._busy_since: float | None = None
        self._has_warned = False

    def put(self, send: Callable[[], None]) -> None:
        with self._turn:
            if self._sender.ident is None:
                self._sender.start()
        self._waiting.put(send)

    def close(self, deadline: float) -> None:
        """Does not wait again for a receiver that already hangs."""
        if self._sender.is_alive():
            self._waiting.put(None)
            hangs_at = (self._busy_since or deadline) + _PATIENCE_AT_THE_END
            self._sender.join(min(deadline, hangs_at) - time.monotonic())
        if self._sender.is_alive():
            self._warn_once("there is no answer.")

    def _send_all(self) -> None:
        for send in iter(self._waiting.get, None):
            self._busy_since = time.monotonic()
            try:
                send()
            except MigrateError as error:
                self._warn_once(error.message)
            self._busy_since = None

    def _warn_once(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._warn(cause)


class Announcer:
    def __init__(self, cluster: Cluster, plan_id: str, reporter: Reporter) -> None:
        self.webhook: str | None = None
        self._cluster = cluster
        self._plan = plan_id
        self._posts = _Outbox(lambda cause: reporter.warn("", f"The webhook failed: {cause}"))
        self._events = _Outbox(lambda cause: reporter.warn("", f"Events are missing: {cause}"))

    def about_command(self, news: Literal["start", "end"], text: str) -> None:
        self._notify(news, None, text)

    def about_app(self, news: News, app: str, text: str, objects: Sequence[Ref]) -> None:
        self._notify(news, app, text)
        for ref in objects:
            self._events.put(partial(self._record_event, ref, news, text, self._cluster.now()))

    def close(self) -> None:
        deadline = time.monotonic() + _PATIENCE_AT_THE_END
        self._events.close(deadline)
        self._posts.close(deadline)

    def _notify(self, news: str, app: str | None, text: str) -> None:
        said = f"[{self._cluster.identity.context}, plan {self._plan}] {text}"
        now = datetime.now(UTC).isoformat(timespec="seconds")
        facts = {"event": news, "app": app, "plan": self._plan, "time": now}
        if self.webhook:
            self._posts.put(partial(webhooks.post, self.webhook, said, facts))

    def _record_event(self, ref: Ref, news: News, text: str, when: datetime) -> None:
        if not (live := self._cluster.get(ref)):
            return
        names = {"name": ref.name, "namespace": ref.namespace}
        kind = {"apiVersion": live["apiVersion"], "kind": ref.kind.name}
        self._cluster.create(
            {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": names | {"name": f"nfs-migrator.{secrets.token_hex(8)}"},
                "involvedObject": kind | names | {"uid": uid_of(live)},
                "type": "Warning" if news == "failed" else "Normal",
                "reason": _REASONS[news],
                "message": f"Plan {self._plan}: {text}"[:_LONGEST_EVENT],
                "source": {"component": "nfs-migrator"},
                "count": 1,
            }
            | dict.fromkeys(("firstTimestamp", "lastTimestamp"), f"{when:%Y-%m-%dT%H:%M:%SZ}")
        )
