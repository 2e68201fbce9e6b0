"""Deletes the unused PVs, restores reclaim policies, and retires the legacy install."""

from functools import lru_cache
from itertools import chain

from migrator.migration.context import AppMove, Run, other_side
from migrator.migration.scratch import remove_idle_movers
from migrator.migration.stage.replacements import is_unused_static
from migrator.migration.storage.claims import bound_claim, is_the_movers
from migrator.migration.storage.removal import how_to_delete_by_hand, how_to_free, remove
from migrator.migration.storage.retention import policy_before, retain, unmarked
from migrator.model import kinds
from migrator.model.errors import ConflictError
from migrator.model.folders import Folder, is_within
from migrator.model.locations import PvRoot
from migrator.model.objects import (
    Obj,
    Ref,
    dig,
    is_terminating,
    key_of,
    labels_of,
    name_of,
    phase_of,
    uid_of,
)
from migrator.model.parallel import each
from migrator.model.plan import LegacyObject, Volume
from migrator.model.storage import (
    claim_key_of,
    folder_of,
    provisioner_of,
    reclaim_policy_of,
)
from migrator.model.well_known import PLAN_LABEL, SCRATCH_LABEL
from migrator.planning.neighbours import PlannedFolders
from migrator.planning.sharing import other_user_of
from migrator.provisioners.legacy import doubt_about
from migrator.routes import Does


def delete_unused_pvs(move: AppMove) -> None:
    """A PV that is Retain takes no data with it."""
    leaders = {volume.follows for volume in move.volumes()}

    def one(volume: Volume) -> None:
        if not move.run.store.volume(volume.pv):
            return
        left = other_side(move.record.side)
        if (volume.twin_claim and left == "old") or (volume.given_pv and left == "new"):
            return  # The old app keeps its PV, and one that was given is not the run's to delete.
        name, uid = move.pv_on(left, volume)
        if move.cluster.is_gone(kinds.PV.ref(name), uid):
            return
        pv = retain(move.run, name, uid)
        if (claim := bound_claim(move.run, pv)) and is_the_movers(key_of(claim)):
            remove_idle_movers(move.run, volume.claim_ref.namespace)
        if bound_claim(move.run, pv):
            raise ConflictError(
                f"The unused PV {name} of {volume.claim_ref} is bound to {claim_key_of(pv)}, so it "
                "is in use.",
                "Find out who bound it. Once that claim is gone, finalize again.",
            )
        if name != volume.pv and isinstance(move.replacement(volume).folder, PvRoot):
            move.warn(how_to_free(name))
            return
        if name == volume.pv and (volume.given_pv or not volume.export):
            _keep_old_pv(move, volume)
            return
        remove(move.cluster, move.waiter, kinds.PV.ref(name), uid)
        is_left = move.replacement(volume).holds(Does.LEAVE_FOLDER) and volume.pv not in leaders
        if is_left and volume.pv not in move.record.sources_deleted:
            folder = folder_of(pv["spec"])
            user = folder and other_user_of(move.run.view(), folder, name)
            state = f"is still used by {user}" if user else "is no longer used"
            move.note(f"{folder} {state}, and stays on the server")

    each(one, move.rebound)


def _keep_old_pv(move: AppMove, volume: Volume) -> None:
    """Deleting it would leave its disk behind with nothing to find it by."""
    claim = volume.claim_ref
    # A mover's pod has had it under a claim of its own. With this uid, it binds to nothing.
    named = {"namespace": claim.namespace, "name": claim.name, "uid": volume.claim_uid}
    patch = unmarked("Retain")
    patch["spec"]["claimRef"] = named | {"resourceVersion": None}
    move.cluster.patch(kinds.PV.ref(volume.pv), patch, uid=volume.pv_uid)
    how = "`migrate finalize --delete-source-data` deletes it."
    if volume.given_pv:
        how = f"`migrate restore {volume.pv} --as {volume.claim}` goes back to it."
    elif not (volume.provisioner and volume.does(Does.HAS_COPY)):
        how = how_to_delete_by_hand(move.cluster.require(kinds.PV.ref(volume.pv)))
    move.warn(f"The old PV {volume.pv} of {volume.claim} stays, Released and Retain. {how}")


def restore_policies(move: AppMove) -> None:
    def one(volume: Volume) -> None:
        side, claim_uid = move.record.side, move.record.claim_uids.get(volume.pv)
        hand_back(move.run.on(side), *move.pv_on(side, volume), claim_uid or volume.claim_uid)
        if _stays_retained(move.run, volume):
            move.note(
                f"The old PV {volume.pv} stays Retain, so that deleting the old app erases nothing"
            )
            if move.run.reaches_old:
                hand_back(move.run.old, volume.pv, volume.pv_uid, None)

    each(one, move.volumes(Does.HAS_CLAIM))


def _stays_retained(run: Run, volume: Volume) -> bool:
    has_left = volume.twin_claim and run.store.app(volume.app or "").side == "new"
    return bool(has_left) and volume.given_pv != volume.pv


def hand_back(run: Run, name: str, uid: str, claim_uid: str | None) -> None:
    """Delete on a PV whose claim is gone would erase its folder within seconds."""

    def change(pv: Obj) -> Obj | None:
        if labels_of(pv).get(PLAN_LABEL) != run.plan.id:
            return None
        claim = bound_claim(run, pv)
        if (
            claim
            and uid_of(claim) == claim_uid
            and phase_of(pv) == "Bound"
            and not is_terminating(claim)
        ):
            sharer = policy_before(pv) != "Retain" and _sharer_of(run, pv)
            if sharer:
                run.warn("", f"{Ref.of(pv)} stays Retain: it shares files with {sharer}.")
            return unmarked("Retain" if sharer else policy_before(pv))
        if policy_before(pv) != "Retain" and claim_uid:
            run.warn(
                "",
                f"{Ref.of(pv)} stays Retain: it is no longer bound to the claim that it had.",
            )
        return unmarked("Retain")

    if not run.cluster.is_gone(kinds.PV.ref(name), uid):
        run.cluster.update(kinds.PV.ref(name), uid, change)


def _sharer_of(run: Run, pv: Obj) -> str | None:
    """Whose files reclaiming the PV would take. An old folder counts after its PV has gone."""
    view, folder, key = run.view(), folder_of(pv["spec"]), claim_key_of(pv)
    if folder is None:
        return None
    live = (view.snapshot.get(kinds.PV.ref(name)) for name, _ in view.folders.at_or_inside(folder))
    users = (
        str(Ref.of(other))
        for other in live
        if other and claim_key_of(other) != key and not is_unused_static(other, run.plan.id)
    )
    planned = (
        volume.source
        for volume in _planned_folders(run).shared_with(pv, folder)
        if (
            key not in (volume.claim, volume.twin_claim)
            if volume.app
            else not _looks_on(volume, folder)
        )
    )
    return next(chain(users, planned), None)


def _looks_on(volume: Volume, folder: Folder) -> bool:
    """A PV around the folder, as for a backup of the export, expects volumes to come and go."""
    return volume.folder.path != folder.path and is_within(folder.path, volume.folder.path)


@lru_cache(maxsize=1)
def _planned_folders(run: Run) -> PlannedFolders:
    return PlannedFolders(run.plan.volumes)


def release_remaining_pvs(run: Run) -> None:
    """Those that were retained and never moved, and replacements that a refresh made needless."""
    for in_one_cluster in run.in_each_cluster:
        _release_remaining_pvs(in_one_cluster)


def _release_remaining_pvs(run: Run) -> None:
    ours = f"{PLAN_LABEL}={run.plan.id}"
    for claim in list(run.cluster.items(kinds.PVC, labels=f"{ours},{SCRATCH_LABEL}=replacement")):
        run.cluster.delete(Ref.of(claim), uid_of(claim))
    planned = {v.pv: None if _stays_retained(run, v) else v.claim_uid for v in run.plan.volumes}
    marked = list(run.cluster.items(kinds.PV, labels=ours))

    def release(pv: Obj) -> None:
        if is_unused_static(pv, run.plan.id):
            retain(run, name_of(pv), uid_of(pv))
            remove(run.cluster, run.waiter, Ref.of(pv), uid_of(pv))
            return
        # A refresh may have narrowed the plan since this PV was retained.
        claim_uid = planned.get(name_of(pv), dig(pv, "spec", "claimRef", "uid"))
        hand_back(run, name_of(pv), uid_of(pv), claim_uid)

    each(release, marked)


def why_not_a_provisioner(run: Run, legacy: LegacyObject) -> str | None:
    """Judged on the live object, whose image may have changed since the plan was made."""
    live = run.cluster.get(legacy.ref)
    return doubt_about(live, legacy.provisioner) if live else None


def retire(run: Run, legacy: LegacyObject) -> None:
    if run.cluster.is_gone(legacy.ref, legacy.uid):
        return
    if doubt := why_not_a_provisioner(run, legacy):
        run.warn("finalize", f"{legacy.ref} stays: {doubt}.")
        return
    users = [
        str(Ref.of(pv))
        for pv in run.cluster.items(kinds.PV)
        if provisioner_of(pv) == legacy.provisioner
        # Another plan may yet roll back to a PV that it has labelled.
        and (
            phase_of(pv) == "Bound"
            or reclaim_policy_of(pv) == "Delete"
            or PLAN_LABEL in labels_of(pv)
        )
    ]
    if users:
        run.warn("finalize", f"{legacy.ref} stays: {users[0]} still needs it.")
    elif legacy.managed_by:
        run.warn(
            "finalize",
            f"{legacy.ref} belongs to {legacy.managed_by[0]}. Remove it there, then run "
            "`migrate finalize` again at once: that puts back a class which went with it.",
        )
    elif not run.cluster.may("delete", legacy.ref.kind, legacy.ref.namespace):
        run.warn(
            "finalize",
            f"{legacy.ref} is no longer needed, but this login may not delete it. Run "
            f"`kubectl delete {legacy.ref.kubectl}`.",
        )
    else:
        run.cluster.delete(legacy.ref, legacy.uid)
