"""Deletes pods that have no controller, and makes them again."""

import json

from migrator.migration.context import AppRun
from migrator.migration.storage.removal import wait_until_gone
from migrator.migration.storage.templates import patch_towards
from migrator.model.objects import Obj, Ref, is_terminating, manifest_of, uid_of
from migrator.model.patches import combine


def fresh_pod(pod: Obj) -> Obj:
    manifest = manifest_of(pod)
    # Debug containers cannot be given at creation. The node stays: the pod may rely on it.
    spec = {key: value for key, value in pod["spec"].items() if key != "ephemeralContainers"}
    return manifest | {"spec": spec}


def _key(job: AppRun) -> str:
    return f"pods/{job.app.name}"


def _saved(job: AppRun) -> dict[str, Obj]:
    saved: dict[str, Obj] = json.loads(job.vault.get(_key(job)) or "{}")
    return saved


def save(job: AppRun, pods: list[Obj]) -> None:
    manifests = _saved(job) | {str(Ref.of(pod)): fresh_pod(pod) for pod in pods}
    job.vault.put(_key(job), json.dumps(manifests))


def recreate(job: AppRun) -> None:
    for manifest in _saved(job).values():
        live = job.cluster.get(Ref.of(manifest))
        if live and is_terminating(live):
            wait_until_gone(job.cluster, job.waiter, Ref.of(live), uid_of(live))
        job.cluster.create(combine(manifest, patch_towards(job, job.landing, manifest) or {}))


def forget(job: AppRun) -> None:
    job.vault.remove(_key(job))
