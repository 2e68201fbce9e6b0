"""Asks the API server, by dry runs, whether it would refuse any write of an app's cutover."""

from collections.abc import Callable, Iterator
from functools import partial

from migrator.cluster.errors import ApiError
from migrator.migration.context import AppRun
from migrator.migration.cutover import rolling
from migrator.migration.cutover.bare_pods import fresh_pod
from migrator.migration.cutover.holding import is_left_to_the_hook
from migrator.migration.cutover.stateful_sets import renamed_set
from migrator.migration.preflight.app_pods import pod_findings
from migrator.migration.stage.replacements import temporary_claim_manifest
from migrator.migration.storage.claims import rebound_claim
from migrator.migration.storage.templates import patch_towards
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, uid_of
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


def admission_findings(job: AppRun, assessment: Assessment, towards: Side) -> Iterator[Finding]:
    holds = assessment.holds
    for hold in (*holds.pauses.values(), *holds.stops.values()):
        yield from _try_hold(job, hold)
    for subject, attempt in _writes(job, assessment, towards):
        try:
            attempt()
        except ApiError as error:
            # A dry run is charged to the quota on top of what it replaces; quota has its own check.
            if not error.over_quota:
                yield _refused(subject, error)
    yield from pod_findings(job, assessment, towards)


def _try_hold(job: AppRun, hold: Hold) -> Iterator[Finding]:
    try:
        result = job.cluster.patch(hold.ref, hold.patch, dry_run=True)
    except ApiError as error:
        if error.status != 404 and not is_left_to_the_hook(job, hold, error):
            yield _refused(hold.ref, error)
        return
    if not is_applied(hold.patch, result) and not job.app.has_stop_hook:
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
    job: AppRun, assessment: Assessment, towards: Side
) -> Iterator[tuple[Ref, Callable[[], object]]]:
    def create(manifest: Obj) -> tuple[Ref, Callable[[], object]]:
        return Ref.of(manifest), partial(job.cluster.create, manifest, dry_run=True)

    def delete(obj: Obj) -> tuple[Ref, Callable[[], object]]:
        return Ref.of(obj), partial(job.cluster.delete, Ref.of(obj), uid_of(obj), dry_run=True)

    for volume in assessment.volumes:
        claim = assessment.view.snapshot.get(volume.claim_ref)
        if claim is None:
            continue
        replacement = job.run.store.volume(volume.pv)
        if replacement is None and volume.does(Does.PROVISION):
            yield create(temporary_claim_manifest(job, volume, claim))
        pv = replacement.pv if replacement and towards == "new" else volume.pv
        yield delete(claim)
        yield create(rebound_claim(claim, pv, volume, towards))
    for workload in assessment.workloads:
        if workload.is_bare_pod:
            yield delete(workload.obj)
            yield create(fresh_pod(workload.obj))
        elif job.app.pod:
            yield delete(workload.obj)
            yield workload.ref, partial(rolling.try_recreating, job, workload.obj, towards)
        elif str(workload.ref) in job.app.recreates:
            yield delete(workload.obj)
            if renamed := renamed_set(job, workload.obj, towards):
                yield create(renamed)
        if not workload.is_bare_pod and (patch := patch_towards(job, towards, workload.obj)):
            yield workload.ref, partial(job.cluster.patch, workload.ref, patch, dry_run=True)
    if spent := next((pod for w in assessment.spent for pod in w.pods), None):
        yield delete(spent)
