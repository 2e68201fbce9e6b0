"""Takes a commit back, with the app still stopped, so that it can be synced again."""

from migrator.migration import evidence
from migrator.migration.context import AppMove
from migrator.migration.cutover import starting, switching


def switch_back(move: AppMove) -> None:
    """It commits to the side that the app came from, so a crash here is resumed like any other."""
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
    switching.swap_claims(move)
    starting.restore_claim_metadata(move)
    if home == "old":  # Claims were bound to the copies, so the next pass asks before it writes.
        evidence.hand_to_volumes(move)
    move.fingerprints.clear()
    move.update(
        cutover=cutover.model_copy(update={"committed": False, "evidence": {}}),
        claim_uids=starting.claim_uids_now(move),
    )


def forget_last_pass(move: AppMove) -> None:
    """Before a retreat: those fingerprints are of the old folders, and it leaves the new."""
    move.new_writes = "refuse"
    move.fingerprints.clear()
    move.watched.clear()
