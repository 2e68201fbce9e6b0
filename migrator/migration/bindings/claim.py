"""Binds a claim's name to another PV, from whatever state a crash left it in."""

import time
from collections.abc import Callable
from typing import NamedTuple

from migrator.migration.bindings.binding import Binding
from migrator.migration.context import AppMove, other_side
from migrator.migration.live.occupancy import pods_of
from migrator.migration.stage.replacements import reservation, temporary_claim
from migrator.migration.storage.claims import is_pending, is_the_movers, rebound_claim
from migrator.migration.storage.creating import create_within_the_quota
from migrator.migration.storage.removal import wait_until_gone
from migrator.migration.storage.retention import retain
from migrator.model.errors import MigrateError
from migrator.model.kinds import PV, PVC
from migrator.model.objects import Obj, Ref, dig, is_terminating, phase_of, uid_of
from migrator.model.plan import Volume
from migrator.model.storage import claim_key_of
from migrator.model.well_known import NUDGE_ANNOTATION
from migrator.state.records import Side
from migrator.workloads.pods import claim_names_in

_FIRST_NUDGE = 0.08
"""The binder needs less, unless it loses a race with itself and drops the claim."""
_LEAST_BETWEEN_NUDGES, _MOST_BETWEEN_NUDGES = 0.4, 2.0
_PATIENCE_BEFORE_LOOKING_FOR_PODS = 1.0


class Pv(NamedTuple):
    name: str
    uid: str


class StrangerError(MigrateError):
    """Someone else's claim has taken the name, and stands in the way on both sides."""


class ClaimBinding(Binding):
    """A bound claim cannot be edited, so it is deleted and made again under its name."""

    def __init__(
        self,
        move: AppMove,
        volume: Volume,
        *,
        while_waiting: Callable[[], None] = lambda: None,
        before_deleting: Callable[[], None] = lambda: None,
    ) -> None:
        """`before_deleting` may raise, and the claim then stays on the side that it is on."""
        super().__init__(move.cluster, volume.claim_ref)
        self._move = move
        self._volume = volume
        self._key = volume.claim
        self._while_waiting = while_waiting
        self._before_deleting = before_deleting

    def is_on(self, side: Side) -> bool:
        return names_pv(self.cluster.get(self.ref), self._move.pv_on(side, self._volume)[0])

    def may_have_had_the_new_pv(self) -> bool:
        pv = self.cluster.get(PV.ref(self._move.replacement(self._volume).pv))
        return pv is None or (
            claim_key_of(pv) == self._key and bool(dig(pv, "spec", "claimRef", "uid"))
        )

    def point_at(self, side: Side) -> None:
        target = Pv(*self._move.pv_on(side, self._volume))
        other = Pv(*self._move.pv_on(other_side(side), self._volume))
        live = self.cluster.get(self.ref)
        if not names_pv(live, target.name):
            bound_to = dig(live, "spec", "volumeName")
            if bound_to and bound_to not in (target.name, other.name):
                raise self._stranger(bound_to, target)
            self._park(other)
            if live and bound_to == target.name:  # It is the right one, but is being deleted.
                self._wait_until_gone(live)
                live = None
            self._reserve(target, live)
            if live and bound_to:
                retain(self._move.run, other.name, other.uid)
                self._before_deleting()
                self.cluster.delete(self.ref, uid_of(live))
                self._wait_until_gone(live)
            self._create(target, side)
        self._wait_until_bound(target)

    def let_go_of(self, pv: str) -> None:
        """Deletes the claim if it has that PV, once the PV is Retain."""
        live = self.cluster.get(self.ref)
        if live and dig(live, "spec", "volumeName") == pv:
            retain(self._move.run, pv, uid_of(self.cluster.require(PV.ref(pv))))
            self.cluster.delete(self.ref, uid_of(live))
            self._wait_until_gone(live)

    def _park(self, other: Pv) -> None:
        """A PV that is reserved for the name but was never bound would take the next such claim."""
        parked = {"spec": {"claimRef": reservation(temporary_claim(self._move, self._volume))}}

        def change(pv: Obj) -> Obj | None:
            open_to_name = claim_key_of(pv) == self._key and not dig(pv, "spec", "claimRef", "uid")
            return parked if open_to_name else None

        pv = self.cluster.get(PV.ref(other.name))
        if pv and (uid_of(pv) != other.uid or change(pv)):
            self.cluster.update(PV.ref(other.name), other.uid, change)

    def _reserve(self, target: Pv, live: Obj | None) -> None:
        temporary = temporary_claim(self._move, self._volume)
        ours = (
            self._volume.claim,
            self._volume.twin_claim,
            f"{temporary.namespace}/{temporary.name}",
        )

        def change(pv: Obj) -> Obj | None:
            holder, uid = claim_key_of(pv), dig(pv, "spec", "claimRef", "uid")
            if holder and holder not in ours and not is_the_movers(holder):
                raise MigrateError(
                    f"{PV.ref(target.name)} was meant for {self._key}, but someone gave "
                    f"it to {holder}.",
                    "Find out why before anything else; both folders are intact.",
                )
            if holder == self._key and (not uid or (live and uid == uid_of(live))):
                return None
            return {"spec": {"claimRef": reservation(self.ref)}}

        retained = retain(self._move.run, target.name, target.uid)
        self.cluster.update(PV.ref(target.name), target.uid, change, just_read=retained)

    def _wait_until_gone(self, claim: Obj) -> None:
        start = time.monotonic()

        def look_for_intruders() -> None:
            self._while_waiting()
            if time.monotonic() - start > _PATIENCE_BEFORE_LOOKING_FOR_PODS:
                self._refuse_intruders()

        wait_until_gone(
            self.cluster, self._move.waiter, self.ref, uid_of(claim), look_for_intruders
        )

    def _last_seen(self) -> Obj | None:
        return self.cluster.last_seen(PVC, self.namespace).get(self.ref.name)

    def _refuse_intruders(self) -> None:
        for pod in pods_of(self._move):
            if self.ref.name in claim_names_in(pod) and dig(pod, "spec", "nodeName"):
                raise MigrateError(
                    f"{Ref.of(pod)} took hold of {self.ref} in mid-swap, and may have written.",
                    "Find what started it. Pause that, or give the app stop and start hooks.",
                )

    def _create(self, target: Pv, side: Side) -> None:
        saved = self._move.cutover.claims[self._volume.pv]
        manifest = rebound_claim(saved, target.name, self._volume, side)
        # The quota frees the old claim's share a moment after the claim is gone.
        create_within_the_quota(self.cluster, self._move.waiter, manifest)

    def _wait_until_bound(self, target: Pv) -> None:
        start = time.monotonic()
        next_nudge = start + _FIRST_NUDGE

        def obstacle() -> str | None:
            nonlocal next_nudge
            self._while_waiting()
            claim = self.cluster.require(self.ref)
            bound_to = dig(claim, "spec", "volumeName")
            if bound_to and bound_to != target.name:
                raise self._stranger(bound_to, target)
            if phase_of(claim) == "Bound":
                pv = self.cluster.require(PV.ref(target.name), target.uid)
                holder = dig(pv, "spec", "claimRef", "uid")
                return None if holder == uid_of(claim) else f"{target.name} names another claim"
            # A change makes the controller look again now, not at its next round in 15 s. It
            # also voids a write that waits in the controller's queue, so the nudges thin out.
            if (now := time.monotonic()) > next_nudge:
                pause = max(now - start, _LEAST_BETWEEN_NUDGES)
                next_nudge = now + min(pause, _MOST_BETWEEN_NUDGES)
                note = {NUDGE_ANNOTATION: str(time.time())}
                self.cluster.patch(self.ref, {"metadata": {"annotations": note}})
            return f"it is {phase_of(claim)}"

        self._move.waiter.until(
            f"{self.ref} to bind to {target.name}",
            obstacle,
            f"See `kubectl describe {self.ref.kubectl}`.",
            futile=lambda: is_pending(self._last_seen()) and time.monotonic() < next_nudge,
        )

    def _stranger(self, bound_to: str, target: Pv) -> MigrateError:
        return StrangerError(
            f"Someone re-created {self.ref}, and it is bound to {bound_to}, which does not hold "
            "its data.",
            f"The data is safe on {target.name}. Pause whatever made that claim, then run "
            f"`kubectl delete {self.ref.kubectl}`.",
        )


def names_pv(claim: Obj | None, pv: str) -> bool:
    return (
        claim is not None and dig(claim, "spec", "volumeName") == pv and not is_terminating(claim)
    )
