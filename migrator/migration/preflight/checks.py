"""Finds, before anything changes, all that could fail later."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from migrator.cluster.errors import ApiError
from migrator.migration.context import AppMove, Measured, Run
from migrator.migration.live import drift
from migrator.migration.preflight.admission import WRITE_REFUSED, admission_findings
from migrator.migration.preflight.own_pods import own_pod_findings
from migrator.migration.preflight.quota import charge, quota_findings, total
from migrator.migration.preflight.replanning import live_plan_findings
from migrator.migration.preflight.source_folders import folder_findings
from migrator.migration.prepare import storage_classes
from migrator.migration.prepare.helm import require_helm
from migrator.migration.stage.replacements import temporary_claim, temporary_claim_manifest
from migrator.model import kinds
from migrator.model.findings import Code, Finding, by_severity, errors, for_app, waive
from migrator.model.folders import Folder
from migrator.model.locations import PvRoot
from migrator.model.objects import Kind, Obj, Ref
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.storage import class_of
from migrator.model.well_known import STATE_NAMESPACE
from migrator.planning.checks import check_app
from migrator.planning.inventory import replacements_made_by, take_inventory
from migrator.planning.view import View
from migrator.routes import Does
from migrator.transfer.mover import Intent

RIGHT_MISSING = Code("right-missing", "error", "The login lacks a right that apply needs.")
NEW_VOLUME = Code("new-volume", "warning", "A legacy volume has appeared since the plan was made.")


class Preflight(NamedTuple):
    findings: list[Finding]
    measured: Measured


def preflight(run: Run, moves: list[AppMove], *, probe_server: bool = True) -> Preflight:
    """`moves` are those of the apps that are about to move."""
    measured = Measured()
    if missing := list(_missing_rights(run, moves)):
        return Preflight(missing, measured)
    view = run.view()
    findings = [*_about_install(run), *_new_volumes(run, view), *live_plan_findings(run, moves)]
    runs_jobs = run.options.to != "class" and any(
        move.volumes(Does.REPOINT) or (run.options.mover == "job" and move.volumes(Does.COPY_DATA))
        for move in moves
    )
    findings += own_pod_findings(run, _to_install(run, ("manifests", "helm")), runs_jobs)
    for found in each(lambda move: _about_app(move, view), moves):
        findings += found
    if probe_server:
        copied = [volume for move in moves for volume in move.volumes(Does.COPY_DATA)]
        about_files, measured = _about_files(run, copied)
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
        name for move in moves if move.volumes(Does.RESTART) for name in move.app.namespaces
    }
    needed += [
        (verb, kind, name)
        for name in namespaces
        for verb, kind in (("patch", kinds.PVC), ("delete", kinds.POD))
    ]
    if run.options.to == "class":
        needed += [
            (verb, kind, name)
            for name in namespaces
            for verb in ("create", "delete")
            for kind in (kinds.JOB, kinds.POD)
        ]
    untested = [i for i in run.plan.installs if i.export and i.name not in run.store.run().proven]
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
        for install in run.plan.installs
        if run.options.install in ways and install.name not in checked
        for manifest in run.destination.manifests(install, run.options, version)
    ]


def _about_install(run: Run) -> Iterator[Finding]:
    if run.options.install == "helm" and len(run.store.run().proven) < len(run.plan.installs):
        require_helm()
    for move in run.plan.classes:
        storage_classes.check_class(run, move)
    for manifest in (*_to_install(run), *(move.manifest for move in run.plan.classes)):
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
    known = {volume.pv for volume in run.plan.volumes}
    for volume in take_inventory(view, run.plan.options, known | replacements_made_by(view, known)):
        if volume.retain and volume.provisioner not in {i.provisioner for i in run.plan.installs}:
            yield NEW_VOLUME.at(
                kinds.PV.ref(volume.pv),
                f"It is a legacy volume ({volume.claim}) that the plan does not know, so it is not "
                "protected.",
                "Run `migrate plan --refresh` to take it in.",
            )


def _about_app(move: AppMove, view: View) -> list[Finding]:
    assessment = drift.assess_in(move, view)
    return for_app(
        move.app.name,
        [*errors(check_app(assessment)), *admission_findings(move, assessment, "new")],
    )


def _about_quota(run: Run, view: View, moves: list[AppMove]) -> Iterator[Finding]:
    """All the selected apps hold their replacement claims at the same time."""
    charges: dict[str, list[tuple[int, Counter[str]]]] = {}
    apps: dict[str, set[str]] = {}
    for move in moves:
        for volume in move.volumes(Does.PROVISION):
            claim = view.snapshot.get(volume.claim_ref)
            made = run.store.volume(volume.pv) or view.snapshot.get(temporary_claim(move, volume))
            if claim and not made:
                temporary = temporary_claim_manifest(move, volume, claim)
                charges.setdefault(volume.claim_ref.namespace, []).extend(
                    (1, charge(temporary, name)) for name in (None, class_of(temporary))
                )
                apps.setdefault(volume.claim_ref.namespace, set()).add(move.app.name)
    for namespace, needed in charges.items():
        findings = list(quota_findings(run.cluster, namespace, total(needed)))
        for app in sorted(apps[namespace]):
            yield from for_app(app, findings)


def _about_files(run: Run, volumes: list[Volume]) -> Preflight:
    if not volumes:
        return Preflight([], Measured())
    begun = {v.pv: record.folder for v in volumes if (record := run.store.volume(v.pv))}
    run.mover.expect_looks(volume.folder for volume in volumes)
    facts = run.mover.inspect([*(v.folder for v in volumes), *begun.values()], measure=True)
    findings = list(folder_findings(volumes, {v.folder: facts[v.folder] for v in volumes}))
    apps = {str(volume.claim_ref): volume.app for volume in volumes}
    intents, sizes, file_counts, removed_copies = [], {}, {}, set()
    for volume in volumes:
        seen = facts[volume.folder]
        if seen.exists and not seen.problem:
            sizes[volume.pv] = seen.bytes
            file_counts[volume.pv] = seen.files
            root = run.plan.destination_of(volume)
            root = root if isinstance(root, Folder) else PvRoot(volume.claim_ref.namespace, "new")
            size, files = seen.bytes, seen.files
            if volume.pv in begun:  # What has arrived has taken its space already.
                there = facts[begun[volume.pv]]
                if there.exists is False and not there.problem:
                    removed_copies.add(volume.pv)
                size = size and max(size - (there.bytes or 0), 0)
                files = files and max(files - (there.files or 0), 0)
            subject = str(volume.claim_ref)
            intents.append(Intent(subject, volume.folder, root, size, files, seen.largest_file))
    for finding in run.mover.preflight(intents) if intents else []:
        findings += for_app(apps.get(finding.object), [finding])
    return Preflight(findings, Measured(sizes, file_counts, frozenset(removed_copies)))


def _about_room(run: Run, moves: list[AppMove], measured: Measured) -> list[Finding]:
    """What other apps have copied there counts too."""
    chosen = [volume for move in moves for volume in move.volumes(Does.PROVISION)]
    due = [volume for volume in chosen if not run.store.volume(volume.pv)]
    if not due and not any(measured.sizes.values()):
        return []
    sizes = (measured.sizes.get(v.pv) or _recorded_size(run, v) or 0 for v in run.plan.volumes)
    return run.destination.check_room(run.options, sum(sizes), due)


def _recorded_size(run: Run, volume: Volume) -> int | None:
    record = run.store.volume(volume.pv)
    return record.bytes if record else None
