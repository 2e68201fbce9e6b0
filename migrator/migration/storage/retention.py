"""Sets PVs to Retain, and gives them their policy back."""

from migrator.migration.context import Run
from migrator.model.errors import ConflictError, MigrateError
from migrator.model.kinds import PV
from migrator.model.objects import Obj, Ref, annotations_of, labels_of, name_of, uid_of
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.storage import reclaim_policy_of
from migrator.model.well_known import PLAN_LABEL, POLICY_ANNOTATION
from migrator.planning.neighbours import neighbours_of

_POLICY = "persistentVolumeReclaimPolicy"


def retain_legacy_volumes(run: Run) -> None:
    seen = run.view().snapshot

    def retain_one(volume: Volume) -> None:
        known = seen.get(PV.ref(volume.pv))
        if known and PLAN_LABEL in labels_of(known) and reclaim_policy_of(known) == "Retain":
            return
        try:
            retain(run, volume.pv, volume.pv_uid)
        except ConflictError as error:
            run.warn("prepare", error.message)

    wanted = [volume for volume in run.plan.volumes if volume.retain]
    each(retain_one, (v for v in wanted if not run.store.app(v.app or "").finalizing))
    _retain_unplanned_neighbours(run)


def _retain_unplanned_neighbours(run: Run) -> None:
    """PVs that share files with a planned volume and are not in the plan, such as newer ones."""
    planned = {volume.pv for volume in run.plan.volumes if volume.retain}
    open_volumes = [v for v in run.plan.volumes if not run.store.app(v.app or "").finalizing]
    for pv, shared in neighbours_of(run.view(), run.plan.options, open_volumes):
        if name_of(pv) in planned or reclaim_policy_of(pv) == "Retain":
            continue
        run.warn(
            "prepare", f"{Ref.of(pv)} shares files with {shared.source}: setting it to Retain."
        )
        try:
            retain(run, name_of(pv), uid_of(pv))
        except ConflictError as error:
            run.warn("prepare", error.message)


def retain(run: Run, name: str, uid: str, policy_to_restore: str | None = None) -> Obj:
    """Returns the PV as it reads back. One patch carries the policy, the old one and the mark."""

    def change(pv: Obj) -> Obj | None:
        patch: Obj = {} if reclaim_policy_of(pv) == "Retain" else {"spec": {_POLICY: "Retain"}}
        if PLAN_LABEL not in labels_of(pv):
            patch["metadata"] = plan_metadata(run, policy_to_restore or reclaim_policy_of(pv))
        return patch

    pv = run.cluster.update(PV.ref(name), uid, change)
    if reclaim_policy_of(pv) != "Retain":
        raise MigrateError(
            f"{PV.ref(name)} reads back as {reclaim_policy_of(pv)} after it was set to Retain.",
            "Find the admission webhook or controller that resets it, and exempt this PV.",
        )
    return pv


def plan_metadata(run: Run, policy: str) -> Obj:
    return {"labels": {PLAN_LABEL: run.plan.id}, "annotations": {POLICY_ANNOTATION: policy}}


def policy_before(pv: Obj) -> str:
    return annotations_of(pv).get(POLICY_ANNOTATION) or reclaim_policy_of(pv)


def unmarked(policy: str) -> Obj:
    """The patch that hands a PV back, with this policy."""
    metadata = {"labels": {PLAN_LABEL: None}, "annotations": {POLICY_ANNOTATION: None}}
    return {"metadata": metadata, "spec": {_POLICY: policy}}
