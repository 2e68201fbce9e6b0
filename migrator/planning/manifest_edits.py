"""The fields that a move changes in objects that people keep manifests of."""

import json
from collections.abc import Iterator

from migrator.model.folders import Folder
from migrator.model.objects import Obj, Ref, annotations_of, dig, name_of
from migrator.model.plan import ManifestEdit, Volume
from migrator.model.storage import BETA_CLASS, class_of
from migrator.planning.assessment import Assessment
from migrator.planning.classes import LAST_APPLIED
from migrator.workloads.inline import mounts_of, moved
from migrator.workloads.pods import claim_prefixes_in, path_to_pod_spec

_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"


def manifest_edits(app: Assessment) -> Iterator[ManifestEdit]:
    templates = {
        prefix: (member, template)
        for workload in app.workloads
        for member in workload.members
        for prefix, template in claim_prefixes_in(member).items()
    }
    seen = set()
    for volume in app.volumes:
        prefix = (volume.claim or "").rpartition("-")[0]
        claim = app.view.snapshot.get(volume.claim_ref)
        if volume.is_inline and volume.new_folder:
            yield from _of_inline_volume(app, volume.folder, volume.new_folder)
        elif prefix in templates and prefix not in seen:
            seen.add(prefix)
            owner, template = templates[prefix]
            path = f"spec.volumeClaimTemplates[name={name_of(template)}]."
            yield from (
                _of_claim(Ref.of(owner), path, template, volume) if class_of(template) else ()
            )
        if claim and (prefix not in templates or LAST_APPLIED in annotations_of(claim)):
            yield from _of_claim(Ref.of(claim), "", claim, volume)
            if _names_its_pv(claim):
                yield ManifestEdit(
                    ref=Ref.of(claim), field="spec.volumeName", replacement_of=volume.pv
                )


def _of_claim(ref: Ref, path: str, claim: Obj, volume: Volume) -> Iterator[ManifestEdit]:
    if volume.dest_class != volume.storage_class:
        by_annotation = dig(claim, "metadata", "annotations", BETA_CLASS) is not None
        fields = [f"metadata.annotations[{BETA_CLASS}]"] * by_annotation
        if not by_annotation or dig(claim, "spec", "storageClassName") is not None:
            fields.append("spec.storageClassName")
        for field in fields:
            yield ManifestEdit(ref=ref, field=path + field, value=volume.dest_class)
    if modes := volume.access_modes.get("new"):
        yield ManifestEdit(ref=ref, field=f"{path}spec.accessModes", value=modes)


def was_applied_with_its_pv(claim: Obj) -> bool:
    try:
        applied = json.loads(annotations_of(claim).get(LAST_APPLIED, "{}"))
    except ValueError:
        return False
    return bool(dig(applied, "spec", "volumeName"))


def _names_its_pv(claim: Obj) -> bool:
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
