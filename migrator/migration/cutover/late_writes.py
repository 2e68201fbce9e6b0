"""Notices a write to the folder that a cutover leaves, at any time after its last pass."""

import threading
from dataclasses import replace

from migrator.migration.context import AppRun
from migrator.migration.fingerprints import recheck
from migrator.migration.live.occupancy import pods_of
from migrator.model.errors import BlockedError, ConflictError, MigrateError, UnreachableError
from migrator.model.folders import Folder
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.routes import Does
from migrator.state import phases
from migrator.state.records import Side
from migrator.transfer.mover import Copy, NotStillError, Recheck

FIND_THE_WRITER = "Find the writer, which may be outside the cluster, and stop it."


class LateWritesError(MigrateError):
    """The folder that a committed cutover leaves has changed since the commit."""


class UncheckedError(LateWritesError):
    """It may have: its server does not answer, or the mover is another."""


class LateWritesFoundError(MigrateError):
    """The app is up on its new side, which lacks what was written to the other."""

    def __init__(self, job: AppRun) -> None:
        super().__init__(
            " ".join(job.record.late_writes.values()), what_to_do_about_late_writes(job)
        )


def what_to_do_about_late_writes(job: AppRun) -> str:
    return (
        f"{FIND_THE_WRITER} {job.app.name} runs on its {job.landing} volumes, and both folders are "
        "kept: copy over by hand what it needs."
    )


def _written(folder: Folder, paths: list[str]) -> str:
    names = f" ({', '.join(paths)})" if paths else ""
    return f"{folder} was written to after its last sync{names}."


def _left_behind(job: AppRun) -> list[tuple[Volume, Copy, str]]:
    cutover = job.cutover
    return [
        (volume, job.copy_towards(cutover.towards, volume), fingerprint)
        for volume in job.volumes(Does.COPY_DATA)
        if cutover.committed and (fingerprint := cutover.fingerprints.get(volume.pv))
    ]


def require_still(job: AppRun, volume: Volume, *, is_exposed: bool = False) -> None:
    """For a cutover that has stood still. An exposed copy is one that a pod may have run on."""
    for _, copy, fingerprint in (entry for entry in _left_behind(job) if entry[0] == volume):
        try:
            seen = recheck(job.run, copy.source, fingerprint, job.cancel)
            if seen.changed is None and not is_exposed:
                seen = _compared(job, copy)
            elif seen.changed and not (seen.paths or is_exposed):  # Only its content shows it.
                seen = Recheck(changed=True, paths=_compared(job, copy).paths)
        except (UnreachableError, BlockedError) as error:
            message = f"{copy.source} cannot be checked for late writes. {error.message}"
            raise UncheckedError(message, error.fix) from None
        if seen.changed:
            raise LateWritesError(
                _written(copy.source, seen.paths),
                "Run `migrate apply --resume` to copy it again."
                if job.cutover.towards == "new"
                else f"Run `migrate rollback --only {job.app.name} --sync-back`.",
            )


def _compared(job: AppRun, copy: Copy) -> Recheck:
    paths = job.run.mover.differences(copy.source, copy.destination, job.cancel)
    return Recheck(changed=bool(paths), paths=paths)


def check_before_commit(job: AppRun, towards: Side) -> None:
    """The pods' volumes are unmounted by now. Only a watcher can be asked at no cost."""

    def one(volume: Volume) -> None:
        copy = job.copy_towards(towards, volume)
        seen = _ask_watcher(job, volume, copy)
        if seen and (seen.changed or seen.edited):
            raise _not_still(copy, seen)

    each(one, (volume for volume in job.volumes(Does.COPY_DATA) if volume.pv in job.watched))


def check_before_start(job: AppRun) -> None:
    """Has the app switched back and synced again, unless that could overwrite writes to a copy."""
    if not phases.is_between_sides(job.cutover):
        return
    job.pulse.beat()
    left = _left_behind(job)
    sights = each(lambda entry: _look_before_start(job, *entry), left)
    changed = [
        (e, seen) for e, seen in zip(left, sights, strict=True) if seen.changed or seen.edited
    ]
    if not changed:
        return
    both_changed = any(seen.changed for seen in sights) and any(seen.edited for seen in sights)
    if not both_changed and _are_copies_unused(job, left, sights):
        raise _not_still(changed[0][0][1], changed[0][1])
    note_late_writes(
        job,
        {v.pv: _written(copy.source, seen.paths) for (v, copy, _), seen in changed if seen.changed},
    )


def note_late_writes(job: AppRun, found: dict[str, str]) -> None:
    """On record, since a write under a frozen ctime may never be seen again."""
    job.update(late_writes=job.record.late_writes | found)


def _look_before_start(job: AppRun, volume: Volume, copy: Copy, fingerprint: str) -> Recheck:
    try:
        seen = _ask_watcher(job, volume, copy) or recheck(
            job.run, copy.source, fingerprint, job.cancel
        )
        if seen.changed is None and not pods_of(job):
            return _compared(job, copy)
    except ConflictError:
        raise
    except MigrateError as error:
        job.warn(f"{copy.source} cannot be checked for late writes. {error.message} Going on.")
        return Recheck(changed=None)
    return seen


def _are_copies_unused(
    job: AppRun, left: list[tuple[Volume, Copy, str]], sights: list[Recheck]
) -> bool:
    if job.record.side == job.cutover.towards or pods_of(job):
        return False
    if not (job.is_resumed or job.pulse.has_stalled):
        return True
    known = job.cutover.copy_fingerprints
    return not any(seen.edited for seen in sights) and all(
        recheck(job.run, copy.destination, known.get(volume.pv), job.cancel).changed is False
        for volume, copy, _ in left
        if volume.pv not in job.watched
    )


def _ask_watcher(job: AppRun, volume: Volume, copy: Copy) -> Recheck | None:
    seen = job.run.mover.ask_watcher(copy, "before-start", job.cancel)
    if not seen or seen.warnings:
        job.watched.discard(volume.pv)
    for warning in seen.warnings if seen else ():
        job.warn(warning)
    return seen


def _not_still(copy: Copy, seen: Recheck) -> NotStillError:
    folder, paths = (copy.source, seen.paths) if seen.changed else (copy.destination, seen.edited)
    return NotStillError(_written(folder, paths), f"{FIND_THE_WRITER} Then run this again.")


def check_after_start(job: AppRun) -> None:
    """With the app up. Keeps fingerprints that hold where ctime does not."""

    def one(entry: tuple[Volume, Copy, str]) -> str:
        volume, copy, fingerprint = entry
        if volume.pv in job.record.late_writes:
            return fingerprint
        try:
            seen = job.run.mover.ask_watcher(copy, "after-start", job.run.cancel)
            seen = seen or look_for_late_writes(job, copy, fingerprint, job.run.cancel)
        except ConflictError:
            raise
        except MigrateError as error:
            job.warn(f"{copy.source} was not checked for late writes. {error.message}")
            return fingerprint
        if seen.changed:
            found[volume.pv] = _written(copy.source, seen.paths)
        elif seen.changed is None:
            job.warn(f"{copy.source}: {CANNOT_TELL}.")
        return seen.fingerprint or fingerprint

    left = _left_behind(job)
    found: dict[str, str] = {}
    lasting = dict(zip((volume.pv for volume, _, _ in left), each(one, left, 4), strict=True))
    note_late_writes(job, found)
    job.update_cutover(fingerprints=job.cutover.fingerprints | lasting)


CANNOT_TELL = (
    "its metadata is unchanged, but its server may freeze ctime and its content is not on record, "
    "so a late write cannot be ruled out"
)


def look_for_late_writes(
    job: AppRun, copy: Copy, fingerprint: str, cancel: threading.Event
) -> Recheck:
    seen = recheck(job.run, copy.source, fingerprint, cancel)
    if seen.changed and not seen.paths:
        # With its ctime frozen, the file shows only against the copy, as the app's own writes do.
        differing = job.run.mover.differences(copy.source, copy.destination, cancel)
        return replace(
            seen,
            paths=[f"one that differs from the copy, such as {', '.join(differing)}"]
            if differing
            else [],
        )
    return seen


def check_old_folder(job: AppRun, volume: Volume, *, quick: bool = False) -> str | bool:
    """For an app that has moved: what was written since, or whether that can be ruled out."""
    if late := job.record.late_writes.get(volume.pv):
        return late
    copy, cancel = job.copy_towards("new", volume), job.run.cancel
    fingerprint = job.record.source_fingerprints.get(volume.pv)
    if not fingerprint or (
        quick and not recheck(job.run, copy.source, fingerprint, cancel, True).changed
    ):
        return False
    seen = look_for_late_writes(job, copy, fingerprint, cancel)
    return _written(copy.source, seen.paths) if seen.changed else seen.changed is False
