"""Makes the PV that each claim will move to, and keeps it reserved until then."""

import math
from collections.abc import Container

from migrator.migration.context import AppRun
from migrator.migration.stage import placing
from migrator.migration.storage import provisioning
from migrator.migration.storage.removal import remove, remove_movers_on
from migrator.migration.storage.retention import plan_metadata, policy_before, retain
from migrator.model import kinds
from migrator.model.errors import ConflictError, MigrateError, WaitTimeoutError
from migrator.model.folders import Folder
from migrator.model.objects import (
    Obj,
    Ref,
    annotations_of,
    dig,
    labels_of,
    name_of,
    phase_of,
    uid_of,
)
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.storage import PROVISIONED_BY, folder_of, provisioner_of
from migrator.model.well_known import PLAN_LABEL, temporary_claim_name
from migrator.planning.other_provisioners import stays_with_its_provisioner
from migrator.provisioners.catalog import DESTINATIONS
from migrator.routes import Does
from migrator.state.records import VolumeRecord
from migrator.workloads.managers import APPLICATION

# With one of these, a GitOps controller or Helm would take the temporary claim for its own.
_TRACKING_LABELS = (
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "heritage",
    "release",
)
_TRACKING_DOMAINS = ("argoproj.io", "fluxcd.io", "helm.sh", "objectset.rio.cattle.io")
_SYSTEM_DOMAINS = (
    "pv.kubernetes.io",
    "kubectl.kubernetes.io",
    "volume.kubernetes.io",
    "volume.beta.kubernetes.io",
    "nfs-migrator",
)
_PATIENCE_WITH_A_STRAY_CLAIM = 10.0
_MAKERS = {"nfs": "subdir", "csi": "csi"}
"""By the kind of a PV's source: the destination that writes another like it."""


def temporary_claim(job: AppRun, volume: Volume) -> Ref:
    claim = volume.claim_ref
    return claim._replace(name=temporary_claim_name(claim.name, job.plan.id))


def temporary_claim_manifest(job: AppRun, volume: Volume, claim: Obj) -> Obj:
    install, like = job.plan.install_named(volume.install), claim["spec"]
    storage_class = provisioning.staging_class_name(job.run, install, volume.deletion)
    if not install.root.is_on_nfs:
        size = placing.size_for(job, volume, like["resources"]["requests"]["storage"])
        modes = volume.access_modes.get("new", like["accessModes"])
        like = {"accessModes": modes, "resources": {"requests": {"storage": size}}}
        storage_class = volume.dest_class
    return provisioning.claim_manifest(
        temporary_claim(job, volume),
        _untracked(labels_of(claim), _applications_of(job, claim))
        | provisioning.scratch_labels(job.run, "replacement"),
        storage_class,
        like,
    )


def _applications_of(job: AppRun, claim: Obj) -> set[str]:
    """Argo CD tracks by a label with such a value, under any key that it is given."""
    managers = job.run.view(max_age=math.inf).holds.managers.above(claim)
    found = [ref for ref in managers if ref.kind == APPLICATION]
    return {name for ref in found for name in (ref.name, f"{ref.namespace}_{ref.name}")}


def _untracked(entries: dict[str, str], applications: Container[str] = ()) -> dict[str, str]:
    return {
        key: value
        for key, value in entries.items()
        if key not in _TRACKING_LABELS
        and value not in applications
        and not key.partition("/")[0].endswith(_TRACKING_DOMAINS)
        and key.partition("/")[0] not in _SYSTEM_DOMAINS
    }


def lacking_replacement(job: AppRun, that: Does) -> list[Volume]:
    def lacks(volume: Volume) -> bool:
        if not (record := current_record(job, volume)):
            return True
        return not volume.is_inline and job.cluster.is_gone(kinds.PV.ref(record.pv), record.pv_uid)

    return [volume for volume in job.volumes(that) if lacks(volume)]


def current_record(job: AppRun, volume: Volume) -> VolumeRecord | None:
    """None also for one that was made before a refresh gave the volume another way or place."""
    record = job.run.store.volume(volume.pv)
    if record is None or (record.route, record.is_follower) != (volume.route, bool(volume.follows)):
        return None
    return record if volume.new_folder in (None, record.folder) else None


def _drop_outdated(job: AppRun, volume: Volume) -> None:
    """A copy is stale for a route that copies nothing, and a repointed PV is the source itself."""
    record = job.run.store.volume(volume.pv)
    if record is None or current_record(job, volume):
        return
    if record.holds(Does.COPY_DATA):
        job.run.mover.forget(job.copy_towards("new", volume))
    ref = kinds.PV.ref(record.pv)
    if not volume.is_inline and not job.cluster.is_gone(ref, record.pv_uid):
        retain(job.run, record.pv, record.pv_uid)
        _remove_temporary_claim(job, volume)
        remove(job.cluster, job.waiter, ref, record.pv_uid)
    if record.holds(Does.NEW_FOLDER) and record.folder != volume.new_folder:
        job.note(f"{record.folder} was for the route {record.route}, and stays on the server")


def provision(job: AppRun) -> None:
    volumes = lacking_replacement(job, Does.PROVISION)
    for name, deletion in {(volume.install, volume.deletion) for volume in volumes}:
        if (install := job.plan.install_named(name)).root.is_on_nfs:
            provisioning.ensure_staging_class(job.run, install, deletion)
        else:
            each(lambda v: placing.report_size(job, v, job.cluster.require(v.claim_ref)), volumes)
    each(lambda volume: _make_temporary_claim(job, volume), volumes)
    with placing.first_consumers(job, {v.claim or "": temporary_claim(job, v) for v in volumes}):
        records = each(lambda volume: _await_volume(job, volume), volumes)
    _require_unused(job, list(zip(volumes, records, strict=True)))
    for volume, record in zip(volumes, records, strict=True):
        job.save_replacement(volume, record)


def _require_unused(job: AppRun, made: list[tuple[Volume, VolumeRecord]]) -> None:
    """Looks into each new folder that the mover has to reach anyway."""
    each(job.run.mover.make_folder, [r.folder for _, r in made if not r.folder.is_on_nfs])
    if folders := [r.folder for v, r in made if v.does(Does.COPY_DATA) or not r.folder.is_on_nfs]:
        provisioning.require_empty(job.run, folders)


def _make_temporary_claim(job: AppRun, volume: Volume) -> None:
    _drop_outdated(job, volume)
    manifest = temporary_claim_manifest(job, volume, job.cluster.require(volume.claim_ref))
    claim = job.cluster.create(manifest)
    if labels_of(claim).get(PLAN_LABEL) != job.plan.id:
        raise ConflictError(
            f"{Ref.of(claim)} exists, and is not this plan's.", "Rename or delete it."
        )
    if phase_of(claim) == "Lost" or claim["metadata"].get("deletionTimestamp"):
        remove(job.cluster, job.waiter, Ref.of(claim), uid_of(claim))
        job.cluster.create(manifest)


def _await_volume(job: AppRun, volume: Volume) -> VolumeRecord:
    install = job.plan.install_named(volume.install)
    pv = provisioning.wait_for_volume(job.run, job.waiter, temporary_claim(job, volume), install)
    is_kept_by_its_class = not install.root.is_on_nfs and policy_before(pv) == "Retain"
    policy = "Retain" if is_kept_by_its_class else _policy_to_inherit(job, volume)
    retain(job.run, name_of(pv), uid_of(pv), policy)
    folder = provisioning.own_folder(job.run, install, pv)
    return VolumeRecord(pv=name_of(pv), pv_uid=uid_of(pv), folder=folder, route=volume.route)


def _policy_to_inherit(job: AppRun, volume: Volume) -> str:
    old = job.cluster.require(kinds.PV.ref(volume.pv), volume.pv_uid)
    return policy_before(old) if PROVISIONED_BY in annotations_of(old) else "Retain"


def point_at(job: AppRun, volume: Volume, folder: Folder, **known: object) -> None:
    """Records a folder that no provisioner has made as the volume's, with a PV for its claim."""
    _drop_outdated(job, volume)
    record = current_record(job, volume) or VolumeRecord(
        pv=volume.pv, pv_uid="", folder=folder, route=volume.route, is_follower=bool(volume.follows)
    ).model_copy(update=known)
    if not volume.is_inline:
        pv = _write_static(job, volume, folder)
        record = record.model_copy(update={"pv": name_of(pv), "pv_uid": uid_of(pv)})
    job.save_replacement(volume, record)


def _write_static(job: AppRun, volume: Volume, folder: Folder) -> Obj:
    manifest = _static_pv(job, volume, folder)
    pv = job.cluster.create(manifest)
    if folder_of(pv["spec"]) == folder_of(manifest["spec"]):
        return pv
    # A crash left it unrecorded, and a refresh has chosen another folder since.
    if not is_unused_static(pv, job.plan.id):
        raise ConflictError(
            f"{Ref.of(pv)} exists, and is not on {folder}.", "Find out whose it is."
        )
    retain(job.run, name_of(pv), uid_of(pv))
    remove(job.cluster, job.waiter, Ref.of(pv), uid_of(pv))
    return job.cluster.create(manifest)


def _static_pv(job: AppRun, volume: Volume, folder: Folder) -> Obj:
    old = job.cluster.require(kinds.PV.ref(volume.pv), volume.pv_uid)
    name, kind = temporary_claim_name(volume.pv, job.plan.id), _kind_of_source(old["spec"])
    maker = job.run.destination if volume.install else DESTINATIONS[_MAKERS[kind]]
    source = maker.static_source(folder, name, volume.deletion)
    if old["spec"][kind].get("readOnly"):
        source[_kind_of_source(source)]["readOnly"] = True
    owner = _owner_of_static(job, volume, old)
    metadata = plan_metadata(job.run, _policy_to_inherit(job, volume) if owner else "Retain")
    metadata["annotations"] |= {PROVISIONED_BY: owner} if owner else {}
    return {
        "apiVersion": "v1",
        "kind": kinds.PV.name,
        "metadata": metadata | {"name": name},
        "spec": source
        | {
            "capacity": old["spec"]["capacity"],
            "accessModes": old["spec"]["accessModes"],
            "persistentVolumeReclaimPolicy": "Retain",
            "claimRef": reservation(temporary_claim(job, volume)),
        },
    }


def _kind_of_source(spec: Obj) -> str:
    return "nfs" if spec.get("nfs") else "csi"


def _owner_of_static(job: AppRun, volume: Volume, old: Obj) -> str | None:
    if not volume.new_folder:
        return job.plan.install_named(volume.install).provisioner
    return provisioner_of(old) if stays_with_its_provisioner(volume) else None


def is_unused_static(pv: Obj, plan_id: str) -> bool:
    """As `point_at` made it. After a crash there, no record names it."""
    suffix, holder = temporary_claim_name("", plan_id), dig(pv, "spec", "claimRef", default={})
    names = (name_of(pv), holder.get("name", ""))
    return all(name.endswith(suffix) for name in names) and not holder.get("uid")


def reservation(claim: Ref) -> Obj:
    """A claimRef for whichever claim has this name. As a patch, it clears the old uid."""
    names = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": claim.namespace}
    return names | {"name": claim.name, "uid": None, "resourceVersion": None}


def make_ready(job: AppRun) -> None:
    """All that can be done to the new PVs before the stop."""

    def one(volume: Volume) -> None:
        _remove_temporary_claim(job, volume)
        old = job.cluster.require(kinds.PV.ref(volume.pv), volume.pv_uid)
        name, uid = job.pv_on("new", volume)
        metadata = {
            "labels": _untracked(labels_of(old), _applications_of(job, old)),
            "annotations": _untracked(annotations_of(old)),
        }
        spec = {
            key: old["spec"][key]
            for key in ("capacity", "accessModes", "nodeAffinity")
            if key in old["spec"]
        }
        spec["storageClassName"] = volume.dest_class
        if volume.mount_options or not job.run.destination.has_own_storage:
            spec["mountOptions"] = volume.mount_options or None
        if not job.replacement(volume).folder.is_on_nfs:
            spec = {}  # Its size, modes and node are its own.
        job.cluster.patch(kinds.PV.ref(name), {"metadata": metadata, "spec": spec}, uid=uid)

    each(one, job.rebound)


def _remove_temporary_claim(job: AppRun, volume: Volume) -> None:
    """Its PV goes to Released, still naming it, and so binds to nothing else."""
    claim = job.cluster.get(temporary_claim(job, volume))
    if claim and labels_of(claim).get(PLAN_LABEL) == job.plan.id:
        if pv := job.cluster.get(kinds.PV.ref(dig(claim, "spec", "volumeName") or "-")):
            retain(job.run, name_of(pv), uid_of(pv))
        if job.run.options.to == "class":
            remove_movers_on(job.cluster, Ref.of(claim))
        remove(job.cluster, job.waiter, Ref.of(claim), uid_of(claim))


def unstage(job: AppRun) -> None:
    """Frees the quota and the server's state. The new PV stays, for another try."""
    for volume in job.volumes(Does.PROVISION):
        if job.cluster.get(temporary_claim(job, volume)) and not job.run.store.volume(volume.pv):
            _record_stray(job, volume)
        _remove_temporary_claim(job, volume)


def _record_stray(job: AppRun, volume: Volume) -> None:
    """A crash can leave a claim whose PV is not on record yet, and would be left behind."""
    patient, job.waiter = job.waiter, job.waiter.at_most(_PATIENCE_WITH_A_STRAY_CLAIM)
    try:
        _make_temporary_claim(job, volume)
        record = _await_volume(job, volume)
        _require_unused(job, [(volume, record)])
        job.save_replacement(volume, record)
    except WaitTimeoutError:
        pass
    except MigrateError as error:
        job.warn(error.message)
    finally:
        job.waiter = patient
