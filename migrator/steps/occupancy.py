"""The pods that hold an app's volumes right now."""

import time

from migrator.model.folders import FolderIndex
from migrator.model.kinds import POD
from migrator.model.marks import is_scratch
from migrator.model.objects import Obj, Ref, namespace_of
from migrator.provisioners.legacy import runs_provisioner
from migrator.steps.context import AppRun
from migrator.workloads.pods import claim_names_in, inline_folders_in, trouble_of

_FEW_PODS = 3
_LIST_AT_LEAST_EVERY = 1.0


def pods_of(job: AppRun) -> list[Obj]:
    claims = {*(volume.claim for volume in job.rebound), *job.app.shared_claims}
    folders = FolderIndex((volume.folder, volume.pv) for volume in job.rebound)

    def holds_a_volume(pod: Obj) -> bool:
        if any(f"{namespace_of(pod)}/{name}" in claims for name in claim_names_in(pod)):
            return True
        inline = any(any(folders.overlapping(folder)) for folder in inline_folders_in(pod))
        return inline and not is_scratch(pod) and not runs_provisioner(pod)

    everywhere = (pod for name in job.app.namespaces for pod in job.cluster.items(POD, name))
    return list(filter(holds_a_volume, everywhere))


class PodPoll:
    """For tight polling. Listing a busy namespace is dear, so while the app's few pods show no
    change it only asks after them. Every answer that differs from the last is a fresh listing."""

    def __init__(self, job: AppRun) -> None:
        self._job = job
        self._pods: list[Obj] = []
        self._listed = 0.0

    def __call__(self) -> list[Obj]:
        few = 0 < len(self._pods) <= _FEW_PODS
        recent = time.monotonic() - self._listed < _LIST_AT_LEAST_EVERY
        if not (few and recent and all(self._job.cluster.get(Ref.of(p)) == p for p in self._pods)):
            self._pods, self._listed = pods_of(self._job), time.monotonic()
        return self._pods


def describe(pods: list[Obj]) -> str | None:
    if not pods:
        return None
    others = f", and {len(pods) - 1} more" if pods[1:] else ""
    return f"{Ref.of(pods[0])} {trouble_of(pods[0])}{others}"
