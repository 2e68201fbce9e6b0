"""Finds the URL at which a cluster serves a kind."""

import json
import threading
from typing import NamedTuple
from urllib.parse import quote

from migrator.cluster.connection import Connection
from migrator.model.objects import Kind


class Resource(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = ["namespaces", namespace] if namespace and self.namespaced else []
        parts = [quote(part, safe=":") for part in (*scope, self.plural, name) if part]
        return "/".join([_root(self.api_version), *parts])


def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


class Discovery:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._versions: dict[str, list[str]] = {}
        self._resources: dict[str, dict[str, Resource]] = {}

    def find(self, kind: Kind, patience: float | None = None) -> Resource | None:
        """None when the cluster has no such kind. A group that is down raises."""
        for api_version in self._versions_of(kind.group):
            if resource := self._served_at(api_version, patience).get(kind.name):
                return resource
        return None

    def _versions_of(self, group: str) -> list[str]:
        with self._lock:
            if not self._versions:
                answer = json.loads(self._connection.send("list the API groups", "GET", "/apis"))
                self._versions = {"": ["v1"]} | {
                    entry["name"]: [
                        version["groupVersion"]
                        for version in (entry["preferredVersion"], *entry["versions"])
                    ]
                    for entry in answer["groups"]
                }
            return self._versions.get(group, [])

    def _served_at(self, api_version: str, patience: float | None) -> dict[str, Resource]:
        if api_version not in self._resources:
            answer = self._connection.send(
                f"discover {api_version}", "GET", _root(api_version), patience=patience
            )
            self._resources[api_version] = {
                entry["kind"]: Resource(api_version, entry["name"], entry["namespaced"])
                for entry in json.loads(answer)["resources"]
                if "/" not in entry["name"]
            }
        return self._resources[api_version]
