"""The commit point: one write, after which a recovery goes on instead of going back."""

from typing import NamedTuple

from migrator.migration import evidence
from migrator.migration.context import AppMove
from migrator.migration.cutover import late_writes
from migrator.migration.cutover.stopping import EndedPods, wait_until_vacant
from migrator.migration.evidence import Compared
from migrator.migration.stage.replacements import free_the_claims
from migrator.model.errors import InterruptError, MigrateError
from migrator.model.objects import dig, is_terminating
from migrator.model.parallel import each
from migrator.model.stalls import StallDetector
from migrator.state.records import AppState, Side


class Committed(NamedTuple):
    watched: frozenset[str]
    """The old PVs' names of the volumes that a watcher has followed without a gap."""
    stalls: StallDetector
    """Started when the app's last pod was gone."""


def commit(
    move: AppMove,
    towards: Side,
    ends_as: AppState,
    ended: EndedPods,
    compared: Compared,
    *,
    discards: bool = False,
) -> Committed:
    """`discards`: the operator gives up what was written to the side that is left."""
    wait_until_vacant(move, ended)
    stalls = StallDetector()
    watched = late_writes.check_before_commit(move, towards, compared.watched)
    free_the_claims(move, towards)
    cutover = move.cutover
    claims = dict(cutover.claims)
    if not cutover.committed:
        side, cluster = move.record.side, move.run.on(move.record.side).cluster
        live = each(cluster.get, [volume.claim_on(side) for volume in move.rebound])
        for volume, claim in zip(move.rebound, live, strict=True):
            left = move.pv_on(move.record.side, volume)[0]
            if claim is None or is_terminating(claim) or dig(claim, "spec", "volumeName") != left:
                raise MigrateError(
                    f"{volume.claim_on(side)} was deleted or replaced while the app was stopped.",
                    f"Its data is safe on the PV {left}. Find what deleted it.",
                )
            claims[volume.pv] = claim
    if move.cancel.is_set():
        raise InterruptError()
    move.update_cutover(
        towards=towards,
        ends_as=ends_as,
        committed=True,
        started=False,
        claims=claims,
        evidence=evidence.at_commit(move, towards, compared.fingerprints, discards=discards),
    )
    what, old = ("PVCs", "PVs") if move.rebound else ("inline volumes", "folders")
    move.say(
        f"Switching {what}; going back now needs a rollback"
        if towards == "new"
        else f"Switching {what} back to the old {old}"
    )
    return Committed(watched, stalls)
