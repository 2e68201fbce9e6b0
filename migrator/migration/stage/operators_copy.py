"""For `repoint` onto a copy that the operator has made: shows that it is equal. Only reads."""

import threading
import time

from migrator.migration import evidence
from migrator.migration.context import AppMove
from migrator.migration.live import drift
from migrator.migration.passes import VOLUMES_AT_ONCE
from migrator.model.errors import BlockedError, UnreachableError
from migrator.model.findings import errors, waive
from migrator.model.locations import Location
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.units import listed
from migrator.planning.sharing import parting_findings, sharers_of
from migrator.routes import Does
from migrator.state.records import Side
from migrator.transfer.mover import FolderFacts, NotStillError, Progress


def has_none(move: AppMove) -> bool:
    return not move.volumes(Does.FIND_COPY)


def require_reach(move: AppMove, mounted: dict[Location, FolderFacts]) -> None:
    """What the mover compares must be what pods mount. NFS shows the disk's inode numbers."""
    try:
        seen = move.run.mover.inspect(list(mounted))
    except UnreachableError as error:
        raise UnreachableError(
            f"{listed(list(map(str, mounted)))} are two folders, and have to be compared. "
            f"{error.message}",
            f"{error.fix} With no shell on the servers, add --mover job.".lstrip(),
        ) from None
    for folder, facts in mounted.items():
        if not facts.exists:
            raise BlockedError(
                f"{folder} cannot be compared: {(facts.problem or 'it is gone').rstrip('.')}.",
                "Bring it back, and run this again.",
            )
        if seen[folder].inode != facts.inode:
            raise BlockedError(
                f"{move.run.mover.describe(folder.server)} does not show the {folder} that pods "
                "mount, so it cannot be compared.",
                "Give --path-map EXPORT=DISK, or add --mover job."
                if move.run.mover.name == "ssh"
                else "A Job mounts its parent. Export that with crossmnt, or use --mover ssh.",
            )


def compare(move: AppMove) -> None:
    """While the app runs. The content is read only if either folder has changed since it was."""

    def one(volume: Volume) -> None:
        _refuse_to_part_sharers(move, volume)
        if not _is_as_it_was(move, volume, quick=True):
            _compare_content(move, volume)

    each(one, move.volumes(Does.FIND_COPY), VOLUMES_AT_ONCE)


def require_equal(move: AppMove, volume: Volume) -> dict[Side, str]:
    """With the app stopped. Returns the fingerprints for the commit, as a last pass does."""
    if not (_is_as_it_was(move, volume, quick=False) or _compare_content(move, volume)):
        raise not_still(volume)
    return move.replacement(volume).equal_as


def not_still(volume: Volume) -> NotStillError:
    return NotStillError(
        f"The files of {volume.claim_ref} changed while its two addresses were compared.",
        "Find the writer, which may be outside the cluster, and stop it. Then run this again.",
    )


def differences(move: AppMove, volume: Volume, cancel: threading.Event) -> list[str]:
    """A few paths. Times do not count, since many a way to copy loses or rounds them."""
    reporter, claim = move.run.reporter, volume.claim or ""

    def show(progress: Progress) -> None:
        reporter.transfer(claim, progress.phase, 0, progress.files, None)

    try:
        tally = move.run.mover.tally(
            *_folders(move, volume).values(),
            since=None,
            quick=False,
            on_progress=show,
            cancel=cancel,
        )
    finally:
        reporter.transfer_ended(claim)
    kinds = (tally.damaged, tally.changed, tally.removed, tally.added)
    return [path for entries in kinds if entries.number for path in entries.examples or ["?"]]


def _refuse_to_part_sharers(move: AppMove, volume: Volume) -> None:
    together = [volume, *move.plan.followers_of(volume)]
    findings = parting_findings(together, sharers_of(move.run.view(), volume))
    drift.refuse(errors(waive(findings, move.plan.options.accept)))


def _folders(move: AppMove, volume: Volume) -> dict[Side, Location]:
    return {"old": volume.folder, "new": move.replacement(volume).folder}


def _is_as_it_was(move: AppMove, volume: Volume, *, quick: bool) -> bool:
    known, folders = move.replacement(volume).equal_as, _folders(move, volume)

    def is_unchanged(side: Side) -> bool:
        sight = evidence.look(move.run.mover, folders[side], known[side], move.cancel, quick=quick)
        return sight.changed is False or (quick and not (sight.changed or sight.trouble))

    return bool(known) and all(each(is_unchanged, folders))


def _compare_content(move: AppMove, volume: Volume) -> bool:
    """Raises on a difference. Returns whether both folders stood still meanwhile."""
    folders = _folders(move, volume)
    move.note(f"Comparing {volume.source} with {folders['new']}")
    move.update_replacement(volume, equal_as={})
    before = each(lambda folder: move.run.mover.fingerprint(folder, move.cancel), folders.values())
    if paths := differences(move, volume, move.cancel):
        raise BlockedError(
            f"{folders['new']} is a copy of {volume.source} that differs from it, by a file's "
            f"presence, content, owner or mode: {', '.join(map(repr, paths[:5]))}. Neither was "
            "written to.",
            "Stop what writes to either, bring the copy up to date, and run this again. Or have "
            f"migrate make a copy of its own: give {volume.claim} the route copy under "
            "claim-routes, and run `migrate plan --refresh`.",
        )
    move.update_replacement(volume, equal_as=dict(zip(folders, before, strict=True)))
    start = time.monotonic()
    is_still = _is_as_it_was(move, volume, quick=False)
    move.update_replacement(volume, pass_seconds=round(time.monotonic() - start, 2))
    return is_still
