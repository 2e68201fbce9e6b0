"""Binds a claim's name to another PV, from whatever state a crash left it in."""

import time

from migrator.cluster.errors import ApiError
from migrator.migration.context import AppMove, other_side
from migrator.migration.cutover.late_writes import require_still
from migrator.migration.live.occupancy import pods_of
from migrator.migration.stage.replacements import reservation, temporary_claim
from migrator.migration.storage import templates
from migrator.migration.storage.claims import is_pending, is_the_movers, rebound_claim
from migrator.migration.storage.removal import wait_until_gone
from migrator.migration.storage.retention import retain
from migrator.model.errors import MigrateError
from migrator.model.kinds import PV, PVC
from migrator.model.objects import Obj, Ref, dig, is_terminating, phase_of, uid_of
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.storage import claim_key_of
from migrator.model.well_known import NUDGE_ANNOTATION
from migrator.state.records import Side
from migrator.workloads.pods import claim_names_in

_FIRST_NUDGE, _LATEST_NUDGE = 0.25, 2.0
_PATIENCE_BEFORE_LOOKING_FOR_PODS = 1.0


class StrangerError(MigrateError):
    """Someone else's claim has taken the name, and stands in the way on both sides."""


def is_bound_on(move: AppMove, side: Side, volume: Volume, claim: Obj | None) -> bool:
    named = dig(claim, "spec", "volumeName") == move.pv_on(side, volume)[0]
    return claim is not None and named and not is_terminating(claim)


def swap_claims(move: AppMove) -> None:
    saved = move.cutover.claims
    each(lambda volume: _Swap(move, volume).run(), (v for v in move.rebound if v.pv in saved), 16)
    if move.inline and move.cutover.committed:
        templates.edit_templates(move)


def has_arrived(move: AppMove, side: Side, volume: Volume) -> bool:
    if volume.is_inline:
        return not templates.users_on(move, other_side(side), volume)
    return is_bound_on(move, side, volume, move.cluster.get(volume.claim_ref))


class _Swap:
    def __init__(self, move: AppMove, volume: Volume) -> None:
        self._move = move
        self._cluster = move.cluster
        self._volume = volume
        self._claim = volume.claim_ref
        self._side = move.landing
        self._target, self._target_uid = move.pv_on(self._side, volume)
        self._other, self._other_uid = move.pv_on(other_side(self._side), volume)

    def run(self) -> None:
        live = self._cluster.get(self._claim)
        if not is_bound_on(self._move, self._side, self._volume, live):
            bound_to = dig(live, "spec", "volumeName")
            if bound_to and bound_to not in (self._target, self._other):
                raise self._stranger(bound_to)
            self._park_other()
            if live and bound_to == self._target:  # Ours, but on its way out.
                self._wait_until_gone(live)
                live = None
            self._reserve_target(live)
            if live and bound_to:
                retain(self._move.run, self._other, self._other_uid)
                self._move.stalls.tick()
                if self._move.stalls.has_stalled:  # Meanwhile the app may have come and gone.
                    require_still(self._move, self._volume)
                self._cluster.delete(self._claim, uid_of(live))
                self._wait_until_gone(live)
            self._create()
        self._wait_until_bound()

    def _park_other(self) -> None:
        """A PV that is reserved for the name but was never bound would take the next such claim."""
        parked = {"spec": {"claimRef": reservation(temporary_claim(self._move, self._volume))}}

        def change(pv: Obj) -> Obj | None:
            open_to_name = claim_key_of(pv) == self._volume.claim and not dig(
                pv, "spec", "claimRef", "uid"
            )
            return parked if open_to_name else None

        pv = self._cluster.get(PV.ref(self._other))
        if pv and (uid_of(pv) != self._other_uid or change(pv)):
            self._cluster.update(PV.ref(self._other), self._other_uid, change)

    def _reserve_target(self, live: Obj | None) -> None:
        temporary = temporary_claim(self._move, self._volume)
        ours = (self._volume.claim, f"{temporary.namespace}/{temporary.name}")

        def change(pv: Obj) -> Obj | None:
            holder, uid = claim_key_of(pv), dig(pv, "spec", "claimRef", "uid")
            if holder and holder not in ours and not is_the_movers(holder):
                raise MigrateError(
                    f"{PV.ref(self._target)} was meant for {self._volume.claim}, but someone gave "
                    f"it to {holder}.",
                    "Find out why before anything else; both folders are intact.",
                )
            if holder == self._volume.claim and (not uid or (live and uid == uid_of(live))):
                return None
            return {"spec": {"claimRef": reservation(self._claim)}}

        retained = retain(self._move.run, self._target, self._target_uid)
        self._cluster.update(PV.ref(self._target), self._target_uid, change, just_read=retained)

    def _wait_until_gone(self, claim: Obj) -> None:
        start = time.monotonic()

        def look_for_intruders() -> None:
            self._move.stalls.tick()
            if time.monotonic() - start > _PATIENCE_BEFORE_LOOKING_FOR_PODS:
                self._refuse_intruders()

        wait_until_gone(
            self._cluster, self._move.waiter, self._claim, uid_of(claim), look_for_intruders
        )

    def _last_seen(self) -> Obj | None:
        return self._cluster.last_seen(PVC, self._claim.namespace).get(self._claim.name)

    def _refuse_intruders(self) -> None:
        for pod in pods_of(self._move):
            if self._claim.name in claim_names_in(pod) and dig(pod, "spec", "nodeName"):
                raise MigrateError(
                    f"{Ref.of(pod)} took hold of {self._claim} in mid-swap, and may have written.",
                    "Find what started it. Pause that, or give the app stop and start hooks.",
                )

    def _create(self) -> None:
        saved = self._move.cutover.claims[self._volume.pv]
        manifest = rebound_claim(saved, self._target, self._volume, self._side)

        def obstacle() -> str | None:
            try:
                self._cluster.create(manifest)
            except ApiError as error:
                # The quota frees the old claim's share a moment after the claim is gone.
                if error.over_quota:
                    return error.detail
                raise
            return None

        self._move.waiter.until(
            f"room for {self._claim}",
            obstacle,
            f"Raise the quota of namespace {self._claim.namespace}.",
        )

    def _wait_until_bound(self) -> None:
        start = time.monotonic()
        next_nudge = start + _FIRST_NUDGE

        def obstacle() -> str | None:
            nonlocal next_nudge
            self._move.stalls.tick()
            claim = self._cluster.require(self._claim)
            bound_to = dig(claim, "spec", "volumeName")
            if bound_to and bound_to != self._target:
                raise self._stranger(bound_to)
            if phase_of(claim) == "Bound":
                pv = self._cluster.require(PV.ref(self._target), self._target_uid)
                holder = dig(pv, "spec", "claimRef", "uid")
                return None if holder == uid_of(claim) else f"{self._target} names another claim"
            # A change makes the controller look again now, not at its next round in 15 s. It
            # also voids a write that waits in the controller's queue, so the nudges thin out.
            if (now := time.monotonic()) > next_nudge:
                next_nudge = now + min(now - start, _LATEST_NUDGE)
                note = {NUDGE_ANNOTATION: str(time.time())}
                self._cluster.patch(self._claim, {"metadata": {"annotations": note}})
            return f"it is {phase_of(claim)}"

        self._move.waiter.until(
            f"{self._claim} to bind to {self._target}",
            obstacle,
            f"See `kubectl describe {self._claim.kubectl}`.",
            futile=lambda: is_pending(self._last_seen()) and time.monotonic() < next_nudge,
        )

    def _stranger(self, bound_to: str) -> MigrateError:
        return StrangerError(
            f"Someone re-created {self._claim}, and it is bound to {bound_to}, which does not hold "
            "its data.",
            f"The data is safe on {self._target}. Pause whatever made that claim, then run "
            f"`kubectl delete {self._claim.kubectl}`.",
        )
