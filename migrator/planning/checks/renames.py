"""What a new class or size means for an app's charts and manifests."""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, dig, key_of
from migrator.model.plan import App, ClassMove, Volume
from migrator.model.storage import BETA_CLASS, NFS_CSI_DRIVER, class_of
from migrator.planning.assessment import Assessment
from migrator.planning.claim_specs import changed_templates
from migrator.planning.classes import pending_claims
from migrator.planning.view import View
from migrator.workloads.consumers import controlling_owner
from migrator.workloads.managers import MANAGERS, helm_release_of
from migrator.workloads.pods import claim_prefixes_in, claim_templates_in
from migrator.workloads.recipes import KRUISE_STATEFUL_SET

EDIT_CLASS_NAME = Code("edit-class-name", "warning", "A chart or manifest names the old class.")
RENAME_UNDER_MANAGER = Code(
    "rename-under-manager",
    "error",
    "A controller would put the old class or size back.",
    waivable=True,
)


def check(app: Assessment) -> Iterator[Finding]:
    changed = {v.claim: v for v in app.edited if v.dest_class != v.storage_class or v.sizes}
    if not changed:
        return
    members = [member for workload in app.workloads for member in workload.members]
    templated = {prefix for member in members for prefix in claim_prefixes_in(member)}
    claims = [claim for claim in app.claims if key_of(claim) in changed]
    for claim in claims:
        if key_of(claim).rpartition("-")[0] not in templated:
            yield from _edit(claim, "", claim, changed[key_of(claim)])
    sets = []
    for obj in members:
        for position, volume, _ in changed_templates(obj, app.volumes, "new"):
            template = claim_templates_in(obj)[position]
            yield from _edit(obj, f"spec.volumeClaimTemplates[{position}].", template, volume)
        sets += [obj] * bool(
            Ref.of(obj) in app.recreated or changed_templates(obj, app.volumes, "new")
        )
    yield from _templates_without_a_class(app, members)
    # Argo CD is kept paused until Git has the change.
    holds = app.view.holds
    unpaused = [obj for obj in (*claims, *sets) if not holds.until_git_agrees(obj)]
    managers = [ref for obj in unpaused for ref in holds.managers.above(obj)]
    for manager in dict.fromkeys([*managers, *filter(None, map(controlling_owner, sets))]):
        yield RENAME_UNDER_MANAGER.at(
            next(iter(changed.values())).claim_ref,
            f"Once unpaused, {manager} would ask for the old class or size again, and may delete "
            "the migrated claim to get it.",
            _how_to_rename_under(app, manager),
        )


def _how_to_rename_under(app: Assessment, manager: Ref) -> str:
    how = ""
    if manager.kind in MANAGERS:
        how = f" ({MANAGERS[manager.kind].by_hand.format(**manager._asdict())})"
    # A class that is there already is the very thing that was asked for.
    is_a_new_name = not any(app.view.storage_class(volume.dest_class) for volume in app.volumes)
    return (
        f"Pause it yourself{how}, and plan with --accept {RENAME_UNDER_MANAGER.name}. After the "
        "cutover, commit the edits that `migrate manifests --git` lists, and only then resume it."
        + " Or drop --dest-class."
        * is_a_new_name
    )


def _templates_without_a_class(app: Assessment, members: list[Obj]) -> Iterator[Finding]:
    renamed = {
        (volume.claim or "").rpartition("-")[0]: volume
        for volume in app.volumes
        if volume.storage_class not in ("", volume.dest_class)
    }
    for obj in members:
        for position, (prefix, template) in enumerate(claim_prefixes_in(obj).items()):
            if (volume := renamed.get(prefix)) and not class_of(template):
                yield EDIT_CLASS_NAME.at(
                    Ref.of(obj),
                    f"spec.volumeClaimTemplates[{position}] names no class, so its next claim gets "
                    f"the default one, which may be {volume.storage_class!r}.",
                    f"Make {volume.dest_class!r} the default class in its place.",
                )


def leftover_findings(view: View, moves: list[ClassMove], apps: list[App]) -> Iterator[Finding]:
    """What names a renamed class and has no volume to move, so that no app reports it."""
    renames = {
        move.source: move.name
        for move in moves
        if move.source not in (move.name, "")
        and move.source_provisioner != NFS_CSI_DRIVER
        and (
            move.source in view.pvs_by_class
            or view.provisioners.lineage_of(move.source_provisioner or "")
        )
    }
    if not renames:
        return
    in_apps = {name for app in apps for name in app.workloads}
    sets = [*view.snapshot.all(kinds.STATEFUL_SET), *view.snapshot.all(KRUISE_STATEFUL_SET)]
    templated = {prefix for obj in sets for prefix in claim_prefixes_in(obj)}
    loose = [c for c in pending_claims(view) if key_of(c).rpartition("-")[0] not in templated]
    places = [(claim, "", claim) for claim in loose] + [
        (obj, f"spec.volumeClaimTemplates[{position}].", template)
        for obj in sets
        if str(Ref.of(obj)) not in in_apps and not controlling_owner(obj)
        for position, template in enumerate(claim_templates_in(obj))
    ]
    for obj, prefix, claim in places:
        if (old := class_of(claim)) in renames:
            yield EDIT_CLASS_NAME.at(
                Ref.of(obj),
                f"{_line(prefix, claim)} is {old!r}, which stays broken. This plan leaves it so.",
                f"Change it to {renames[old]!r} in {_source_of(obj, old)}. The field is fixed, so "
                "the object must be made again.",
            )


def _edit(obj: Obj, prefix: str, claim: Obj, volume: Volume) -> Iterator[Finding]:
    """A new size alone needs no finding: whoever gave it knows."""
    if (old := class_of(claim)) == volume.storage_class != volume.dest_class and (
        old or not prefix
    ):
        yield EDIT_CLASS_NAME.at(
            Ref.of(obj),
            f"{_line(prefix, claim)} changes from {old!r} to {volume.dest_class!r}. The next "
            "upgrade or apply fails until its source agrees.",
            f"After the cutover, make the same change in {_source_of(obj, old)}.",
        )


def _line(prefix: str, claim: Obj) -> str:
    by_annotation = dig(claim, "metadata", "annotations", BETA_CLASS) is not None
    return prefix + (
        f"metadata.annotations[{BETA_CLASS}]" if by_annotation else "spec.storageClassName"
    )


def _source_of(obj: Obj, old: str) -> str:
    if not (release := helm_release_of(obj)):
        return "its manifest"
    namespace, _, name = release.partition("/")
    return (
        f"Helm release {release}: set the value that `helm get values --all -n {namespace} "
        f"{name}` shows as {old!r} (often persistence.storageClass)"
    )
