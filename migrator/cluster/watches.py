"""Short-lived watches, shared by all that wait on one kind in one namespace."""

import json
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from migrator.cluster.connection import Connection
from migrator.model.objects import Obj, name_of

_LIFETIME_SECONDS = 30


class Watches:
    """A watch ends by itself, and the next look starts another. So does one that was refused."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._turn = threading.Lock()
        self._started: dict[str, tuple[float, dict[str, Obj]]] = {}

    def seen_at(self, path: str) -> Mapping[str, Obj]:
        with self._turn:
            now = time.monotonic()
            if path not in self._started or now - self._started[path][0] > _LIFETIME_SECONDS:
                self._started[path] = now, {}
                arguments = path, self._started[path][1]
                threading.Thread(target=self._follow, args=arguments, daemon=True).start()
            return self._started[path][1].copy()

    def _follow(self, path: str, seen: dict[str, Obj]) -> None:
        query = {"watch": "true", "timeoutSeconds": str(_LIFETIME_SECONDS)}
        with suppress(ValueError):  # A line that was cut short.
            for event in map(json.loads, self._connection.stream(path, query)):
                if event["type"] in ("ADDED", "MODIFIED"):
                    seen[name_of(event["object"])] = event["object"]
                elif event["type"] == "DELETED":
                    seen.pop(name_of(event["object"]), None)
        seen.clear()
