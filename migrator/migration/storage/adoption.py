"""Gives a PV to the new provisioner as it stands, or back to the old one."""

from migrator.migration.context import AppMove
from migrator.migration.storage.retention import retain
from migrator.model.kinds import PV
from migrator.model.objects import annotations_of
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.storage import PROVISIONED_BY, provisioner_of
from migrator.model.well_known import RESCUED_ANNOTATION
from migrator.routes import Does
from migrator.state.records import Side


def assign_owner(move: AppMove, side: Side) -> None:
    def one(volume: Volume) -> None:
        # A provisioner acts at once on a PV of its own that is Released and Delete.
        pv = retain(move.run, volume.pv, volume.pv_uid)
        before = None if RESCUED_ANNOTATION in annotations_of(pv) else volume.provisioner
        owner = move.plan.install_named(volume.install).provisioner if side == "new" else before
        if provisioner_of(pv) != owner:
            patch = {"metadata": {"annotations": {PROVISIONED_BY: owner}}}
            move.cluster.patch(PV.ref(volume.pv), patch, uid=volume.pv_uid)

    each(one, move.volumes(Does.CHANGE_OWNER))
