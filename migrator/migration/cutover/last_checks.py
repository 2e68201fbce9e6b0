"""The last look at an app before it is stopped."""

from collections import Counter
from collections.abc import Iterator

from migrator.migration.context import AppRun, other_side
from migrator.migration.live import drift
from migrator.migration.preflight.admission import admission_findings
from migrator.migration.preflight.quota import charge, quota_findings, total
from migrator.migration.stage import placing, repointing
from migrator.migration.stage.replacements import temporary_claim
from migrator.model.errors import BlockedError
from migrator.model.findings import Finding, errors, waive
from migrator.model.kinds import PV
from migrator.model.objects import dig
from migrator.model.parallel import each
from migrator.model.snapshot import Snapshot
from migrator.planning.checks.pods import ROLLOUT_UNFINISHED
from migrator.routes import Does
from migrator.state import phases
from migrator.state.records import Side


def check_before_stop(job: AppRun, towards: Side) -> None:
    assessment = drift.assess_now(job)
    if towards == "new":
        drift.check_membership(job, assessment)
        drift.check_neighbours(job, job.run.view())
        placing.check_nodes(job, assessment)
    # A rollout that hangs may be the very reason for going back.
    drift.refuse(
        drift.blockers(job, assessment, () if towards == "new" else (ROLLOUT_UNFINISHED.name,))
    )
    refusals = admission_findings(job, assessment, towards)
    drift.refuse(errors(waive(refusals, job.plan.options.accept)))
    drift.refuse(list(_swap_quota_findings(job, assessment.view.snapshot, towards)))


def _swap_quota_findings(job: AppRun, snapshot: Snapshot, towards: Side) -> Iterator[Finding]:
    by_namespace: dict[str, list[tuple[int, Counter[str]]]] = {}
    temporaries = each(lambda volume: job.cluster.get(temporary_claim(job, volume)), job.rebound)
    for volume, temporary in zip(job.rebound, temporaries, strict=True):
        if claim := snapshot.get(volume.claim_ref):
            by_namespace.setdefault(volume.claim_ref.namespace, []).extend(
                [
                    (-1 if temporary else 0, charge(claim)),
                    (-1, charge(claim, volume.class_on(other_side(towards)))),
                    (1, charge(claim, volume.class_on(towards))),
                ]
            )
    for namespace, charges in by_namespace.items():
        yield from quota_findings(job.cluster, namespace, total(charges))


def check_old_pvs(job: AppRun) -> None:
    for volume in job.rebound:
        if job.cluster.is_gone(PV.ref(volume.pv), volume.pv_uid):
            raise BlockedError(
                f"The old PV {volume.pv} of {volume.claim_ref} was deleted, so there is none to go "
                "back to.",
                f"Its folder {volume.source} is untouched; bind a hand-written PV to it if you "
                "need it.",
            )
        bound_to = dig(job.cluster.get(volume.claim_ref), "spec", "volumeName")
        if not job.record.cutover and bound_to != job.replacement(volume).pv:
            raise BlockedError(
                f"{volume.claim_ref} was deleted or re-created since its cutover.",
                f"Its data is on the PVs {volume.pv} (old) and {job.replacement(volume).pv} (new). "
                "Bind the claim to the new one again to roll back.",
            )
    if phases.is_between_sides(job.record.cutover):
        return  # The app has only just left them, and must not stay down for want of SSH.
    left = [volume.folder for volume in job.volumes(Does.LEAVE_FOLDER)]
    seen = repointing.old_folders(job) | (job.run.mover.inspect(left) if left else {})
    for folder, facts in seen.items():
        if not facts.exists:
            raise BlockedError(
                f"The old folder {folder} is gone or cannot be seen, so the app could not start on "
                "it.",
                "Stay on the new volume, or bring that folder back first.",
            )
