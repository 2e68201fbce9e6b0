"""What a StatefulSet expects of its pods."""

from collections.abc import Iterable

from migrator.model.objects import Obj, dig, labels_of, name_of

_REVISION = "controller-revision-hash"


def pod_names(stateful_set: Obj) -> list[str]:
    first = dig(stateful_set, "spec", "ordinals", "start", default=0)
    ordinals = range(first, first + dig(stateful_set, "spec", "replicas", default=1))
    return [f"{name_of(stateful_set)}-{ordinal}" for ordinal in ordinals]


def outdated_pod(stateful_set: Obj, pods: Iterable[Obj]) -> Obj | None:
    """Under OnDelete the set's currentRevision stays behind, so the pods' labels tell."""
    newest = dig(stateful_set, "status", "updateRevision")
    return next((p for p in pods if newest and labels_of(p).get(_REVISION, newest) != newest), None)
