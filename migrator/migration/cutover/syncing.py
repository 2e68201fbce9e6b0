"""The passes of a cutover: just before the stop, and the last one."""

import math

from migrator.migration.context import AppMove, other_side
from migrator.migration.cutover.outside_writers import refuse_outside_writers
from migrator.migration.cutover.stopping import EndedPods, wait_until_vacant
from migrator.migration.evidence import Compared
from migrator.migration.passes import (
    SHORT_PASS_SECONDS,
    VOLUMES_AT_ONCE,
    remember,
    run_pass,
    while_the_app_runs,
)
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.planning.estimates import is_copied_in_the_stop
from migrator.routes import Does
from migrator.state.records import Side
from migrator.transfer.mover import PassResult

_MOST_CATCH_UPS = 5
_QUICK_PASS_SECONDS = 1.0


def catch_up(move: AppMove, towards: Side = "new", volumes: list[Volume] | None = None) -> None:
    """Starts to watch, and syncs until little is left for the last pass."""

    def one(volume: Volume) -> None:
        label, before = "catch-up" if towards == "new" else "sync-back", math.inf
        for _ in range(_MOST_CATCH_UPS):
            result, seconds = run_pass(move, volume, towards, label, watch=True)
            if result.last_pass == "watched":
                enough = seconds < _QUICK_PASS_SECONDS or seconds > 0.7 * before
            else:
                enough = before < math.inf or not result.changed or seconds < SHORT_PASS_SECONDS
            if enough:
                break
            before = seconds
        if towards == "new":
            remember(move, volume, result, pass_seconds=seconds)
        refuse_outside_writers(move, volume, result.writers)

    while_the_app_runs(move, move.volumes(Does.COPY_DATA) if volumes is None else volumes, one)


def last_pass(move: AppMove, volumes: list[Volume], towards: Side, ended: EndedPods) -> Compared:
    def one(volume: Volume) -> PassResult:
        return run_pass(move, volume, towards, "last sync", final=True, watch=True)[0]

    def fingerprints_in(result: PassResult) -> dict[Side, str]:
        taken = {other_side(towards): result.fingerprint, towards: result.copy_fingerprint}
        return {side: text for side, text in taken.items() if text}

    # A node may send cached writes until it has unmounted, and such a pass is too slow to repeat.
    records = [(volume, move.replacement(volume)) for volume in volumes]
    if any(record.reads_all or is_copied_in_the_stop(v, record) for v, record in records):
        wait_until_vacant(move, ended)
    results = list(zip(volumes, each(one, volumes, 2 * VOLUMES_AT_ONCE), strict=True))
    return Compared(
        {volume.pv: fingerprints_in(result) for volume, result in results},
        frozenset(volume.pv for volume, result in results if result.last_pass == "watched"),
    )


def stop_watching(move: AppMove, volumes: list[Volume]) -> None:
    sides: tuple[Side, ...] = ("new", "old")
    for volume in (volume for volume in move.volumes(Does.HAS_COPY) if volume in volumes):
        for side in sides if move.run.store.volume(volume.pv) else ():
            move.mover(volume).release(move.copy_towards(side, volume))
