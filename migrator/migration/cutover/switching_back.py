"""Takes a commit back, with the app still stopped, so that it can be synced again."""

from migrator.migration.context import AppRun
from migrator.migration.cutover import starting, switching


def switch_back(job: AppRun) -> None:
    """It commits to the side that the app came from, so a crash here is resumed like any other."""
    cutover, home = job.cutover, job.record.side
    job.update_cutover(
        towards=home,
        ends_as="failed" if home == "old" else "migrated",
        fingerprints={}
        if home == "old"
        else cutover.copy_fingerprints or job.record.source_fingerprints,
        copy_fingerprints={},
    )
    switching.swap_claims(job)
    starting.restore_claim_metadata(job)
    job.fingerprints.clear()
    job.update(
        cutover=cutover.model_copy(update={"committed": False}),
        claim_uids=starting.claim_uids_now(job),
    )


def forget_last_pass(job: AppRun) -> None:
    """Before a retreat: those fingerprints are of the old folders, and it leaves the new."""
    job.new_writes = "refuse"
    job.fingerprints.clear()
    job.copy_fingerprints.clear()
    job.watched.clear()
