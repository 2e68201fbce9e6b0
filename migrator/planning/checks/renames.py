"""What --dest-class means for an app's charts and manifests."""

from collections.abc import Iterator

from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, dig, key_of
from migrator.model.storage import BETA_CLASS, class_of
from migrator.planning.assessment import Assessment
from migrator.workloads.consumers import controlling_owner
from migrator.workloads.managers import helm_release_of
from migrator.workloads.pods import claim_prefixes_in, claim_templates_in

EDIT_CLASS_NAME = Code("edit-class-name", "warning", "A chart or manifest names the old class.")
RENAME_UNDER_MANAGER = Code(
    "rename-under-manager",
    "error",
    "A controller would put the old class name back.",
    waivable=True,
)


def check(app: Assessment) -> Iterator[Finding]:
    if not (renames := app.renames):
        return
    members = [member for workload in app.workloads for member in workload.members]
    templated = {prefix for member in members for prefix in claim_prefixes_in(member)}
    for claim in app.claims:
        if key_of(claim).rpartition("-")[0] not in templated and class_of(claim) in renames:
            yield _edit(claim, "", claim, renames)
    sets = [m for m in members if any(map(app.names_renamed_class, claim_templates_in(m)))]
    for obj in sets:
        for position, template in enumerate(claim_templates_in(obj)):
            if app.names_renamed_class(template):
                yield _edit(obj, f"spec.volumeClaimTemplates[{position}].", template, renames)
    managers = [ref for obj in (*app.claims, *sets) for ref in app.view.holds.managers.above(obj)]
    for manager in dict.fromkeys([*managers, *filter(None, map(controlling_owner, sets))]):
        yield RENAME_UNDER_MANAGER.at(
            app.volumes[0].claim_ref,
            f"Once unpaused, {manager} would ask for the old class again, and may delete the "
            "migrated claim to get it.",
            "Drop --dest-class. Or keep that controller paused yourself until its source names "
            f"the new class, and pass --accept {RENAME_UNDER_MANAGER.name}.",
        )


def _edit(obj: Obj, prefix: str, claim: Obj, renames: dict[str, str]) -> Finding:
    old = class_of(claim)
    by_annotation = dig(claim, "metadata", "annotations", BETA_CLASS) is not None
    line = prefix + (
        f"metadata.annotations[{BETA_CLASS}]" if by_annotation else "spec.storageClassName"
    )
    release = helm_release_of(obj)
    where = "its manifest"
    if release:
        namespace, _, name = release.partition("/")
        where = (
            f"Helm release {release}: set the value that `helm get values --all -n {namespace} "
            f"{name}` shows as {old!r} (often persistence.storageClass)"
        )
    return EDIT_CLASS_NAME.at(
        Ref.of(obj),
        f"{line} changes from {old!r} to {renames[old]!r}. The next upgrade or apply fails until "
        "its source agrees.",
        f"After the cutover, make the same change in {where}.",
    )
