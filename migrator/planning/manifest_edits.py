"""The fields that a move changes in objects that people keep manifests of."""

import copy
import json
from collections.abc import Iterator

from migrator.model.folders import Folder
from migrator.model.objects import Obj, Ref, annotations_of, dig, name_of
from migrator.model.plan import ManifestEdit
from migrator.model.storage import BETA_CLASS
from migrator.planning.assessment import Assessment
from migrator.planning.claim_specs import changed_templates, fit_claim
from migrator.planning.classes import LAST_APPLIED
from migrator.workloads.inline import mounts_of, moved
from migrator.workloads.pods import claim_prefixes_in, claim_templates_in, path_to_pod_spec

_FIELDS = {
    f"metadata.annotations[{BETA_CLASS}]": ("metadata", "annotations", BETA_CLASS),
    "spec.storageClassName": ("spec", "storageClassName"),
    "spec.accessModes": ("spec", "accessModes"),
    "spec.resources.requests.storage": ("spec", "resources", "requests", "storage"),
}
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"


def manifest_edits(app: Assessment) -> Iterator[ManifestEdit]:
    members = [member for workload in app.workloads for member in workload.members]
    templated = {prefix for member in members for prefix in claim_prefixes_in(member)}
    for owner in members:
        for change in changed_templates(owner, app.edited, "new"):
            template = claim_templates_in(owner)[change.position]
            path = f"spec.volumeClaimTemplates[name={name_of(template)}]."
            yield from _differences(Ref.of(owner), path, template, change.fitted)
    for volume in app.edited:
        claim = app.view.snapshot.get(volume.claim_ref)
        is_templated = (volume.claim or "").rpartition("-")[0] in templated
        if volume.is_inline and volume.new_folder:
            yield from _of_inline_volume(app, volume.folder, volume.new_folder)
        if claim and (not is_templated or LAST_APPLIED in annotations_of(claim)):
            fitted = copy.deepcopy(claim)
            fit_claim(fitted, volume, "new")
            yield from _differences(Ref.of(claim), "", claim, fitted)
            if names_its_pv(claim):
                yield ManifestEdit(
                    ref=Ref.of(claim), field="spec.volumeName", replacement_of=volume.pv
                )


def _differences(ref: Ref, path: str, claim: Obj, fitted: Obj) -> Iterator[ManifestEdit]:
    for field, keys in _FIELDS.items():
        if (value := dig(fitted, *keys)) != dig(claim, *keys) and (value or dig(claim, *keys)):
            yield ManifestEdit(ref=ref, field=path + field, value=value)


def was_applied_with_its_pv(claim: Obj) -> bool:
    try:
        applied = json.loads(annotations_of(claim).get(LAST_APPLIED, "{}"))
    except ValueError:
        return False
    return bool(dig(applied, "spec", "volumeName"))


def names_its_pv(claim: Obj) -> bool:
    notes = annotations_of(claim)
    if LAST_APPLIED in notes:
        return was_applied_with_its_pv(claim)
    return "pv.kubernetes.io/bind-completed" in notes and _BOUND_BY_CONTROLLER not in notes


def _of_inline_volume(app: Assessment, old: Folder, new: Folder) -> Iterator[ManifestEdit]:
    for workload in app.workloads:
        path = ".".join(path_to_pod_spec(workload.obj))
        for volume in mounts_of(workload.obj, old):
            for key in ("server", "path") if "nfs" in volume else ():
                field = f"{path}.volumes[name={volume['name']}].nfs.{key}"
                yield ManifestEdit(
                    ref=workload.ref, field=field, value=moved(volume, old, new)["nfs"][key]
                )
