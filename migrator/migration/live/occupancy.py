"""The pods that hold an app's volumes right now."""

from collections.abc import Callable

from migrator.migration.context import AppMove
from migrator.model.folders import FolderIndex
from migrator.model.kinds import POD
from migrator.model.objects import Obj, Ref, labels_of
from migrator.model.well_known import SCRATCH_LABEL, is_scratch
from migrator.provisioners.legacy import runs_provisioner
from migrator.routes import Does
from migrator.transfer.job.objects import PURPOSE
from migrator.workloads.pods import trouble_of, uses_inline


def pods_of(move: AppMove) -> list[Obj]:
    return [
        pod
        for site in move.sites
        for name in site.app.namespaces
        for pod in filter(_holds_a_volume_of(site), site.cluster.current(POD, name))
    ]


def watch_pods(move: AppMove) -> Callable[[], list[Obj]]:
    """The same as a watch last saw them, at no cost. Only `pods_of` may end a wait."""
    sites = [(site, _holds_a_volume_of(site)) for site in move.sites]
    return lambda: [
        pod
        for site, holds_a_volume in sites
        for namespace in site.app.namespaces
        for pod in site.cluster.last_seen(POD, namespace).values()
        if holds_a_volume(pod)
    ]


def _holds_a_volume_of(move: AppMove) -> Callable[[Obj], bool]:
    claims = {*(volume.claim for volume in move.rebound), *move.app.shared_claims}
    folders = FolderIndex((f, v.pv) for v in move.volumes(Does.RESTART) for f in v.known_folders)

    def holds_a_volume(pod: Obj) -> bool:
        outline = move.run.snapshots.outlines.of(pod)
        if not outline.claims.isdisjoint(claims):
            return labels_of(pod).get(SCRATCH_LABEL) != PURPOSE
        if not outline.may_see_any_folder:
            return False
        return uses_inline(pod, folders) and not is_scratch(pod) and not runs_provisioner(pod)

    return holds_a_volume


def describe(pods: list[Obj]) -> str | None:
    if not pods:
        return None
    others = f", and {len(pods) - 1} more" if pods[1:] else ""
    return f"{Ref.of(pods[0])} {trouble_of(pods[0])}{others}"
