"""Removes the old folders of copied volumes, as far as the judge allows."""

from migrator.migration.context import AppMove
from migrator.migration.disposal.contents import Depth
from migrator.migration.disposal.judge import Ruling, judge_of
from migrator.model.errors import BlockedError
from migrator.model.locations import Location, PvRoot
from migrator.model.plan import Volume
from migrator.routes import Does
from migrator.state.records import Receipt


def sources_to_delete(move: AppMove) -> list[Volume]:
    record = move.record
    copied = move.volumes(Does.HAS_COPY) if record.side == "new" else []
    # A twin's old disk is still bound to the old app's claim, and goes with that cluster.
    within_reach = (volume for volume in copied if volume.export or not volume.twin_claim)
    return [volume for volume in within_reach if volume.pv not in record.sources_deleted]


def compare_with_copy(move: AppMove, volume: Volume) -> Receipt | None:
    """Raises unless the old folder may go. There is no receipt for one that is empty or gone."""
    move.note(f"Comparing {volume.source} with its copy")
    return _require_leave(move, volume, "content").weighing.receipt


def delete_sources(move: AppMove) -> None:
    for volume in sources_to_delete(move):
        # Other apps' work has taken time since the comparison.
        ruling = _require_leave(move, volume, "fingerprints")
        move.update(sources_being_deleted=[volume.pv])
        move.cluster.before_write()
        judge, words = judge_of(move.run, volume.pv), f"deleted {volume.source}"
        if isinstance(volume.location, PvRoot):
            words = judge.reclaim(ruling, volume.location, volume.pv_uid)
        else:
            judge.remove(ruling)
        move.update(sources_deleted=[*move.record.sources_deleted, volume.pv])
        move.note(words)


def _require_leave(move: AppMove, volume: Volume, depth: Depth) -> Ruling[Location]:
    ruling = judge_of(move.run, volume.pv).ask_about(volume.pv, volume.location, depth=depth)
    if obstacle := ruling.obstacle:
        keep = "Finalize without --delete-source-data, and keep the folder"
        keep += ": it is in use." if obstacle.kind != "data" else " until you are sure."
        raise BlockedError(
            f"{volume.source} of {volume.claim_ref} will not be deleted: {obstacle.cause}.",
            f"{ruling.advice or keep} To delete the other apps' sources first, add --exclude "
            f"{move.app.whole}.",
        )
    return ruling
