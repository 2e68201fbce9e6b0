"""An app as a snapshot shows it. Planning and the cutover judge it with the same code."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from migrator.model import kinds
from migrator.model.folders import FolderIndex
from migrator.model.objects import Kind, Obj, Ref, dig, key_of, namespace_of
from migrator.model.plan import App, Volume
from migrator.planning.claim_specs import changed_templates
from migrator.planning.view import View
from migrator.routes import Does
from migrator.workloads.consumers import Workload
from migrator.workloads.holds import Holds
from migrator.workloads.pods import (
    claim_names_in,
    uses_inline,
)


@dataclass
class Assessment:
    view: View
    volumes: list[Volume]
    """Those for which the app restarts."""
    claims: list[Obj]
    workloads: list[Workload]
    """Those that could still run."""
    spent: list[Workload]
    holds: Holds
    hooked: bool
    shared_claims: list[str]
    rolls: bool = False
    """Whether only one pod is stopped at a time."""
    held: Collection[str] = ()
    """The names of the workloads that are no part of the app, and are paused around its move."""

    @property
    def pods(self) -> list[Obj]:
        return [pod for workload in (*self.workloads, *self.spent) for pod in workload.pods]

    def holds_a_volume(self, pod: Obj) -> bool:
        """Not every pod of a workload does: some of a StatefulSet's claims may stay behind."""
        keys = (f"{namespace_of(pod)}/{name}" for name in claim_names_in(pod))
        return any(key in self._claim_keys for key in keys) or uses_inline(pod, self._folders)

    @cached_property
    def _claim_keys(self) -> set[str | None]:
        return {*(volume.claim for volume in self.volumes), *self.shared_claims}

    @cached_property
    def _folders(self) -> FolderIndex[str]:
        return FolderIndex((folder, v.pv) for v in self.volumes for folder in v.known_folders)

    @cached_property
    def has_moved(self) -> bool:
        """Whether a claim has left its old PV, so that the cutover ahead is a rollback."""
        old = {volume.claim: volume.pv for volume in self.volumes}
        return any(dig(claim, "spec", "volumeName") != old[key_of(claim)] for claim in self.claims)

    @property
    def edited(self) -> list[Volume]:
        """Those whose own claim or template changes. With a twin, neither side's does."""
        return [volume for volume in self.volumes if not volume.twin_claim]

    @cached_property
    def recreated(self) -> list[Ref]:
        """The StatefulSets whose claim templates change."""
        return [
            workload.ref
            for workload in self.workloads
            if Kind.of(workload.obj).name == kinds.STATEFUL_SET.name
            and changed_templates(workload.obj, self.edited, "new")
            + changed_templates(workload.obj, self.edited, "old")
        ]


def workloads_using(view: View, volumes: list[Volume], shared_claims: list[str]) -> list[Workload]:
    keys = [*(volume.claim or "" for volume in volumes), *shared_claims]
    by_claim = (workload for key in keys for workload in view.consumers.of_claim(key))
    folders = (folder for volume in volumes for folder in volume.known_folders)
    inline = (w for folder in folders for w in view.consumers.of_folder(folder))
    return sorted({*by_claim, *inline}, key=lambda workload: workload.ref)


def assess(view: View, app: App, volumes: list[Volume]) -> Assessment:
    rebound = [volume for volume in volumes if volume.does(Does.RESTART)]
    found = workloads_using(view, rebound, app.shared_claims if rebound else [])
    workloads = [workload for workload in found if not workload.is_spent]
    claims = [claim for volume in rebound if (claim := view.snapshot.get(volume.claim_ref))]
    own = [workload for workload in workloads if workload.name not in app.held]
    holds = view.holds.holds_for(own, claims, app.hooks)
    if rolls := bool(app.pods or app.pod):
        holds.stops.clear()
    # As pauses, which apps share: it starts again when the last of them is done.
    shared = view.holds.holds_for([w for w in workloads if w.name in app.held], [])
    holds.pauses |= shared.pauses | shared.stops
    holds.unreachable += shared.unreachable
    return Assessment(
        view=view,
        volumes=rebound,
        claims=claims,
        workloads=workloads,
        spent=[workload for workload in found if workload.is_spent],
        holds=holds,
        hooked=app.has_stop_hook,
        shared_claims=app.shared_claims,
        rolls=rolls,
        held=app.held,
    )
