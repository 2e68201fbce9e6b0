"""Guards what was written to a folder after the moment that a cutover relies on."""

from migrator.model.errors import BlockedError
from migrator.model.kinds import PV
from migrator.model.objects import dig
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.pulse import Pulse
from migrator.model.storage import claim_key_of
from migrator.steps import copying, replaced_files, stopping
from migrator.steps.context import AppRun, other_side
from migrator.steps.late_writes import UncheckedError, require_still
from migrator.steps.sameness import recheck
from migrator.steps.swap import is_bound_on


def exposed_volumes(job: AppRun, route: str = "copy") -> list[Volume]:
    """The volumes that a pod may have written to on the new side, and are not back."""

    def is_exposed(volume: Volume) -> bool:
        if is_bound_on(job, "old", volume, job.cluster.get(volume.claim_ref)):
            return False
        pv = job.cluster.get(PV.ref(job.replacement(volume).pv))
        return pv is None or (
            claim_key_of(pv) == volume.claim and bool(dig(pv, "spec", "claimRef", "uid"))
        )

    return [volume for volume in job.volumes(route) if is_exposed(volume)]


def weigh_new_writes(job: AppRun) -> None:
    """Before the stop: refuses early, or begins the sync-back."""
    if job.record.sync_back_begun and job.new_writes != "sync-back":
        raise BlockedError(
            f"A sync-back of {job.app.name} was begun, so its old folders are neither the old data "
            "nor the new.",
            f"Finish it: `migrate rollback --only {job.app.name} --sync-back`.",
        )
    volumes = exposed_volumes(job)
    if job.new_writes == "refuse":
        _require_still_empty(job)
        each(lambda volume: _require_no_new_writes(job, volume), volumes, 4)
    elif job.new_writes == "sync-back":
        for volume in exposed_volumes(job, "empty"):
            new = job.replacement(volume).folder
            job.warn(
                f"{volume.claim} is disposable, so it is not synced back: {new} keeps its writes."
            )
        _begin_sync_back(job, volumes)
        copying.catch_up(job, "old", volumes)
    job.assessment = None  # This may have taken long.


def settle_new_writes(job: AppRun) -> None:
    """After the stop: the last word."""
    volumes = exposed_volumes(job)
    if job.new_writes == "refuse":
        _require_still_empty(job)
        each(lambda volume: _require_no_new_writes(job, volume), volumes, 4)
    elif job.new_writes == "sync-back":
        _begin_sync_back(job, volumes)  # A claim may have bound since the first look.
        copying.last_pass(job, volumes, "old")


def _require_still_empty(job: AppRun) -> None:
    for volume in exposed_volumes(job, "empty"):
        folder = job.replacement(volume).folder
        if not job.run.mover.inspect([folder])[folder].empty:
            raise BlockedError(
                f"{volume.claim_ref} started empty and has been written to, and going back would "
                f"leave that behind in {folder}.",
                f"To agree, run `migrate rollback --only {job.app.name} --discard-new-writes`.",
            )


def _begin_sync_back(job: AppRun, volumes: list[Volume]) -> None:
    if not job.record.sync_back_begun:
        each(lambda volume: _require_untouched_source(job, volume), volumes, 4)
    known = job.record.replaced_files
    if unknown := [volume for volume in volumes if volume.pv not in known]:
        known = known | replaced_files.folders_for(job, unknown)
    if unknown or (volumes and not job.record.sync_back_begun):
        job.update(sync_back_begun=True, replaced_files=known)
        for volume in volumes:
            job.warn(
                f"What the sync-back replaces in {volume.source} is kept in {known[volume.pv]}, "
                "until `migrate finalize`."
            )


def _require_no_new_writes(job: AppRun, volume: Volume) -> None:
    """A folder that is unchanged since it was compared is not read again in the downtime."""
    mover, new = job.run.mover, job.replacement(volume).folder
    fingerprint = mover.fingerprint(new, job.cancel)
    if job.fingerprints.get(volume.pv) == fingerprint:
        return
    if paths := mover.differences(new, volume.folder, job.cancel):
        raise BlockedError(
            f"{volume.claim_ref} has changed since the cutover "
            f"({', '.join(map(repr, paths[:3]))}), and going back would drop that.",
            f"Keep the changes with `migrate rollback --only {job.app.name} --sync-back`, or give "
            "them up with --discard-new-writes.",
        )
    job.fingerprints[volume.pv] = fingerprint


def _require_untouched_source(job: AppRun, volume: Volume) -> None:
    cutover = job.record.cutover
    half_way = cutover and cutover.committed and cutover.towards == "new"
    known = cutover.fingerprints if cutover and half_way else job.record.source_fingerprints
    # Where that cannot be told, nothing is lost either: the sync-back keeps what it replaces.
    if recheck(job.run, volume.folder, known.get(volume.pv), job.cancel).changed:
        raise BlockedError(
            f"The old folder {volume.source} was changed after the cutover, and a sync-back would "
            "overwrite that.",
            f"Find the writer. Merge what you need from {job.replacement(volume).folder} by hand, "
            "then roll back with --discard-new-writes.",
        )


def guard_late_writes(job: AppRun) -> None:
    """Between a commit and its resume, someone may have started the app where it was."""
    cutover, job.is_resumed = job.cutover, True
    claims = {volume.pv: job.cluster.get(volume.claim_ref) for volume in job.rebound}
    if cutover.started or all(
        is_bound_on(job, cutover.towards, v, claims[v.pv]) for v in job.rebound
    ):
        return
    stopping.stop_workloads(job, cutover.towards)
    stopping.wait_until_vacant(job)

    def check(volume: Volume) -> None:
        try:
            is_exposed = is_bound_on(job, cutover.towards, volume, claims[volume.pv])
            require_still(job, volume, is_exposed=is_exposed)
        except UncheckedError as error:
            if is_bound_on(job, other_side(cutover.towards), volume, claims[volume.pv]):
                raise
            job.warn(f"{error.message} Going on, as its claim has left it already.")

    each(check, job.volumes("copy"))
    job.pulse = Pulse()
