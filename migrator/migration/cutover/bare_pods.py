"""Deletes pods that have no controller, and makes them again."""

import json

from migrator.migration.context import AppMove
from migrator.migration.storage.removal import wait_until_gone
from migrator.migration.storage.templates import patch_towards
from migrator.model.objects import Obj, Ref, is_terminating, manifest_of, uid_of
from migrator.model.patches import combine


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
        live = move.cluster.get(Ref.of(manifest))
        if live and is_terminating(live):
            wait_until_gone(move.cluster, move.waiter, Ref.of(live), uid_of(live))
        move.cluster.create(combine(manifest, patch_towards(move, move.landing, manifest) or {}))


def forget(move: AppMove) -> None:
    move.vault.remove(_key(move))
