"""Texts of any size, kept in the cluster and replaced atomically.

A text is gzipped and cut into parts. The head object holds the first part and names the others,
which are written before it under names taken from their content.
"""

import base64
import gzip
import hashlib
import zlib
from collections.abc import Iterable

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.model.errors import ConflictError, UsageError
from migrator.model.kinds import CONFIG_MAP, SECRET
from migrator.model.objects import Kind, Obj, Ref, annotations_of, labels_of, name_of
from migrator.model.patches import is_applied
from migrator.model.well_known import STATE_NAMESPACE
from migrator.state.records import RECORD_FORMAT

_PART_BYTES = 512 * 1024
_OWNER = "nfs-migrator/record-of"
_TOPIC = "nfs-migrator/topic"
_KEY = "nfs-migrator/key"
_FORMAT = "nfs-migrator/format"
_PARTS = "nfs-migrator/parts"


class ClusterStore:
    """One plan's records. A key is `topic` or `topic/name`."""

    def __init__(self, cluster: Cluster, plan_id: str, kind: Kind = CONFIG_MAP) -> None:
        self._cluster = cluster
        self._plan = plan_id
        self._kind = kind
        self._parts_of: dict[str, list[str]] = {}
        self._versions: dict[str, str] = {}

    def load(self) -> dict[str, str]:
        stored = self._cluster.items(self._kind, STATE_NAMESPACE, labels=f"{_OWNER}={self._plan}")
        objects = {name_of(obj): obj for obj in stored}
        heads = [obj for obj in objects.values() if _KEY in annotations_of(obj)]
        return {annotations_of(head)[_KEY]: self._text(head, objects) for head in heads}

    def get(self, key: str) -> str | None:
        head = self._fetch(self._name(key))
        return self._text(head, {}) if head else None

    def created(self, key: str) -> str | None:
        head = self._fetch(self._name(key))
        return head["metadata"]["creationTimestamp"] if head else None

    def put(self, key: str, text: str) -> None:
        packed = gzip.compress(text.encode(), 6, mtime=0)
        first, *rest = (packed[at : at + _PART_BYTES] for at in range(0, len(packed), _PART_BYTES))
        name = self._name(key)
        parts = [f"{name}-{hashlib.sha256(part).hexdigest()[:16]}" for part in rest]
        for part_name, part in zip(parts, rest, strict=True):
            self._cluster.create(self._object(part_name, "part", {}, part))
        notes = {_KEY: key, _FORMAT: str(RECORD_FORMAT), _PARTS: ",".join(parts)}
        head = self._replace(key, self._object(name, key.partition("/")[0], notes, first))
        self._versions[key] = head["metadata"]["resourceVersion"]
        self._delete(set(self._parts_of.get(key, [])) - set(parts))
        self._parts_of[key] = parts

    def _replace(self, key: str, head: Obj) -> Obj:
        """Conditional, so that a write which was held up on its way cannot undo a later one."""
        ref = Ref.of(head)
        if version := self._versions.pop(key, None):
            try:
                seen = {"metadata": head["metadata"] | {"resourceVersion": version}}
                return self._cluster.patch(ref, head | seen)
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
        if is_applied(head, made := self._cluster.create(head)):
            return made
        return self._cluster.update(ref, None, lambda now: None if is_applied(head, now) else head)

    def remove(self, key: str) -> None:
        self._versions.pop(key, None)
        self._delete([self._name(key)])
        self._delete(self._parts_of.pop(key, []))

    def _name(self, key: str) -> str:
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        return f"{self._plan}-{key.partition('/')[0]}-{digest}"

    @property
    def _field(self) -> str:
        return "data" if self._kind == SECRET else "binaryData"

    def _object(self, name: str, topic: str, notes: dict[str, str], data: bytes) -> Obj:
        return {
            "apiVersion": "v1",
            "kind": self._kind.name,
            "metadata": {
                "name": name,
                "namespace": STATE_NAMESPACE,
                "labels": {_OWNER: self._plan, _TOPIC: topic},
                "annotations": notes,
            },
            self._field: {"json.gz": base64.b64encode(data).decode()},
        }

    def _fetch(self, name: str) -> Obj | None:
        return self._cluster.get(self._kind.ref(name, STATE_NAMESPACE))

    def _delete(self, names: Iterable[str]) -> None:
        for name in names:
            self._cluster.delete(self._kind.ref(name, STATE_NAMESPACE))

    def _text(self, head: Obj, at_hand: dict[str, Obj]) -> str:
        notes = annotations_of(head)
        where = self._kind.ref(name_of(head), STATE_NAMESPACE)
        try:
            if int(notes[_FORMAT]) > RECORD_FORMAT:
                raise UsageError(f"{where} was written by a newer release.", "Upgrade migrate.")
            names = self._parts_of[notes[_KEY]] = list(
                filter(None, notes.get(_PARTS, "").split(","))
            )
            self._versions[notes[_KEY]] = head["metadata"]["resourceVersion"]
            parts = [head, *(at_hand.get(name) or self._fetch(name) or {} for name in names)]
            packed = b"".join(base64.b64decode(part[self._field]["json.gz"]) for part in parts)
            return gzip.decompress(packed).decode()
        except (KeyError, ValueError, EOFError, OSError, zlib.error):
            raise ConflictError(
                f"The record {where} is damaged, or a part of it is missing.",
                f"Run `kubectl delete {where.kubectl}`, then `migrate apply --resume` "
                "where the journal is: that stores it again.",
            ) from None


def stored_plan_ids(cluster: Cluster) -> list[str]:
    heads = cluster.items(CONFIG_MAP, STATE_NAMESPACE, labels=f"{_TOPIC}=plan")
    return [labels_of(head)[_OWNER] for head in heads]
