"""Applies and undoes holds, and shares the paused controllers between apps."""

import copy
from collections.abc import Callable, Container
from functools import partial

from migrator.cluster.errors import ApiError
from migrator.migration.context import AppMove
from migrator.migration.cutover.settling import pause_and_settle
from migrator.model.errors import MigrateError
from migrator.model.objects import Kind, Obj, Ref, dig, is_custom, labels_of, uid_of
from migrator.model.patches import is_applied
from migrator.model.well_known import FIELD_MANAGER, PLAN_LABEL
from migrator.state.records import Hold, Pause, PauseRecord
from migrator.workloads.managers import MANAGERS
from migrator.workloads.meanwhile import Change, changes_under, keeping
from migrator.workloads.recipes import RECIPES


def _apply_hold(move: AppMove, hold: Hold, save: Callable[[Hold], None]) -> bool:
    """Whether it took effect. If the undo has to change, `save` gets the hold first."""
    meanwhile = _Meanwhile(move, hold)

    def change(live: Obj) -> Obj:
        before = meanwhile.hold
        if meanwhile.take_in(live) != before:
            save(meanwhile.hold)
        return hold.patch

    if (live := _held_object(move, hold)) is None:
        return False
    try:
        patched = move.cluster.update(hold.ref, hold.uid, change, just_read=live)
    except ApiError as error:
        if is_left_to_the_hook(move, hold, error) or move.cluster.is_gone(hold.ref, hold.uid):
            return False
        raise
    return is_applied(hold.patch, patched)


def apply_stop(move: AppMove, hold: Hold) -> bool:
    """For a hold that is on record among the cutover's stops."""

    def save(changed: Hold) -> None:
        move.update_cutover(stops=[changed if h.ref == hold.ref else h for h in move.cutover.stops])

    return _apply_hold(move, hold, save)


def _held_object(move: AppMove, hold: Hold) -> Obj | None:
    live = move.cluster.get(hold.ref)
    return live if live and uid_of(live) == hold.uid else None


class _Meanwhile:
    """Follows what others set in a hold's fields, and tells of each change once."""

    def __init__(self, move: AppMove, hold: Hold) -> None:
        self.hold = hold
        self._move = move
        self._told: list[Change] = []

    def take_in(self, live: Obj) -> Hold:
        changes = list(changes_under(self.hold, live))
        for change in changes:
            if change not in self._told:
                self._told.append(change)
                self._move.warn(change.describe(self.hold))
        self.hold = keeping(self.hold, changes)
        return self.hold


def is_left_to_the_hook(move: AppMove, hold: Hold, error: ApiError) -> bool:
    """Whether a refused hold is the stop hook's job, as for a resource that cannot go to 0."""
    is_unknown = is_custom(hold.ref.kind) and hold.ref.kind not in (*RECIPES, *MANAGERS)
    is_invalid = error.status in (400, 422) or "denied the request" in error.detail
    return move.app.has_stop_hook and is_unknown and is_invalid


def require_held(move: AppMove, hold: Hold) -> None:
    live = move.cluster.get(hold.ref)
    if live is None or is_applied(hold.patch.get("spec", {}), live["spec"]):
        return
    # Whoever changed the field has taken it over.
    owners = [
        entry["manager"]
        for entry in live["metadata"].get("managedFields", [])
        for name in hold.patch["spec"]
        if f"f:{name}" in dig(entry, "fieldsV1", "f:spec", default={})
    ]
    raise MigrateError(
        f"{hold.ref} was stopped, and {owners[-1] if owners else 'something'} has put its "
        f"{' and '.join(hold.patch['spec'])} back.",
        "Pause what did that, or give the app stop and start hooks.",
    )


def undo_hold(move: AppMove, hold: Hold) -> None:
    """Leaves alone what was put back already, so a later scaling is never overwritten."""
    meanwhile = _Meanwhile(move, hold)
    # A generator such as an ApplicationSet strips the mark, and leaves the change.
    unmarked = copy.deepcopy(hold.patch)
    del unmarked["metadata"]["labels"][PLAN_LABEL]

    def change(live: Obj) -> Obj | None:
        is_held = labels_of(live).get(PLAN_LABEL) == move.plan.id or is_applied(unmarked, live)
        return meanwhile.take_in(live).undo if is_held else None

    if live := _held_object(move, hold):
        move.cluster.update(hold.ref, hold.uid, change, just_read=live)


def restore_field_owners(move: AppMove, ref: Ref, saved: list[Obj]) -> None:
    """Gives patched fields back to their owners, or Helm 4's next apply would conflict."""
    live = move.cluster.get(ref)
    if not live or not saved:
        return
    theirs = [entry for entry in saved if entry.get("manager") != FIELD_MANAGER]
    known = {_identity(entry) for entry in theirs}
    now = live["metadata"].get("managedFields") or []
    newcomers = [e for e in now if e.get("manager") != FIELD_MANAGER and _identity(e) not in known]
    if theirs:
        move.cluster.patch(
            ref, {"metadata": {"managedFields": theirs + newcomers}}, uid=uid_of(live)
        )


def _identity(entry: Obj) -> tuple[object, ...]:
    return entry.get("manager"), entry.get("operation"), entry.get("subresource")


def pause(move: AppMove, read_holds: Callable[[], list[Hold]]) -> None:
    """The first app to need a controller paused records how it was; the others only sign on."""
    store, name = move.run.store, move.app.name
    with store.pauses_turn:
        # Read in turn: an earlier look may have seen it paused by an app that has since let go.
        holds = read_holds()
        pauses = {entry.hold.ref: entry for entry in store.pauses(move.run.pauses_key).pauses}
        for hold in holds:
            entry = pauses.get(hold.ref) or Pause(hold=hold, apps=[])
            first = entry.hold if entry.hold.uid == hold.uid else hold
            pauses[hold.ref] = Pause(hold=first, apps=sorted({*entry.apps, name}))
        store.save(move.run.pauses_key, PauseRecord(pauses=list(pauses.values())))

        def save(hold: Hold) -> None:
            pauses[hold.ref] = Pause(hold=hold, apps=pauses[hold.ref].apps)
            store.save(move.run.pauses_key, PauseRecord(pauses=list(pauses.values())))

        for hold in holds:
            apply = partial(_apply_hold, move, pauses[hold.ref].hold, save)
            pause_and_settle(move, hold.ref, apply)


def holds_no_pause(move: AppMove) -> bool:
    return not any(
        move.app.name in entry.apps for entry in move.run.store.pauses(move.run.pauses_key).pauses
    )


def unpause(move: AppMove, only: Container[Kind] | None = None) -> None:
    store, name = move.run.store, move.app.name

    def is_due(entry: Pause) -> bool:
        return name in entry.apps and (only is None or entry.hold.ref.kind in only)

    if not any(map(is_due, store.pauses(move.run.pauses_key).pauses)):
        return
    with store.pauses_turn:
        pauses = store.pauses(move.run.pauses_key).pauses
        for entry in reversed(pauses):
            if entry.apps == [name] and is_due(entry):
                undo_hold(move, entry.hold)
                restore_field_owners(move, entry.hold.ref, entry.hold.managed_fields)
        left = [
            Pause(hold=e.hold, apps=[app for app in e.apps if app != name]) if is_due(e) else e
            for e in pauses
        ]
        store.save(move.run.pauses_key, PauseRecord(pauses=[entry for entry in left if entry.apps]))
