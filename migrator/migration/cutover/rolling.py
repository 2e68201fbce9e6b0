"""Keeps a StatefulSet's controller away while one of its pods moves.

The set is deleted with Orphan, so that its other pods run on and nothing makes a fresh claim for
the one that is stopped. A finalizer keeps the set in place, so that nobody re-creates it early.
"""

import json

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.migration.context import AppMove
from migrator.migration.cutover import holding
from migrator.migration.cutover.stateful_sets import renamed_set
from migrator.migration.cutover.turn_taking import (
    pod_of,
    require_its_turn,
    set_of,
    wait_for_its_turn,
)
from migrator.migration.storage.removal import wait_until_gone
from migrator.model import kinds
from migrator.model.errors import BlockedError, MigrateError
from migrator.model.objects import (
    Obj,
    Ref,
    dig,
    is_terminating,
    labels_of,
    manifest_of,
    name_of,
    owners_of,
    uid_of,
)
from migrator.model.patches import inverse
from migrator.model.well_known import PLAN_LABEL, SET_FINALIZER
from migrator.state.records import Cutover, Hold, Side
from migrator.workloads.pods import is_ready


def try_recreating(move: AppMove, live: Obj, side: Side) -> None:
    manifest = renamed_set(move, live, side) or manifest_of(live)
    if not _keeps_its_template(move.cluster, manifest, move.plan.id):
        flag = "" if move.plan.options.rolling == "auto" else " --no-rolling"
        raise BlockedError(
            f"Admission would change the pod template of {Ref.of(live)} when it is re-created, and "
            "every pod would restart.",
            "Apply the set's manifest again and let it roll out. Or, to stop it as a whole, run "
            f"`migrate plan --refresh{flag}`.",
        )


def why_not_recreatable(cluster: Cluster, ref: Ref, plan_id: str) -> str | None:
    """Tries it by dry runs. With a login that may only read, that is left to `apply`."""
    may_try = all(cluster.may(verb, ref.kind, ref.namespace) for verb in ("delete", "create"))
    if not (may_try and (live := cluster.get(ref))):
        return None
    try:
        cluster.delete(ref, uid_of(live), orphan=True, dry_run=True)
        if not _keeps_its_template(cluster, manifest_of(live), plan_id):
            return f"admission would change the pod template of {ref} when it is re-created"
    except ApiError as error:
        # A passing fault must not cost an outage, and a dry run is charged to the quota twice.
        if error.status in (400, 403, 422) and not error.over_quota:
            return f"the API server would refuse to re-create {ref} ({error.detail})"
    return None


def _keeps_its_template(cluster: Cluster, manifest: Obj, plan_id: str) -> bool:
    """As a dry run, under another name. Another template would restart every pod."""
    metadata = manifest["metadata"] | {"name": f"{name_of(manifest)[:40].rstrip('.-')}-{plan_id}"}
    made = cluster.create(manifest | {"metadata": metadata}, dry_run=True)
    return bool(made["spec"]["template"] == manifest["spec"]["template"])


def detach_set(move: AppMove, cutover: Cutover) -> None:
    """Ends with the cutover open, and no controller in charge of the pod."""
    ref, hold = set_of(move), next(iter(cutover.stops), None)
    pod, live = move.cluster.get(pod_of(move)), move.cluster.get(ref)
    is_up = pod is not None and is_ready(pod)
    if hold and (live is None or (uid_of(live) == hold.uid and is_terminating(live))):
        if not is_up:
            _wait_until_orphaned(move, hold)
            return
        put_set_back(move)  # A budget cannot be asked about pods that have no controller.
    if is_up:  # Time has passed since it was its turn.
        wait_for_its_turn(move)
    live = move.cluster.require(ref)
    if hold is None or hold.uid != uid_of(live):
        hold = _hold_on(move, live)
    move.update(
        state="cutting-over", error=None, cutover=cutover.model_copy(update={"stops": [hold]})
    )
    # After the record, so that a crash leaves no Secret that nothing would remove.
    if PLAN_LABEL not in labels_of(live):
        _save(move, manifest_of(live), _owner_entries(move, hold.uid))
    move.say(f"Delete {ref.kind.name} {ref.namespace}/{ref.name}, keeping its pods and PVCs")
    if not holding.apply_stop(move, hold):
        raise MigrateError(f"{ref} did not take migrate's finalizer.", "Plan with --no-rolling.")
    move.cluster.delete(ref, hold.uid, orphan=True)
    _wait_until_orphaned(move, hold)
    if is_up:
        require_its_turn(move, live)


def _hold_on(move: AppMove, live: Obj) -> Hold:
    if finalizers := live["metadata"].get("finalizers"):
        raise BlockedError(
            f"The finalizer {finalizers[0]} would keep {Ref.of(live)} from being re-created.",
            "Run `migrate status`: another of its pods may be in mid-move.",
        )
    patch = {"metadata": {"labels": {PLAN_LABEL: move.plan.id}, "finalizers": [SET_FINALIZER]}}
    return Hold(
        ref=Ref.of(live),
        uid=uid_of(live),
        patch=patch,
        undo=inverse(patch, live),
        managed_fields=dig(live, "metadata", "managedFields", default=[]),
    )


def _wait_until_orphaned(move: AppMove, hold: Hold) -> None:
    def obstacle() -> str | None:
        live = move.cluster.get(hold.ref)
        held = dig(live, "metadata", "finalizers", default=[])
        return "the garbage collector has not got to it" if "orphan" in held else None

    move.waiter.until(
        f"{hold.ref} to let go of its pods", obstacle, "Check kube-controller-manager."
    )


def put_set_back(move: AppMove) -> None:
    """Its controller adopts the pods that run, and makes the missing one."""
    hold = next(iter(move.cutover.stops), None)
    live = move.cluster.get(hold.ref) if hold else None
    if hold is None or (live and uid_of(live) != hold.uid):
        return
    if live and not is_terminating(live):
        holding.undo_hold(move, hold)
        return
    manifest, claims = _saved(move)
    _wait_until_orphaned(move, hold)

    def let_go(last_seen: Obj) -> Obj:
        # Someone may have scaled or changed it meanwhile.
        nonlocal manifest
        now = manifest_of(last_seen)
        now["metadata"].get("labels", {}).pop(PLAN_LABEL, None)
        if now["spec"] != manifest["spec"]:
            _save(move, now, claims)
        manifest = now
        return {"metadata": {"finalizers": None}}

    if live:
        _disown(move, hold.uid)
        move.cluster.update(hold.ref, hold.uid, let_go)
        wait_until_gone(move.cluster, move.waiter, hold.ref, hold.uid)
    move.cluster.create(renamed_set(move, manifest, move.landing) or manifest)


def _disown(move: AppMove, uid: str) -> None:
    """Whatever the garbage collector has missed would be deleted with the set."""

    def change(obj: Obj) -> Obj | None:
        owners = [owner for owner in owners_of(obj) if owner["uid"] != uid]
        return None if owners == owners_of(obj) else {"metadata": {"ownerReferences": owners}}

    for kind in (kinds.POD, kinds.PVC):
        for obj in filter(change, move.cluster.current(kind, set_of(move).namespace)):
            move.cluster.update(Ref.of(obj), uid_of(obj), change)


def _owner_entries(move: AppMove, uid: str) -> dict[str, Obj]:
    """The set's ownerReferences by PVC, with those that an earlier attempt has saved."""
    claims = move.cluster.current(kinds.PVC, set_of(move).namespace)
    earlier = _saved(move)[1] if move.vault.get(_key(move)) else {}
    return earlier | {name_of(c): o for c in claims for o in owners_of(c) if o["uid"] == uid}


def restore_owners(move: AppMove) -> None:
    """Gives the PVCs to the new set. Its controller adopts only those of pods that it runs."""
    if not move.vault.get(_key(move)):
        return
    ref = set_of(move)
    uid = uid_of(move.cluster.require(ref))
    for name, entry in _saved(move)[1].items():

        def change(claim: Obj, entry: Obj = entry) -> Obj | None:
            owners = owners_of(claim)
            is_owned = any(owner["uid"] == uid for owner in owners)
            return (
                None
                if is_owned
                else {"metadata": {"ownerReferences": [*owners, entry | {"uid": uid}]}}
            )

        if claim := move.cluster.get(kinds.PVC.ref(name, ref.namespace)):
            move.cluster.update(Ref.of(claim), uid_of(claim), change, just_read=claim)
    move.vault.remove(_key(move))


def _key(move: AppMove) -> str:
    return f"rolling/{set_of(move)}"


def _save(move: AppMove, manifest: Obj, claims: dict[str, Obj]) -> None:
    move.vault.put(_key(move), json.dumps({"manifest": manifest, "claims": claims}))


def _saved(move: AppMove) -> tuple[Obj, dict[str, Obj]]:
    if not (text := move.vault.get(_key(move))):
        raise MigrateError(
            f"The saved manifest of {set_of(move)} is gone.",
            "Create the set again from your own manifest; it takes its pods back.",
        )
    saved = json.loads(text)
    return saved["manifest"], saved["claims"]
