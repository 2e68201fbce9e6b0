"""Guards what was written to a folder after the moment that a cutover relies on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from migrator.migration import evidence, replaced_files
from migrator.migration.context import AppRun, other_side
from migrator.migration.cutover import stopping, syncing
from migrator.migration.cutover.late_writes import require_still
from migrator.migration.cutover.switching import has_arrived, is_bound_on
from migrator.migration.stage import operators_copy
from migrator.migration.storage import templates
from migrator.model.cancel import Cancel
from migrator.model.errors import BlockedError, InterruptError, WaitTimeoutError
from migrator.model.kinds import PV
from migrator.model.objects import dig
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.pulse import Pulse
from migrator.model.storage import claim_key_of
from migrator.model.units import format_duration
from migrator.routes import Does
from migrator.state import phases
from migrator.state.records import Evidence


def exposed_volumes(job: AppRun, that: Does = Does.HAS_COPY) -> list[Volume]:
    """The volumes that a pod may have written to on the new side, and are not back."""

    def is_exposed(volume: Volume) -> bool:
        if volume.is_inline:
            # A template that someone has pointed back does not undo the writes.
            has_run = job.landing == "new" and not phases.is_between_sides(job.record.cutover)
            return has_run or bool(templates.users_on(job, "new", volume))
        if is_bound_on(job, "old", volume, job.cluster.get(volume.claim_ref)):
            return False
        pv = job.cluster.get(PV.ref(job.replacement(volume).pv))
        return pv is None or (
            claim_key_of(pv) == volume.claim and bool(dig(pv, "spec", "claimRef", "uid"))
        )

    return [
        volume
        for volume in job.volumes(that)
        if any(map(is_exposed, (volume, *job.plan.followers_of(volume))))
    ]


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
        for volume in exposed_volumes(job, Does.START_EMPTY):
            new = job.replacement(volume).folder
            job.warn(
                f"{volume.claim} is disposable, so it is not synced back: {new} keeps its writes."
            )
        _begin_sync_back(job, volumes)
        syncing.catch_up(job, "old", volumes)
    job.assessment = None  # This may have taken long.


def settle_new_writes(job: AppRun) -> None:
    """After the stop: the last word."""
    volumes = exposed_volumes(job)
    if job.new_writes == "refuse":
        _require_still_empty(job)
        each(lambda volume: _require_no_new_writes(job, volume), volumes, 4)
    elif job.new_writes == "sync-back":
        _begin_sync_back(job, volumes)  # A claim may have bound since the first look.
        syncing.last_pass(job, volumes, "old")


def _require_still_empty(job: AppRun) -> None:
    for volume in exposed_volumes(job, Does.START_EMPTY):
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
    lacking = [volume for volume in volumes if "old" not in job.replacement(volume).replaced_files]
    for volume in lacking:
        replaced_files.folder_for(job, volume, "old")
    if lacking or (volumes and not job.record.sync_back_begun):
        job.update(sync_back_begun=True)
        for volume in volumes:
            job.warn(
                f"What the sync-back replaces in {volume.source} is kept in "
                f"{job.replacement(volume).replaced_files['old']}, until `migrate finalize`."
            )


def _require_no_new_writes(job: AppRun, volume: Volume) -> None:
    """A folder that is unchanged since it was compared is not read again in the downtime."""
    mover, new = job.run.mover, job.replacement(volume).folder
    with _within_the_timeout(job, volume) as cancel:
        fingerprint = mover.fingerprint(new, cancel)
        if job.fingerprints.get(volume.pv) == {"new": fingerprint}:
            return
        if job.has_found_copy(volume):  # Its times need never have been the old folder's.
            paths = operators_copy.differences(job, volume, cancel)
        else:
            paths = mover.differences(new, volume.folder, cancel, job.replacement(volume).lacks)
    if paths:
        raise BlockedError(
            f"{volume.claim_ref} has changed since the cutover "
            f"({', '.join(map(repr, paths[:3]))}), and going back would drop that.",
            f"Keep the changes with `migrate rollback --only {job.app.name} --sync-back`, or give "
            "them up with --discard-new-writes.",
        )
    job.fingerprints[volume.pv] = {"new": fingerprint}


@contextmanager
def _within_the_timeout(job: AppRun, volume: Volume) -> Iterator[Cancel]:
    cancel = job.cancel.child()
    timer = threading.Timer(job.waiter.timeout, cancel.set)
    timer.start()
    try:
        yield cancel
    except InterruptError:
        if job.cancel.is_set():
            raise
        raise WaitTimeoutError(
            f"Comparing the two folders of {volume.claim_ref} took over "
            f"{format_duration(job.waiter.timeout)}.",
            f"Raise --timeout, or run `migrate rollback --only {job.app.name} --sync-back`, which "
            "compares while the app runs.",
        ) from None
    finally:
        timer.cancel()


def _require_untouched_source(job: AppRun, volume: Volume) -> None:
    proofs = (evidence.of(job, volume), job.replacement(volume).evidence)
    proof = next(
        (one for one in proofs if one and one.left == "old"), Evidence(left="old", at=None)
    )
    if evidence.Question(job, volume, proof, "before-sync-back").answer().changed:
        raise BlockedError(
            f"The old folder {volume.source} was changed after the cutover, and a sync-back would "
            "overwrite that.",
            f"Find the writer. Merge what you need from {job.replacement(volume).folder} by hand, "
            "then roll back with --discard-new-writes.",
        )


def guard_late_writes(job: AppRun) -> None:
    """Between a commit and its resume, someone may have started the app where it was."""
    cutover = job.cutover
    if cutover.started:
        return
    volumes = job.volumes(Does.RESTART)
    if all(has_arrived(job, cutover.towards, volume) for volume in volumes):
        return
    unmoved = [v for v in volumes if has_arrived(job, other_side(cutover.towards), v)]
    stopping.stop_workloads(job, cutover.towards)
    stopping.wait_until_vacant(job)
    each(lambda volume: require_still(job, volume), unmoved)
    job.pulse = Pulse()
