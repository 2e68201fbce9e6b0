"""Removes what was staged for a claim that has since been deleted."""

from migrator.migration.context import Run
from migrator.migration.storage.claims import bound_claim
from migrator.migration.storage.removal import how_to_free, remove
from migrator.migration.storage.retention import retain
from migrator.model import kinds
from migrator.model.locations import PvRoot
from migrator.model.objects import Ref, uid_of
from migrator.model.well_known import is_scratch
from migrator.routes import Does


def remove_abandoned(run: Run) -> None:
    """Once a refresh has taken the volume out of the plan. Its copy stays, and is named."""
    moving = {volume.pv for volume in run.plan.volumes if volume.app}
    for name in sorted(set(run.store.names("volume")) - moving) if run.reaches_old else ():
        record, old = run.store.volume(name), run.old.cluster.get(kinds.PV.ref(name))
        if not record or not record.pv_uid or record.holds(Does.TAKE_PV):
            continue
        if old and bound_claim(run.old, old):
            continue
        if run.cluster.is_gone(ref := kinds.PV.ref(record.pv), record.pv_uid):
            continue
        claim = bound_claim(run, run.cluster.require(ref, record.pv_uid))
        if claim and not is_scratch(claim):
            continue
        retain(run, record.pv, record.pv_uid)
        if claim:
            remove(run.cluster, run.waiter, Ref.of(claim), uid_of(claim))
        if isinstance(record.folder, PvRoot):
            run.warn("clean up", how_to_free(record.pv))
            continue
        remove(run.cluster, run.waiter, ref, record.pv_uid)
        words = f"The claim of the PV {name} is gone, so its temporary PVC and {ref} were deleted."
        if record.holds(Does.NEW_FOLDER):
            words += f" The copy {record.folder} stays; `migrate prune` lists it."
        run.warn("clean up", words)
