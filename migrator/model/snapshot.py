"""A cluster's objects at one moment, read live or from dumps."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from migrator.model.objects import Kind, Obj, Ref
from migrator.model.plan import ClusterIdentity


class Unreadable(NamedTuple):
    """Why a kind that exists could not be listed. Never to be taken for 'there are none'."""

    reason: str
    matters: bool
    """False where pods' owners would give the kind away if it used a claim."""


class Snapshot:
    def __init__(self, identity: ClusterIdentity, objects: Iterable[Obj] = ()) -> None:
        self.identity = identity
        self.unreadable: dict[Kind, Unreadable] = {}
        self._objects: dict[Kind, dict[tuple[str, str], Obj]] = {}
        self.add(objects)

    def add(self, objects: Iterable[Obj]) -> None:
        for obj in objects:
            ref = Ref.of(obj)
            self._objects.setdefault(ref.kind, {})[ref.namespace, ref.name] = obj

    def all(self, kind: Kind) -> list[Obj]:
        return list(self._objects.get(kind, {}).values())

    def get(self, ref: Ref) -> Obj | None:
        return self._objects.get(ref.kind, {}).get((ref.namespace, ref.name))

    def kinds(self) -> list[Kind]:
        return list(self._objects)

    def __iter__(self) -> Iterator[Obj]:
        return (obj for objects in self._objects.values() for obj in objects.values())


def minor_version(version: str | None) -> int | None:
    """20 for `v1.20.3+k3s1`."""
    match = re.match(r"v?1\.(\d+)", version or "")
    return int(match[1]) if match else None
