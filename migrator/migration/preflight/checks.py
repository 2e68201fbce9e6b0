"""Finds, before anything changes, all that could fail later."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from migrator.cluster.errors import ApiError
from migrator.migration.context import AppMove, Measured, Run
from migrator.migration.live import drift
from migrator.migration.preflight.admission import WRITE_REFUSED, admission_findings
from migrator.migration.preflight.files import look_at_files
from migrator.migration.preflight.own_pods import own_pod_findings
from migrator.migration.preflight.quota import charge, quota_findings, total
from migrator.migration.preflight.replanning import live_plan_findings
from migrator.migration.prepare import storage_classes
from migrator.migration.prepare.helm import require_helm
from migrator.migration.stage.replacements import temporary_claim, temporary_claim_manifest
from migrator.model import kinds
from migrator.model.findings import Code, Finding, by_severity, for_app, waive
from migrator.model.objects import Kind, Obj, Ref
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.storage import class_of
from migrator.model.well_known import STATE_NAMESPACE
from migrator.planning.inventory import replacements_made_by, take_inventory
from migrator.planning.view import View
from migrator.routes import Does

RIGHT_MISSING = Code("right-missing", "error", "The login lacks a right that apply needs.")
NEW_VOLUME = Code("new-volume", "warning", "A legacy volume has appeared since the plan was made.")


class Preflight(NamedTuple):
    findings: list[Finding]
    measured: Measured


def preflight(run: Run, moves: list[AppMove], *, probe_server: bool = True) -> Preflight:
    """`moves` are those of the apps that are about to move."""
    measured = Measured()
    if missing := [*_missing_rights(run, moves), *_missing_in_the_old_cluster(run, moves)]:
        return Preflight(missing, measured)
    view = run.view()
    findings = [
        *_about_install(run),
        *_new_volumes(run, run.old.view()),
        *live_plan_findings(run, moves),
    ]
    runs_jobs = any(
        volume.does(Does.REPOINT) or (run.options.mover == "job" and volume.does(Does.COPY_DATA))
        for move in moves
        for volume in move.volumes()
        if volume not in move.to_classes
    )
    findings += own_pod_findings(run, _to_install(run, ("manifests", "helm")), runs_jobs)
    for found in each(_about_app, moves):
        findings += found
    if probe_server:
        about_files, measured = look_at_files(run, moves)
        findings += about_files + _about_room(run, moves, measured)
    findings += _about_quota(run, view, [AppMove(run, move.app, measured) for move in moves])
    return Preflight(by_severity(waive(findings, run.plan.options.accept)), measured)


def _missing_rights(run: Run, moves: list[AppMove]) -> Iterator[Finding]:
    """The rest shows in dry runs, which try the very writes."""
    needed: list[tuple[str, Kind, str]] = [
        *((verb, kinds.PV, "") for verb in ("get", "patch")),
        *((verb, kinds.STORAGE_CLASS, "") for verb in ("create", "delete")),
        *((verb, kinds.CONFIG_MAP, STATE_NAMESPACE) for verb in ("list", "create", "patch")),
        *((verb, kinds.LEASE, STATE_NAMESPACE) for verb in ("create", "patch", "delete")),
    ]
    namespaces = {
        name
        for move in moves
        if move.volumes(Does.RESTART)
        for name in move.site("new").app.namespaces
    }
    needed += [
        (verb, kind, name)
        for name in namespaces
        for verb, kind in (("patch", kinds.PVC), ("delete", kinds.POD))
    ]
    needed += [
        (verb, kind, volume.claim_on("new").namespace)
        for move in moves
        for volume in move.to_classes
        for verb in ("create", "delete")
        for kind in (kinds.JOB, kinds.POD)
    ]
    untested = [i for i in run.plan.provisioners if i.name not in run.store.run().proven]
    needed += [("create", kinds.PVC, install.namespace) for install in untested]
    if any(move.volumes(Does.WRITE_STATIC_PV) for move in moves):
        needed.append(("create", kinds.PV, ""))
    if any(
        move.app.pod or move.app.recreates or any(w.startswith("Pod/") for w in move.app.workloads)
        for move in moves
    ):
        needed += [(verb, kinds.SECRET, STATE_NAMESPACE) for verb in ("get", "create", "delete")]
    needed += [
        (verb, kind, move.app.namespaces[0])
        for move in moves
        if move.app.pod
        for verb, kind in (("list", kinds.BUDGET), ("patch", kinds.STATEFUL_SET))
    ]
    needed += [("create", ref.kind, ref.namespace) for ref in map(Ref.of, _to_install(run))]
    yield from _refused_of(run, needed)


def _missing_in_the_old_cluster(run: Run, moves: list[AppMove]) -> Iterator[Finding]:
    if run.old is not run:
        needed = [("patch", kinds.PV, "")]
        needed += [("delete", kinds.POD, name) for move in moves for name in move.app.namespaces]
        needed += [(verb, kinds.LEASE, STATE_NAMESPACE) for verb in ("create", "patch", "delete")]
        yield from _refused_of(run.old, needed)


def _refused_of(run: Run, needed: list[tuple[str, Kind, str]]) -> Iterator[Finding]:
    needed = sorted(set(needed))
    lacking = [
        f"{verb} {kind.name}" + (f" in {namespace}" if namespace else "")
        for (verb, kind, namespace), allowed in zip(
            needed, each(lambda n: run.cluster.may(*n), needed), strict=True
        )
        if not allowed
    ]
    if lacking:
        more = f", and {len(lacking) - 6} more" if lacking[6:] else ""
        yield RIGHT_MISSING.at(
            f"context {run.cluster.identity.context}",
            f"This login may not: {', '.join(lacking[:6])}{more}.",
            "Use another login, or grant the roles that `migrate manifests --rbac` prints.",
        )


def _to_install(run: Run, ways: tuple[str, ...] = ("manifests",)) -> list[Obj]:
    checked, version = run.store.run().proven, run.cluster.identity.version
    return [
        manifest
        for install in run.plan.provisioners
        if run.options.install in ways and install.name not in checked
        for manifest in run.destination.manifests(install, run.options, version)
    ]


def _about_install(run: Run) -> Iterator[Finding]:
    if run.options.install == "helm" and len(run.store.run().proven) < len(run.plan.provisioners):
        require_helm()
    for move in run.plan.classes:
        storage_classes.check_class(run, move)
    for manifest in (*_to_install(run), *(move.manifest for move in run.plan.handovers)):
        ref = Ref.of(manifest)
        # These cannot be tried before their namespace or role exists.
        waits = ref.namespace and not run.cluster.get(kinds.NAMESPACE.ref(ref.namespace))
        if waits or ref.kind.name.endswith("Binding"):
            continue
        try:
            run.cluster.create(manifest, dry_run=True)
        except ApiError as error:
            yield WRITE_REFUSED.at(ref, f"A dry run failed. {error.message}", error.fix)


def _new_volumes(run: Run, view: View) -> Iterator[Finding]:
    if run.plan.is_a_restore:
        return
    known = {volume.pv for volume in run.plan.volumes}
    twins = {
        volume.twin_claim for volume in run.plan.volumes if volume.twin_claim and run.old is run
    }
    for volume in take_inventory(view, run.plan.options, known | replacements_made_by(view, known)):
        is_new = volume.provisioner in {install.provisioner for install in run.plan.installs}
        if volume.retain and volume.export and not (is_new or volume.claim in twins):
            yield NEW_VOLUME.at(
                kinds.PV.ref(volume.pv),
                f"It is a legacy volume ({volume.claim}) that the plan does not know, so it is not "
                "protected.",
                "Run `migrate plan --refresh` to take it in.",
            )


def _about_app(move: AppMove) -> list[Finding]:
    findings = []
    for site in move.sites:
        assessment = drift.assess_in(site, site.run.view())
        findings += [
            *drift.blockers(site, assessment),
            *admission_findings(site, assessment, "new"),
        ]
    return for_app(move.app.name, findings)


def _about_quota(run: Run, view: View, moves: list[AppMove]) -> Iterator[Finding]:
    """All the selected apps hold their replacement claims at the same time."""
    charges: dict[str, list[tuple[int, Counter[str]]]] = {}
    apps: dict[str, set[str]] = {}
    for move in moves:
        for volume in move.volumes(Does.PROVISION):
            ref = volume.claim_on("new")
            claim = view.snapshot.get(ref) or run.old.view().snapshot.get(volume.claim_ref)
            made = run.store.volume(volume.pv) or view.snapshot.get(temporary_claim(move, volume))
            if claim and not made:
                temporary = temporary_claim_manifest(move, volume, claim)
                charges.setdefault(ref.namespace, []).extend(
                    (1, charge(temporary, name)) for name in (None, class_of(temporary))
                )
                apps.setdefault(ref.namespace, set()).add(move.app.name)
    for namespace, needed in charges.items():
        findings = list(quota_findings(run.cluster, namespace, total(needed)))
        for app in sorted(apps[namespace]):
            yield from for_app(app, findings)


def _about_room(run: Run, moves: list[AppMove], measured: Measured) -> list[Finding]:
    """What other apps have copied there counts too."""
    chosen = [v for move in moves for v in move.volumes(Does.PROVISION) if v not in move.to_classes]
    due = [volume for volume in chosen if not run.store.volume(volume.pv)]
    if not due and not any(measured.sizes.values()):
        return []
    there = (volume for volume in run.plan.volumes if not run.plan.goes_to_a_class(volume))
    sizes = (measured.sizes.get(v.pv) or _recorded_size(run, v) or 0 for v in there)
    return run.destination.check_room(run.options, sum(sizes), due)


def _recorded_size(run: Run, volume: Volume) -> int | None:
    record = run.store.volume(volume.pv)
    return record.bytes if record else None
