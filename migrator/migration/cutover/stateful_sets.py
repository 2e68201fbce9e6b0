"""Re-creates StatefulSets whose claim templates must change, keeping their pods."""

import copy
import json

from migrator.migration.context import AppMove
from migrator.migration.storage.removal import remove
from migrator.model.objects import Obj, Ref, is_terminating, manifest_of, owners_of, uid_of
from migrator.planning.claim_specs import changed_templates
from migrator.state.records import Side


def recreate_stateful_sets(move: AppMove) -> None:
    for hold in move.cutover.stops:
        if str(hold.ref) in move.app.recreates:
            _recreate(move, hold.ref)


def _recreate(move: AppMove, ref: Ref) -> None:
    key = f"statefulset/{ref}"
    live = move.cluster.get(ref)
    if live and not is_terminating(live) and (manifest := renamed_set(move, live, move.landing)):
        move.vault.put(key, json.dumps(manifest))
    elif saved := move.vault.get(key):
        manifest = json.loads(saved)
        live = live if live and is_terminating(live) else None
    else:
        return
    if live:
        # Any other way of deleting it could take the claims along.
        remove(move.cluster, move.waiter, ref, uid_of(live), orphan=True)
    _restore_ownership(move, move.cluster.create(manifest))
    move.vault.remove(key)


def renamed_set(move: AppMove, live: Obj, side: Side) -> Obj | None:
    """Its manifest with the classes and sizes of that side; None when it has them already."""
    stateful_set = copy.deepcopy(manifest_of(live))
    changes = changed_templates(stateful_set, move.rebound, side)
    for change in changes:
        stateful_set["spec"]["volumeClaimTemplates"][change.position] = change.fitted
    return stateful_set if changes else None


def _restore_ownership(move: AppMove, stateful_set: Obj) -> None:
    """Orphaning took the set off its claims."""
    ref = Ref.of(stateful_set)
    for saved in move.cutover.claims.values():
        owners = [
            owner | {"uid": uid_of(stateful_set)}
            if (owner["kind"], owner["name"]) == (ref.kind.name, ref.name)
            else owner
            for owner in owners_of(saved)
        ]
        if owners != owners_of(saved):
            move.cluster.patch(Ref.of(saved), {"metadata": {"ownerReferences": owners}})
