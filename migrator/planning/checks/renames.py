"""What --dest-class means for an app's charts and manifests."""

from collections.abc import Iterator

from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, dig, key_of, owners_of
from migrator.model.storage import BETA_CLASS, class_of
from migrator.planning.assessment import Assessment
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
    templated = {prefix for workload in app.workloads for prefix in claim_prefixes_in(workload.obj)}
    for claim in app.claims:
        if key_of(claim).rpartition("-")[0] not in templated and class_of(claim) in renames:
            yield _edit(claim, "", claim, renames)
    for workload in app.workloads:
        for position, template in enumerate(claim_templates_in(workload.obj)):
            if class_of(template) and class_of(template) in renames:
                yield _edit(
                    workload.obj, f"spec.volumeClaimTemplates[{position}].", template, renames
                )
    owned = [w.obj for w in app.workloads if w.ref in app.recreated and owners_of(w.obj)]
    managed = [*app.claims, *(w.obj for w in app.workloads if w.ref in app.recreated)]
    managers = [str(ref) for obj in managed for ref in app.view.holds.managers.above(obj)]
    for manager in dict.fromkeys([*managers, *(f"the owner of {Ref.of(obj)}" for obj in owned)]):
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
