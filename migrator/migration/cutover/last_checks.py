"""The last look at an app before it is stopped."""

from collections import Counter
from collections.abc import Iterator

from migrator.migration.context import AppMove, other_side
from migrator.migration.live import drift
from migrator.migration.preflight.admission import admission_findings
from migrator.migration.preflight.quota import charge, quota_findings, total
from migrator.migration.stage import placing, repointing
from migrator.migration.stage.replacements import temporary_claim
from migrator.migration.storage.claims import rebound_claim
from migrator.model.errors import BlockedError
from migrator.model.findings import Finding, errors, waive
from migrator.model.kinds import JOB, NAMESPACE, PV
from migrator.model.locations import Location
from migrator.model.objects import Ref, dig, is_terminating, uid_of
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.snapshot import Snapshot
from migrator.model.storage import class_of
from migrator.planning.assessment import Assessment
from migrator.planning.checks.pods import ROLLOUT_UNFINISHED
from migrator.planning.claim_settings import size_findings
from migrator.planning.estimates import is_copied_in_the_stop
from migrator.routes import Does
from migrator.state import phases
from migrator.state.records import Side
from migrator.transfer.mover import FolderFacts


def check_before_stop(move: AppMove, towards: Side) -> Assessment:
    """Returns the app as the new cluster has it."""
    for site in move.sites:
        assessment = drift.assess_now(site)
        if towards == "new":
            drift.check_membership(site, assessment)
        # A rollout that hangs may be the very reason for going back.
        waived = () if towards == "new" else (ROLLOUT_UNFINISHED.name,)
        drift.refuse(drift.blockers(site, assessment, waived))
        refusals = admission_findings(site, assessment, towards)
        drift.refuse(errors(waive(refusals, move.plan.options.accept)))
    if towards == "new":
        drift.check_neighbours(move.site("old"), move.run.old.view())
        placing.check_nodes(move, assessment)
    if not move.app.twin:
        drift.refuse(list(_swap_quota_findings(move, assessment.view.snapshot, towards)))
    return assessment


def _swap_quota_findings(move: AppMove, snapshot: Snapshot, towards: Side) -> Iterator[Finding]:
    by_namespace: dict[str, list[tuple[int, Counter[str]]]] = {}
    temporaries = each(lambda volume: move.cluster.get(temporary_claim(move, volume)), move.rebound)
    for volume, temporary in zip(move.rebound, temporaries, strict=True):
        if claim := snapshot.get(volume.claim_ref):
            rebound = rebound_claim(claim, "", volume, towards)
            by_namespace.setdefault(volume.claim_ref.namespace, []).extend(
                [
                    (-1 if temporary else 0, charge(temporary or claim)),
                    (-1, charge(claim)),
                    (1, charge(rebound)),
                    (-1, charge(claim, volume.class_on(other_side(towards)))),
                    (1, charge(rebound, volume.class_on(towards))),
                ]
            )
            if temporary:
                by_namespace[volume.claim_ref.namespace].append(
                    (-1, charge(temporary, class_of(temporary)))
                )
    for namespace, charges in by_namespace.items():
        yield from quota_findings(move.cluster, namespace, total(charges))


def check_sizes(move: AppMove, *, is_stopped: bool) -> None:
    """By the copy, which has just caught up. Not all storage holds a volume to its size."""
    for volume in (volume for volume in move.volumes(Does.HAS_COPY) if volume.sizes):
        record = move.replacement(volume)
        if is_stopped or not is_copied_in_the_stop(volume, record):
            seen = move.mover(volume).inspect([record.folder], measure=True)[record.folder]
            if seen.bytes is None:
                cause = seen.problem or "not all of it can be read."
                raise BlockedError(f"{record.folder} cannot be measured: {cause}", "Try again.")
            drift.refuse(list(size_findings(volume, seen.bytes)))


def check_old_pvs(move: AppMove) -> None:
    for volume in move.rebound:
        if move.run.old.cluster.is_gone(PV.ref(volume.pv), volume.pv_uid):
            raise BlockedError(
                f"The old PV {volume.pv} of {volume.claim_ref} was deleted, so there is none to go "
                "back to.",
                "Its files are untouched; bind a hand-written PV to them if you need them."
                + f" They are in {volume.source}." * bool(volume.export),
            )
        if volume.twin_claim and volume.given_pv != volume.pv:
            _require_old_claim(move, volume)
        bound_to = dig(move.cluster.get(volume.claim_on("new")), "spec", "volumeName")
        if not move.record.cutover and bound_to != move.replacement(volume).pv:
            raise BlockedError(
                f"{volume.claim_on('new')} was deleted or re-created since its cutover.",
                f"Its data is on the PVs {volume.pv} (old) and {move.replacement(volume).pv} "
                "(new). Bind the claim to the new one again to roll back.",
            )
    if phases.is_between_sides(move.record.cutover):
        return  # The app has only just left them, and must not stay down for want of SSH.
    if move.app.twin:
        _require_old_app(move.site("old"))
    seen: dict[Location, FolderFacts] = {}
    seen.update(repointing.old_folders(move).items())
    for mover, left in move.run.by_mover(move.volumes(Does.LEAVE_FOLDER)):
        seen |= mover.inspect([volume.location for volume in left])
    for folder, facts in seen.items():
        if not facts.exists:
            raise BlockedError(
                f"The old folder {folder} is gone or cannot be seen, so the app could not start on "
                "it.",
                "Stay on the new volume, or bring that folder back first.",
            )


def _require_old_claim(move: AppMove, volume: Volume) -> None:
    if dig(move.run.old.cluster.get(volume.claim_ref), "spec", "volumeName") != volume.pv:
        raise _nothing_to_go_back_to(volume.claim_ref)


def _require_old_app(old: AppMove) -> None:
    for name in old.app.namespaces:
        namespace = old.cluster.get(NAMESPACE.ref(name))
        if not namespace or is_terminating(namespace):
            raise _nothing_to_go_back_to(NAMESPACE.ref(name))
    for hold in (hold for hold in old.cutover.stops if hold.ref.kind != JOB):
        live = old.cluster.get(hold.ref)
        if not live or uid_of(live) != hold.uid or is_terminating(live):
            raise _nothing_to_go_back_to(hold.ref)


def _nothing_to_go_back_to(ref: Ref) -> BlockedError:
    return BlockedError(
        f"The old app's {ref} was deleted, so there is nothing to go back to.",
        "To return, finalize, deploy the app there again, and make a plan in the other direction.",
    )
