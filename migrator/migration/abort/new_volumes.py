"""Deletes the PV objects that the run has made. Their folders stay."""

from migrator.migration import scratch
from migrator.migration.context import Run
from migrator.migration.finalize.finalizing import hand_back
from migrator.migration.storage.claims import bound_claim
from migrator.migration.storage.removal import remove
from migrator.migration.storage.retention import retain
from migrator.model import kinds
from migrator.model.locations import PvRoot
from migrator.model.parallel import each
from migrator.model.storage import claim_key_of
from migrator.model.well_known import temporary_claim_name
from migrator.routes import Does


def delete(run: Run) -> None:
    """By the records, since a refresh may have dropped a staged volume from the plan."""
    scratch.remove_temporary_claims(run)
    claims = {volume.pv: volume.twin_claim or volume.claim for volume in run.plan.volumes}

    def one(old: str) -> None:
        record = run.store.volume(old)
        if record is None or record.holds(Does.TAKE_PV):
            return
        if run.cluster.is_gone(ref := kinds.PV.ref(record.pv), record.pv_uid):
            return
        pv = run.cluster.require(ref, record.pv_uid)
        holder = claim_key_of(pv) or ""
        is_temporary = holder.endswith(temporary_claim_name("", run.plan.id))
        if isinstance(record.folder, PvRoot):
            return  # Only through its PV can the copy be found and freed.
        if bound_claim(run, pv) or not (is_temporary or holder in ("", claims.get(old))):
            run.warn("abort", f"{ref} and its folder stay: the PVC {holder} has taken it.")
            hand_back(run, record.pv, record.pv_uid, None)
        else:
            retain(run, record.pv, record.pv_uid)
            remove(run.cluster, run.waiter, ref, record.pv_uid)

    each(one, run.store.names("volume"))
    run.view(max_age=0)  # The policies go by what is left.
