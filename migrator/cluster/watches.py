"""Copies of one kind in one namespace, each kept up by a watch and shared by all threads."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from migrator.cluster.connection import Connection
from migrator.cluster.discovery import Resource
from migrator.model.errors import MigrateError
from migrator.model.objects import Obj, name_of, namespace_of

_CROWD = 100
_WATCH_SECONDS = 30
_IDLE_SECONDS = 120
_SECONDS_BETWEEN_STARTS = 30


class Listing(NamedTuple):
    objects: list[Obj]
    version: str

    @property
    def is_crowded(self) -> bool:
        """Below that, listing again is as cheap as showing that a copy is current."""
        return len(self.objects) >= _CROWD


class Mirror:
    """A listing, and every change since in the order in which they were made.

    It ends, and is then empty, once its watch is refused or cut, or nobody looks at it.
    """

    def __init__(
        self,
        connection: Connection,
        resource: Resource,
        namespace: str,
        listing: Listing | Callable[[], Listing],
    ) -> None:
        self.started = self._looked_at = time.monotonic()
        self.has_ended = False
        self.sees_other_namespaces = False
        self._connection, self._resource, self._namespace = connection, resource, namespace
        self._objects: dict[str, Obj] = {}
        self._version = ""
        self._awaited: set[str] = set()
        self._news = threading.Condition()
        if isinstance(listing, Listing):
            self._begin_with(listing)
        threading.Thread(target=self._follow, args=[listing], daemon=True).start()

    def objects(self) -> dict[str, Obj]:
        with self._news:
            self._looked_at = time.monotonic()
            return self._objects.copy()

    def objects_after(
        self, name: str, create: Callable[[], object], seconds: float
    ) -> list[Obj] | None:
        """`create` makes an object of that name. When it shows, so has each earlier change."""
        with self._news:
            self._awaited.add(name)
        create()
        with self._news:
            self._news.wait_for(lambda: self.has_ended or name not in self._awaited, seconds)
            is_current = not self.has_ended and name not in self._awaited
            return list(self.objects().values()) if is_current else None

    def end(self) -> None:
        with self._news:
            self.has_ended, self.sees_other_namespaces, self._objects = True, False, {}
            self._news.notify_all()

    def _begin_with(self, listing: Listing) -> None:
        with self._news:
            if not self.has_ended:
                self._objects = {name_of(obj): obj for obj in listing.objects}
                self._version, self.sees_other_namespaces = listing.version, listing.is_crowded

    def _follow(self, listing: Listing | Callable[[], Listing]) -> None:
        try:
            with suppress(MigrateError, ValueError):  # No listing, or a line that was cut short.
                if not isinstance(listing, Listing):
                    self._begin_with(listing())
                while self._watch() and time.monotonic() - self._looked_at < _IDLE_SECONDS:
                    pass
        finally:
            self.end()

    def _watch(self) -> bool:
        """Whether it ran its time, so that another may go on from there."""
        path = self._resource.path("" if self.sees_other_namespaces else self._namespace)
        query = {"watch": "true", "resourceVersion": self._version, "allowWatchBookmarks": "true"}
        query["timeoutSeconds"] = str(_WATCH_SECONDS)
        start = time.monotonic()
        for event in map(json.loads, self._connection.stream(path, query)):
            with self._news:
                if self.has_ended or event["type"] == "ERROR":
                    return False
                self._take_in(event["type"], event["object"])
        return not self.has_ended and time.monotonic() - start > _WATCH_SECONDS / 2

    def _take_in(self, change: str, obj: Obj) -> None:
        self._version = obj["metadata"]["resourceVersion"]
        if change == "BOOKMARK":
            return
        if name_of(obj) in self._awaited:
            self._awaited.remove(name_of(obj))
            self._news.notify_all()
        if namespace_of(obj) == self._namespace:
            if change == "DELETED":
                self._objects.pop(name_of(obj), None)
            else:
                self._objects[name_of(obj)] = obj


class Watches:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._turn = threading.Lock()
        self._mirrors: dict[tuple[Resource, str], Mirror] = {}

    def find(self, resource: Resource, namespace: str) -> Mirror | None:
        return self._mirrors.get((resource, namespace))

    def keep_up(
        self, resource: Resource, namespace: str, listing: Listing | Callable[[], Listing]
    ) -> Mirror:
        """The mirror there is, or a new one. One that has failed is not replaced at once."""
        with self._turn:
            mirror = self.find(resource, namespace)
            if mirror and time.monotonic() - mirror.started > _SECONDS_BETWEEN_STARTS:
                is_crowded = isinstance(listing, Listing) and listing.is_crowded
                if mirror.has_ended or (is_crowded and not mirror.sees_other_namespaces):
                    mirror.end()
                    mirror = None
            mirror = mirror or Mirror(self._connection, resource, namespace, listing)
            self._mirrors[resource, namespace] = mirror
            return mirror
