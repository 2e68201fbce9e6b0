"""Checks, through real mounts, that a new address shows a volume's files."""

import threading
import time
from contextlib import closing
from typing import NamedTuple
from weakref import WeakKeyDictionary

from migrator.migration.context import AppMove, Run
from migrator.migration.evidence import Fingerprints
from migrator.migration.stage import operators_copy
from migrator.migration.stage.replacements import lacking_replacement, point_at
from migrator.model.errors import BlockedError, ConflictError, InterruptError, MigrateError
from migrator.model.folders import Folder
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.routes import Does
from migrator.state import phases
from migrator.state.records import Evidence, Side
from migrator.transfer.mover import FolderFacts

_PATIENCE_WITH_THE_OLD_ADDRESS = 45.0
_SIGHT_LIFETIME = 300.0


class _Sight(NamedTuple):
    """One volume's folder, at its old address and at its new one."""

    here: FolderFacts
    there: FolderFacts
    taken: float


_sights: WeakKeyDictionary[Run, dict[str, _Sight]] = WeakKeyDictionary()
_looking = threading.Lock()


def repoint(move: AppMove) -> None:
    volumes = lacking_replacement(move, Does.REPOINT)
    found = [_look_at(move, volume) for volume in volumes]
    for volume, known in zip(volumes, found, strict=True):
        point_at(move, volume, move.plan.repointed_to(volume), staged=True, **known)


def _look_at(move: AppMove, volume: Volume) -> dict[str, bool]:
    """Raises unless the volume may be pointed there. Returns what its record is to say."""
    (here, there, _), new = _sight_of(move.run, volume), move.plan.repointed_to(volume)
    if doubt := _doubt(volume, here, there):
        raise BlockedError(
            f"{volume.claim_ref} cannot be pointed at {new}: {doubt.rstrip('.')}.",
            "Check --nfs-server and --nfs-path. If the files are not there yet, take the route "
            "copy; for a volume that is rightly empty, the route empty.",
        )
    if not here.exists:
        move.warn(f"{volume.source} {_absence(here)}, so {new} was not compared with it.")
    if not here.exists or volume not in move.plan.volumes_of(move.app, Does.FIND_COPY):
        return {}
    # The roots of two file systems have one inode number, and so do a replica's folders.
    is_a_copy = here.inode != there.inode or _differs_while_still(
        move, *_both_as_mounted(move.run, volume)
    )
    return {"compared": True, "is_operators_copy": is_a_copy}


def compare_copies(move: AppMove) -> None:
    for volume in move.volumes(Does.FIND_COPY):
        here, there, _ = _sight_of(move.run, volume)
        new = move.replacement(volume).folder
        operators_copy.require_reach(move, {volume.folder: here, new: there})
    operators_copy.compare(move)


def require_same_files(move: AppMove) -> Fingerprints:
    """With the app stopped, since only then can a copy with the same inode number be told from
    the folder itself. Returns the fingerprints of those that are copies."""
    fingerprints = {}
    for volume in move.plan.volumes_of(move.app, Does.FIND_COPY):
        new, addresses = move.replacement(volume), _both_as_mounted(move.run, volume)
        if new.is_operators_copy:
            fingerprints[volume.pv] = operators_copy.require_equal(move, volume)
        elif new.compared:
            here, there = each(lambda folder: _listing(move, folder), addresses)
            if here == there:
                move.update_replacement(volume, listing=here)
                continue
            if not _differs_while_still(move, *addresses):
                raise operators_copy.not_still(volume)
            move.update_replacement(volume, is_operators_copy=True)
            raise BlockedError(
                f"{new.folder} is a copy of {volume.source}, not another address of it.",
                "Stop what writes to it, bring the copy up to date, and run this again, which "
                f"compares the two. Or give {volume.claim} the route copy under claim-routes, and "
                "run `migrate plan --refresh`.",
            )
    return fingerprints


def notice_replicas(move: AppMove, *, is_stopped: bool) -> None:
    """Before a rollback. A replica that was up to date passed for another address of the folder,
    and shows itself only by the writes that it has had since."""
    if phases.is_between_sides(move.record.cutover):
        return
    for volume in move.plan.volumes_of(move.app, Does.FIND_COPY):
        record, (old, new) = move.replacement(volume), _both_as_mounted(move.run, volume)
        if record.is_operators_copy or not record.listing:
            continue
        try:
            # In this order, a write to one and the same folder shows in the second if in the first.
            there, here = _listing(move, new), _listing(move, old)
            is_untouched = here == record.listing
            is_apart = there != here and (
                is_untouched or (is_stopped and _listing(move, new) == there)
            )
        except (ConflictError, InterruptError):
            raise
        except MigrateError as error:  # A new address that fails may be the reason for going back.
            move.warn(f"If {record.folder} is a replica, its writes stay there. {error.message}")
            continue
        if is_apart:
            move.warn(f"{record.folder} has turned out to be a replica of {volume.source}.")
            taken: dict[Side, str] = {}
            if is_untouched:
                taken["old"] = move.run.mover.fingerprint(volume.folder, move.cancel)
            proof = Evidence(left="old", at=move.record.stopped_at, fingerprints=taken)
            move.update_replacement(volume, is_operators_copy=True, evidence=proof)


def _listing(move: AppMove, folder: Folder) -> str:
    return move.run.mounts.fingerprint(folder, move.cancel, quick=True)


def _differs_while_still(move: AppMove, one: Folder, other: Folder) -> bool:
    """`one` is listed twice, since two listings of a folder that is in use differ too."""
    before = _listing(move, one)
    return _listing(move, other) != before and _listing(move, one) == before


def old_folders(move: AppMove) -> dict[Folder, FolderFacts]:
    """Those of the repointed volumes whose address has changed, and may be dead by now."""
    volumes = move.plan.volumes_of(move.app, Does.FIND_COPY)
    return _inspect_briefly(
        move.run, [_as_mounted(v, v.folder) for v in volumes if not move.has_found_copy(v)]
    )


def _as_mounted(volume: Volume, folder: Folder) -> Folder:
    """A hand-written path may be an export itself. Its parent then shows it empty, or cannot be
    mounted and would pass for a dead address."""
    return folder._replace(export=folder.path) if volume.new_folder else folder


def _both_as_mounted(run: Run, volume: Volume) -> tuple[Folder, Folder]:
    return _as_mounted(volume, volume.folder), _as_mounted(volume, run.plan.repointed_to(volume))


def _inspect_briefly(run: Run, folders: list[Folder]) -> dict[Folder, FolderFacts]:
    if not folders:
        return {}
    hasty = run.new_mover("job", run.waiter.at_most(_PATIENCE_WITH_THE_OLD_ADDRESS))
    with closing(hasty):
        by_export = [[f for f in folders if f.root == root] for root in {f.root for f in folders}]
        return {f: facts for seen in each(hasty.inspect, by_export) for f, facts in seen.items()}


def _doubt(volume: Volume, here: FolderFacts, there: FolderFacts) -> str | None:
    if not there.exists or there.problem:
        return there.problem or "there is no such folder"
    if here.exists and here.problem:
        return f"{volume.source} cannot be compared with it: {here.problem}"
    if there.empty and not here.exists:
        return f"it is empty, and {volume.source} {_absence(here)}"
    if there.empty and here.empty is False and here.inode != there.inode:
        return f"it is empty, and {volume.source} is not"
    return None


def _absence(facts: FolderFacts) -> str:
    return "does not answer" if facts.exists is None else "is gone"


def _sight_of(run: Run, volume: Volume) -> _Sight:
    """One look serves all the volumes of an export: a dead address is waited for only once."""
    with _looking:
        sights = _sights.setdefault(run, {})
        if volume.pv not in sights or time.monotonic() - sights[volume.pv].taken > _SIGHT_LIFETIME:
            alike = [
                other
                for other in run.plan.volumes
                if (other.route, other.install) == (volume.route, volume.install)
                and other.folder.root == volume.folder.root
            ]
            sights |= _look(run, alike)
        return sights[volume.pv]


def _look(run: Run, volumes: list[Volume]) -> dict[str, _Sight]:
    """A missing folder takes long to fail as a mount, so the new ones are sought in the export."""
    there = run.mounts.inspect([run.plan.repointed_to(volume) for volume in volumes])
    places = {}
    for volume in volumes:
        (old, itself), new = _both_as_mounted(run, volume), run.plan.repointed_to(volume)
        may_be_hidden = there[new].exists is None or there[new].empty
        places[volume.pv] = old, itself if may_be_hidden else new
    unseen = {folder for pair in places.values() for folder in pair} - there.keys()
    seen, now = there | _inspect_briefly(run, sorted(unseen)), time.monotonic()
    return {pv: _Sight(seen[old], seen[new], now) for pv, (old, new) in places.items()}
