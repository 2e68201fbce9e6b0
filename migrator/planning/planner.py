"""From a snapshot and options to a plan."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from migrator.model import kinds
from migrator.model.findings import Code, Finding, by_severity, errors, for_app, waive
from migrator.model.folders import Folder
from migrator.model.objects import Ref, is_custom, name_of
from migrator.model.options import Options
from migrator.model.plan import ClassMove, Install, Plan, Volume, on_nfs
from migrator.model.snapshot import Snapshot
from migrator.planning import stays
from migrator.planning.apps import hooks_for, plan_apps, put_in_order
from migrator.planning.checks.other_plans import classes_of_other_plans
from migrator.planning.checks.renames import leftover_findings
from migrator.planning.claim_settings import exclusion_findings, size_templates
from migrator.planning.class_checks import (
    class_findings,
    deletion_findings,
    export_findings,
    unserved_findings,
)
from migrator.planning.classes import ClassPlanner
from migrator.planning.dump_files import MAKE_A_DUMP, add_to_dump
from migrator.planning.estimates import estimate
from migrator.planning.inline_volumes import take_inline_volumes
from migrator.planning.inventory import (
    inventory_findings,
    path_findings,
    replacements_made_by,
    take_inventory,
)
from migrator.planning.layout import Layout
from migrator.planning.leaving import left_behind, server_findings
from migrator.planning.neighbours import retain_neighbours
from migrator.planning.other_provisioners import staying_class_findings
from migrator.planning.placement import inherit_placement
from migrator.planning.retirement import plan_retirement
from migrator.planning.rolling import queue_under_shared_budgets
from migrator.planning.routing import Router
from migrator.planning.targets import Targets
from migrator.planning.twin_routing import TwinRouter
from migrator.planning.twins import Pairing, destination_of_twin
from migrator.planning.unnamed import unnamed_findings
from migrator.planning.view import View
from migrator.planning.waves import assign_waves
from migrator.provisioners.catalog import by_destination
from migrator.provisioners.combinations import check_combination
from migrator.workloads.autoscalers import SCALED_OBJECT
from migrator.workloads.managers import APPLICATION, APPLICATION_SET, KUSTOMIZATION
from migrator.workloads.recipes import SCALED_JOB

DUMP_INCOMPLETE = Code("dump-incomplete", "warning", "A dump lacks kinds that planning needs.")
KIND_UNREADABLE = Code("kind-unreadable", "warning", "A kind of object cannot be listed.")


_KINDS_OF_CONTROLLERS = {
    "argocd": (APPLICATION, APPLICATION_SET),
    "kustomize-controller": (KUSTOMIZATION,),
    "keda": (SCALED_OBJECT, SCALED_JOB),
}


@dataclass(frozen=True)
class Earlier:
    """What a refresh must keep of the plan before it."""

    plan: Plan
    settled_apps: Collection[str]
    """Those that have left their old volumes, or are leaving them."""
    recreated_classes: Collection[str]
    staged_pvs: Collection[str]
    """The old PVs whose replacements are on record."""
    occupied: Collection[Folder] = ()


def draft_plan(
    snapshot: Snapshot,
    options: Options,
    plan_id: str,
    now: datetime,
    earlier: Earlier | None = None,
    not_recreatable: dict[Ref, str] | None = None,
    *,
    keeps_other_classes: bool = False,
    occupied: Collection[Folder] = (),
    dest_snapshot: Snapshot | None = None,
) -> Plan:
    """A plan whose findings have yet to block anything: `conclude` does that.

    `occupied` are folders that an earlier draft chose, and the server has shown not to be free.
    `dest_snapshot` is the twins' cluster, if that is another.
    """
    check_combination(options)
    view = View(snapshot, plan_id, not_recreatable)
    dest = View(dest_snapshot, plan_id) if dest_snapshot else view
    before = earlier.plan if earlier else None
    kept_apps = (
        [app for app in earlier.plan.apps if app.name in earlier.settled_apps] if earlier else []
    )
    for app in kept_apps:
        # A start hook that fails has to be fixable while its app is down.
        app.hooks = hooks_for(app.name, app.claims, options)
    kept_volumes = [v for app in kept_apps for v in before.volumes_of(app)] if before else []
    kept_classes = (
        [m for m in earlier.plan.handovers if m.source in earlier.recreated_classes]
        if earlier
        else []
    )
    left_out = {volume.pv for volume in kept_volumes}
    if before:
        left_out |= replacements_made_by(view, {volume.pv for volume in before.volumes})

    volumes = take_inventory(view, options, left_out)
    volumes += take_inline_volumes(view, options, left_out, volumes)
    moving = [volume for volume in volumes if volume.route != "skip"]
    options, inherited = inherit_placement(dest, options, {volume.provisioner for volume in moving})
    targets = Targets(dest, options, keeps_other_classes)
    staged = (
        {v.pv: v for v in earlier.plan.volumes if v.pv in earlier.staged_pvs} if earlier else {}
    )
    selected = kept_volumes + [v for v in volumes if v.route != "skip" or v.reason == stays.SKIPPED]
    layout = Layout(
        view, targets, on_nfs(selected), staged, {*occupied, *(earlier.occupied if earlier else ())}
    )
    router = Router(view, options, targets, layout)
    if options.has_twins:
        router = TwinRouter(view, dest, options, targets, layout)
    # A doubtful path is not routed, so that no provisioner is deployed on a guessed export.
    routed = [(volume, path_findings(view, volume) or router.route(volume)) for volume in moving]
    routed += [(volume, [finding]) for volume, finding in layout.place(router.keeping_paths)]
    moving = [volume for volume in moving if volume.route != "skip"]
    class_planner = ClassPlanner(dest, options, targets)
    if not options.has_twins:
        moves = class_planner.moves(moving)
        to_existing = class_planner.taken_as_they_are(moving + kept_volumes)
    else:  # No class of the old cluster changes.
        moves, to_existing = class_planner.for_twins(moving, view) if dest_snapshot else [], []
    fresh_classes = [m for m in moves if all(m.source != kept.source for kept in kept_classes)]
    size_templates(view, moving)
    names = {claim: app.name for app in (before.apps if before else []) for claim in app.claims}
    apps, findings = plan_apps(view, options, moving, names, {app.name for app in kept_apps})
    for volume, found in routed:
        findings += for_app(volume.app, found)
    if options.has_twins:
        pairing = Pairing(view, dest, options, targets.installs, moving, staged)
        findings += [finding for app in apps for finding in pairing.pair(app)]

    volumes, classes = kept_volumes + volumes, kept_classes + fresh_classes + to_existing
    known = {install.name: install for install in (before.installs if before else [])}
    needed = {volume.install for volume in volumes} | {move.install for move in classes}
    installs = [install for name, install in (targets.installs | known).items() if name in needed]
    targets.check_names(installs)
    legacy, doubts = ([], []) if options.has_twins else plan_retirement(view, volumes, classes)
    for kept in kept_classes:
        class_planner.undecided.pop(kept.source, None)
    findings += [
        *doubts,
        *classes_of_other_plans(dest, fresh_classes),
        *_about_snapshot(view),
        *inherited,
        *inventory_findings(view, volumes),
        *exclusion_findings(moving),
        *router.findings(),
    ]
    if options.has_twins:
        findings += _about_the_new_side(view, dest, options, fresh_classes, installs, moving)
    else:
        findings += [
            *export_findings(class_planner, fresh_classes, installs),
            *staying_class_findings(view, moving),
            *unnamed_findings(view, options, volumes),
            *class_findings(view, fresh_classes, to_existing),
            *deletion_findings(view, class_planner, fresh_classes + to_existing, installs),
            *leftover_findings(view, _left_whole(classes), apps + kept_apps),
            *unserved_findings(class_planner.unserved(classes)),
            *server_findings(options, volumes, installs),
        ]
        for destination, its_volumes in by_destination(options, moving).items():
            findings += destination.check_plan(snapshot, options, its_volumes)
    # Last, as a neighbour is retained without being selected: its provisioner must not be retired.
    findings += retain_neighbours(view, options, volumes, left_out)
    apps = put_in_order(kept_apps + apps, options)
    waves, about_waves = assign_waves(apps, options)
    queue_under_shared_budgets(view, apps)
    return Plan.model_construct(
        id=plan_id,
        revision=before.revision + 1 if before else 1,
        created=now,
        cluster=snapshot.identity,
        dest_cluster=dest_snapshot.identity if dest_snapshot else None,
        options=options,
        keeps_other_classes=keeps_other_classes,
        installs=installs,
        classes=classes,
        waves=waves,
        apps=apps,
        volumes=volumes,
        legacy=legacy,
        left_behind=[] if options.has_twins else left_behind(view, options, volumes, classes),
        findings=findings + about_waves,
    )


def _about_the_new_side(
    view: View,
    dest: View,
    options: Options,
    classes: list[ClassMove],
    installs: list[Install],
    moving: list[Volume],
) -> Iterator[Finding]:
    if dest is not view:
        yield from _about_snapshot(dest)
        yield from class_findings(dest, [move for move in classes if move.source_uid])
    for install in installs:
        if destination := destination_of_twin(options, install):
            volumes = [volume for volume in moving if volume.install == install.name]
            yield from destination.check_plan(dest.snapshot, options, volumes)


def _left_whole(classes: list[ClassMove]) -> list[ClassMove]:
    """A class that is re-created goes on working, though some of its claims may go elsewhere."""
    recreated = {move.source for move in classes if move.source == move.name}
    return [move for move in classes if move.source not in recreated]


def conclude(plan: Plan) -> Plan:
    """Applies --accept, blocks the apps that still have errors, and estimates the others."""
    plan.findings = by_severity(waive(plan.findings, plan.options.accept))
    blocks: dict[str | None, list[Finding]] = {}
    for finding in errors(plan.findings):
        blocks.setdefault(finding.app, []).append(finding)
    for app in plan.apps:
        if causes := blocks.get(app.name):
            app.pods = {}
            by_object = {cause.object: cause for cause in reversed(causes)}
            for volume in plan.volumes_of(app):
                cause = by_object.get(str(volume.claim_ref), causes[0])
                volume.route = "blocked"
                volume.reason = f"{cause.code}: {cause.object}: {cause.message}"
        else:
            app.estimate = estimate(plan, app, {})
    parts = plan.by_pod()
    for app in (app for app in plan.apps if app.pods):
        times = [estimate(parts, p, {}).downtime_seconds for p in parts.apps if p.whole == app.name]
        app.estimate.downtime_seconds = (
            None if None in times else max(filter(None, times), default=0)
        )
    return plan


def _about_snapshot(view: View) -> Iterator[Finding]:
    snapshot = view.snapshot
    # A role that names no custom kind is refused dozens of them.
    custom = [k for k, why in snapshot.unreadable.items() if is_custom(k) and not why.matters]
    summed_up = sorted(custom) if custom[3:] else []
    for kind, why in snapshot.unreadable.items():
        if kind not in summed_up:
            fix = "Grant the right to list it, if any of them uses or manages a claim."
            yield KIND_UNREADABLE.at(kind, why.reason, fix)
    if summed_up:
        yield KIND_UNREADABLE.at(
            f"{len(summed_up)} custom kinds",
            f"These cannot be listed, and may start pods: {', '.join(map(str, summed_up))}.",
            "Grant the right to list those that use or manage a claim.",
        )
    if snapshot.identity.server is None:
        wanted = (kinds.PV, kinds.PVC, kinds.STORAGE_CLASS, kinds.POD)
        if missing := [kind.name for kind in wanted if not snapshot.all(kind)]:
            yield DUMP_INCOMPLETE.at(
                "the dump",
                f"It holds no {' and no '.join(missing)}, so the plan may miss something.",
                MAKE_A_DUMP,
            )
        for program, its_kinds in _KINDS_OF_CONTROLLERS.items():
            runs = next((image for image in sorted(view.images) if program in image), None)
            named = (w for w in snapshot.all(kinds.DEPLOYMENT) if name_of(w).startswith(program))
            if (runs or any(named)) and not snapshot.all(its_kinds[0]):
                yield DUMP_INCOMPLETE.at(
                    "the dump",
                    f"The cluster runs {program}, and the dump holds no {its_kinds[0].name}. So "
                    "the plan may miss what would undo its changes; `migrate apply` checks again.",
                    f"To see it now, {add_to_dump(its_kinds)}",
                )
