"""Points a stopped app's bindings at the side on which it is to start."""

from migrator.migration import evidence
from migrator.migration.bindings.claim import ClaimBinding
from migrator.migration.bindings.template import templates_on
from migrator.migration.bindings.twin import TwinBinding
from migrator.migration.context import AppMove, other_side
from migrator.migration.cutover import starting
from migrator.migration.cutover.late_writes import require_still
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.stalls import StallDetector

_CLAIMS_AT_ONCE = 16


def switch(move: AppMove, stalls: StallDetector) -> None:
    """`stalls` has run since the folders that are being left were last known to be still."""
    side, saved = move.landing, move.cutover.claims

    def swap_claim(volume: Volume) -> None:
        def look_again_after_a_stall() -> None:
            stalls.tick()
            if stalls.has_stalled:  # Meanwhile someone may have started and stopped the app.
                require_still(move, volume)

        if volume.twin_claim:
            TwinBinding(move, volume).point_at(side)
            return
        ClaimBinding(
            move, volume, while_waiting=stalls.tick, before_deleting=look_again_after_a_stall
        ).point_at(side)

    each(swap_claim, (volume for volume in move.rebound if volume.pv in saved), _CLAIMS_AT_ONCE)
    for template in templates_on(move, other_side(side)) if move.cutover.committed else ():
        template.point_at(side)


def switch_back(move: AppMove, stalls: StallDetector) -> None:
    """Takes the commit back, with the app still stopped, so that it can be synced again.

    It commits to the side that the app came from, so a crash here is resumed like any other.
    """
    cutover, home = move.cutover, move.record.side
    turned = {
        pv: proof.model_copy(update={"left": cutover.towards})
        for pv, proof in cutover.evidence.items()
    }
    if home == "new":  # A rollback with no sync-back has left the old folders as they were.
        known = ((v.pv, move.replacement(v).evidence) for v in move.volumes() if v.pv in turned)
        turned |= {pv: was for pv, was in known if was and "old" not in turned[pv].fingerprints}
    move.update_cutover(
        towards=home, ends_as="failed" if home == "old" else "migrated", evidence=turned
    )
    switch(move, stalls)
    starting.restore_claim_metadata(move.site("new"))
    if home == "old":  # Claims were bound to the copies, so the next pass asks before it writes.
        evidence.hand_to_volumes(move)
    move.update(
        cutover=cutover.model_copy(update={"committed": False, "evidence": {}}),
        claim_uids=starting.claim_uids_now(move),
    )
