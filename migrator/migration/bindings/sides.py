"""Which side a volume's bindings lead to, whether they are a claim or pod templates."""

from migrator.migration.bindings import template
from migrator.migration.bindings.claim import ClaimBinding
from migrator.migration.bindings.twin import TwinBinding
from migrator.migration.context import AppMove, other_side
from migrator.model.plan import Volume
from migrator.state import phases
from migrator.state.records import Side


def claim_binding(move: AppMove, volume: Volume) -> ClaimBinding:
    return (TwinBinding if volume.twin_claim else ClaimBinding)(move, volume)


def has_arrived(move: AppMove, side: Side, volume: Volume) -> bool:
    if volume.is_inline:
        return not template.users_on(move, other_side(side), volume)
    return claim_binding(move, volume).is_on(side)


def may_have_new_writes(move: AppMove, volume: Volume) -> bool:
    """Whether a pod may have written to it on the new side, and it is not back on the old."""
    if volume.is_inline:
        # A template that someone has pointed back does not undo the writes.
        has_run = move.landing == "new" and not phases.is_between_sides(move.record.cutover)
        return has_run or bool(template.users_on(move, "new", volume))
    claim = claim_binding(move, volume)
    return not claim.is_on("old") and claim.may_have_had_the_new_pv()
