"""Asks the API server, by dry runs, whether it would refuse any write of an app's cutover."""

from collections.abc import Callable, Iterator
from functools import partial

from migrator.cluster.errors import ApiError
from migrator.migration.bindings.pod import fresh_pod
from migrator.migration.bindings.template import patch_towards
from migrator.migration.bindings.twin import is_made_again
from migrator.migration.context import AppMove
from migrator.migration.cutover import rolling
from migrator.migration.cutover.holding import is_left_to_the_hook
from migrator.migration.cutover.stateful_sets import renamed_set
from migrator.migration.preflight.app_pods import pod_findings
from migrator.migration.stage.replacements import temporary_claim_manifest
from migrator.migration.storage.claims import rebound_claim
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, manifest_of, uid_of
from migrator.model.patches import is_applied
from migrator.planning.assessment import Assessment
from migrator.routes import Does
from migrator.state.records import Hold, Side

WRITE_REFUSED = Code(
    "write-refused", "error", "The API server would refuse a write of the cutover."
)
PATCH_IGNORED = Code(
    "patch-ignored", "error", "A patch that stops or pauses an object has no effect."
)


def admission_findings(move: AppMove, assessment: Assessment, towards: Side) -> Iterator[Finding]:
    holds = assessment.holds
    for hold in (*holds.pauses.values(), *holds.stops.values()):
        yield from _try_hold(move, hold)
    for subject, attempt in _writes(move, assessment, towards):
        try:
            attempt()
        except ApiError as error:
            # A dry run is charged to the quota on top of what it replaces; quota has its own check.
            if not error.over_quota:
                yield _refused(subject, error)
    yield from pod_findings(move, assessment, towards)


def _try_hold(move: AppMove, hold: Hold) -> Iterator[Finding]:
    try:
        result = move.cluster.patch(hold.ref, hold.patch, dry_run=True)
    except ApiError as error:
        if error.status != 404 and not is_left_to_the_hook(move, hold, error):
            yield _refused(hold.ref, error)
        return
    if not is_applied(hold.patch, result) and not move.app.has_stop_hook:
        yield PATCH_IGNORED.at(
            hold.ref,
            f"The server drops or overrides the patch {hold.patch.get('spec') or hold.patch}.",
            "Give the app stop and start hooks in the config, then run `migrate plan --refresh`.",
        )


def _refused(subject: Ref, error: ApiError) -> Finding:
    if error.status >= 500 and "webhook" not in error.detail:
        raise error
    return WRITE_REFUSED.at(subject, f"A dry run failed. {error.message}", error.fix)


def _writes(
    move: AppMove, assessment: Assessment, towards: Side
) -> Iterator[tuple[Ref, Callable[[], object]]]:
    def create(manifest: Obj) -> tuple[Ref, Callable[[], object]]:
        return Ref.of(manifest), partial(move.cluster.create, manifest, dry_run=True)

    def delete(obj: Obj) -> tuple[Ref, Callable[[], object]]:
        return Ref.of(obj), partial(move.cluster.delete, Ref.of(obj), uid_of(obj), dry_run=True)

    for volume in assessment.volumes:
        claim = assessment.view.snapshot.get(volume.claim_ref)
        if claim is None:
            continue
        replacement = move.run.store.volume(volume.pv)
        if volume.twin_claim:
            yield from [delete(claim), create(manifest_of(claim))] * is_made_again(move, volume)
            continue
        if replacement is None and volume.does(Does.PROVISION):
            yield create(temporary_claim_manifest(move, volume, claim))
        pv = replacement.pv if replacement and towards == "new" else volume.pv
        yield delete(claim)
        yield create(rebound_claim(claim, pv, volume, towards))
    for workload in assessment.workloads:
        if workload.is_bare_pod:
            yield delete(workload.obj)
            yield create(fresh_pod(workload.obj))
        elif move.app.pod:
            yield delete(workload.obj)
            yield workload.ref, partial(rolling.try_recreating, move, workload.obj, towards)
        elif str(workload.ref) in move.app.recreates:
            yield delete(workload.obj)
            if renamed := renamed_set(move, workload.obj, towards):
                yield create(renamed)
        if not workload.is_bare_pod and (patch := patch_towards(move, towards, workload.obj)):
            yield workload.ref, partial(move.cluster.patch, workload.ref, patch, dry_run=True)
    if spent := next((pod for w in assessment.spent for pod in w.pods), None):
        yield delete(spent)
