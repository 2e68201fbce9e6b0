"""Saves the pods that have no controller, and makes them again on either side."""

import json

from migrator.migration.bindings.binding import Binding
from migrator.migration.bindings.template import patch_towards
from migrator.migration.context import AppMove
from migrator.migration.storage.removal import wait_until_gone
from migrator.model.objects import Obj, Ref, is_terminating, manifest_of, uid_of
from migrator.model.patches import combine
from migrator.state.records import Side


class PodBinding(Binding):
    """A pod's volumes cannot be edited, so the stop deletes it, and pointing it starts it."""

    def __init__(self, move: AppMove, manifest: Obj) -> None:
        super().__init__(move.cluster, Ref.of(manifest))
        self._move = move
        self._manifest = manifest

    def is_on(self, side: Side) -> bool:
        live = self.cluster.get(self.ref)
        return live is not None and not patch_towards(self._move, side, live)

    def point_at(self, side: Side) -> None:
        live = self.cluster.get(self.ref)
        if live and is_terminating(live):
            wait_until_gone(self.cluster, self._move.waiter, self.ref, uid_of(live))
        edit = patch_towards(self._move, side, self._manifest)
        self.cluster.create(combine(self._manifest, edit or {}))


def fresh_pod(pod: Obj) -> Obj:
    manifest = manifest_of(pod)
    # Debug containers cannot be given at creation. The node stays: the pod may rely on it.
    spec = {key: value for key, value in pod["spec"].items() if key != "ephemeralContainers"}
    return manifest | {"spec": spec}


def _key(move: AppMove) -> str:
    return f"pods/{move.app.name}"


def _saved(move: AppMove) -> dict[str, Obj]:
    saved: dict[str, Obj] = json.loads(move.vault.get(_key(move)) or "{}")
    return saved


def save(move: AppMove, pods: list[Obj]) -> None:
    manifests = _saved(move) | {str(Ref.of(pod)): fresh_pod(pod) for pod in pods}
    move.vault.put(_key(move), json.dumps(manifests))


def recreate(move: AppMove) -> None:
    for manifest in _saved(move).values():
        PodBinding(move, manifest).point_at(move.landing)


def forget(move: AppMove) -> None:
    move.vault.remove(_key(move))
