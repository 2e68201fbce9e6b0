"""Notices a write to the folder that a cutover leaves, at any time after its last pass."""

from migrator.migration import evidence
from migrator.migration.context import AppRun, other_side
from migrator.migration.evidence import LateWritesError, Sight
from migrator.migration.live.occupancy import pods_of
from migrator.model.doubts import COPY_CHANGED
from migrator.model.errors import MigrateError
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.routes import Does
from migrator.state import phases
from migrator.state.records import Side
from migrator.transfer.mover import Copy, NotStillError

_FIND_THE_WRITER = "Find the writer, which may be outside the cluster, and stop it."


class LateWritesFoundError(MigrateError):
    """The app is up on its new side, which lacks what was written to the other."""

    def __init__(self, job: AppRun) -> None:
        super().__init__(" ".join(evidence.late_writes_of(job)), what_to_do_about_late_writes(job))


def what_to_do_about_late_writes(job: AppRun) -> str:
    return (
        f"{_FIND_THE_WRITER} {job.app.name} runs on its {job.landing} volumes, and both folders "
        "are kept: copy over by hand what it needs."
    )


def _copy_of(job: AppRun, volume: Volume) -> Copy:
    return job.copy_towards(job.landing, volume)


def _not_still(words: str) -> NotStillError:
    return NotStillError(words, f"{_FIND_THE_WRITER} Then run this again.")


def check_before_commit(job: AppRun, towards: Side) -> None:
    """The pods' volumes are unmounted by now. Only a watcher can be asked at no cost."""

    def one(volume: Volume) -> None:
        copy = job.copy_towards(towards, volume)
        seen = job.run.mover.ask_watcher(copy, "before-start", job.cancel)
        if not seen or seen.warnings:
            job.watched.discard(volume.pv)
        for warning in seen.warnings if seen else ():
            job.warn(warning)
        if seen and (seen.changed or seen.edited):
            folder = copy.source if seen.changed else copy.destination
            raise _not_still(Sight(True, seen.paths or seen.edited).late_writes_to(folder))

    each(one, (volume for volume in job.volumes(Does.HAS_COPY) if volume.pv in job.watched))


def require_still(job: AppRun, volume: Volume) -> None:
    """For a claim that has yet to leave its folder, in a cutover that has stood still."""
    if not job.cutover.committed or volume not in evidence.compared_volumes(job):
        return
    if (sight := evidence.ask(job, volume, "before-swap")).changed:
        raise LateWritesError(
            sight.late_writes_to(_copy_of(job, volume).source),
            "Run `migrate apply --resume` to copy it again."
            if job.cutover.towards == "new"
            else f"Run `migrate rollback --only {job.app.name} --sync-back`.",
        )


def check_before_start(job: AppRun) -> None:
    """Has the app switched back and synced again, unless that could erase a write to a copy."""
    if not phases.is_between_sides(job.cutover):
        return
    volumes = evidence.compared_volumes(job)
    sights = each(lambda volume: evidence.ask(job, volume, "before-start"), volumes)
    seen = list(zip(volumes, sights, strict=True))
    late = [
        (v, sight.late_writes_to(_copy_of(job, v).source)) for v, sight in seen if sight.changed
    ]
    if late and _are_copies_unused(job, seen):
        raise _not_still(late[0][1])
    for volume, words in late:
        evidence.note(job, volume, late_writes=words)
    for volume, sight in seen:
        if sight.edited:
            copy, names = _copy_of(job, volume), ", ".join(sight.edited)
            cause = f"its copy was changed before the app's start ({names})"
            evidence.note_doubt(job, volume, COPY_CHANGED, cause)
            job.warn(
                f"{copy.destination} was written to before the app's start ({names}). That is "
                f"kept, and {copy.source} counts as needed."
            )


def _are_copies_unused(job: AppRun, seen: list[tuple[Volume, Sight]]) -> bool:
    """Claims have been bound to them, so a pod may have come and gone."""

    def is_unused(volume: Volume, sight: Sight) -> bool:
        if sight.edited is not None:
            return not sight.edited
        proof, folder = evidence.of(job, volume), _copy_of(job, volume).destination
        fingerprint = proof.fingerprints.get(other_side(proof.left)) if proof else None
        return evidence.look(job.run.mover, folder, fingerprint, job.cancel).changed is False

    is_going_home = job.record.side == job.cutover.towards
    return not (is_going_home or pods_of(job)) and all(is_unused(*entry) for entry in seen)


def check_after_start(job: AppRun, *, quick: bool = False) -> None:
    """With the app up. Keeps fingerprints that hold where ctime does not."""

    def one(volume: Volume) -> None:
        if not (proof := evidence.of(job, volume)) or proof.late_writes:
            return
        sight = evidence.ask(job, volume, "after-start", quick=quick)
        if sight.changed:
            evidence.note(
                job, volume, late_writes=sight.late_writes_to(_copy_of(job, volume).source)
            )
        elif sight.fingerprint:
            evidence.note(
                job, volume, fingerprints=proof.fingerprints | {proof.left: sight.fingerprint}
            )

    each(one, evidence.compared_volumes(job), 4)
