"""Makes the PV that each claim will move to, and keeps it reserved until then."""

import math
from collections.abc import Container
from contextlib import suppress

from migrator.migration.context import AppMove
from migrator.migration.passes import beside_the_app
from migrator.migration.prepare.install import ensure_namespace
from migrator.migration.scratch import remove_movers_on
from migrator.migration.stage import placing
from migrator.migration.storage import provisioning
from migrator.migration.storage.removal import how_to_free, remove
from migrator.migration.storage.retention import plan_metadata, policy_before, retain
from migrator.model import kinds
from migrator.model.errors import ConflictError, MigrateError, WaitTimeoutError
from migrator.model.folders import Folder
from migrator.model.locations import PvRoot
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
from migrator.model.storage import PROVISIONED_BY, class_of, folder_of, provisioner_of, request_of
from migrator.model.well_known import PLAN_LABEL, staging_class_prefix, temporary_claim_name
from migrator.planning.other_provisioners import stays_with_its_provisioner
from migrator.provisioners.catalog import DESTINATIONS
from migrator.routes import Does
from migrator.state.records import Side, VolumeRecord
from migrator.transfer.mover import Copy, OutOfReachError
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


def temporary_claim(move: AppMove, volume: Volume) -> Ref:
    claim = volume.claim_on("new")
    return claim._replace(name=temporary_claim_name(claim.name, move.plan.id))


def claim_to_serve(move: AppMove, volume: Volume) -> Obj:
    """The one that the new PV is for. Where a twin has none, the old app's stands in."""
    twins = move.cluster.get(volume.claim_on("new")) if volume.twin_claim else None
    return twins or move.run.old.cluster.require(volume.claim_ref)


def _old_pv(move: AppMove, volume: Volume) -> Obj:
    return move.run.old.cluster.require(kinds.PV.ref(volume.pv), volume.pv_uid)


def temporary_claim_manifest(move: AppMove, volume: Volume, claim: Obj) -> Obj:
    install = move.plan.install_named(volume.install)
    storage_class = provisioning.staging_class_name(move.run, install, volume.deletion)
    size = volume.sizes.get("new") or request_of(claim)
    if install.is_taken_as_it_is:
        storage_class = volume.dest_class
    if not install.export:
        size = placing.size_for(move, volume, size)
    modes = volume.access_modes.get("new", claim["spec"]["accessModes"])
    like = {"accessModes": modes, "resources": {"requests": {"storage": size}}}
    return provisioning.claim_manifest(
        temporary_claim(move, volume),
        _untracked(labels_of(claim), _applications_of(move, claim))
        | provisioning.scratch_labels(move.run, "replacement"),
        storage_class,
        like,
    )


def _applications_of(move: AppMove, claim: Obj) -> set[str]:
    """Argo CD tracks by a label with such a value, under any key that it is given."""
    managers = move.run.view(max_age=math.inf).holds.managers.above(claim)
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


def lacking_replacement(move: AppMove, that: Does) -> list[Volume]:
    def lacks(volume: Volume) -> bool:
        if not (record := current_record(move, volume)):
            return True
        return not volume.is_inline and move.cluster.is_gone(kinds.PV.ref(record.pv), record.pv_uid)

    return [volume for volume in move.volumes(that) if lacks(volume)]


def current_record(move: AppMove, volume: Volume) -> VolumeRecord | None:
    """None also for one that was made before a refresh gave the volume another way or place."""
    record = move.run.store.volume(volume.pv)
    if record is None or (record.route, record.is_follower) != (volume.route, bool(volume.follows)):
        return None
    if volume.given_pv:
        return record if record.pv == volume.given_pv else None
    if record.excludes != volume.excludes or volume.new_folder not in (None, record.folder):
        return None
    if isinstance(record.folder, Folder):
        return None if move.plan.goes_to_a_class(volume) else record
    is_as_asked = record.storage_class in (
        None,
        volume.dest_class,
    ) and record.size == volume.sizes.get("new")
    return record if is_as_asked and move.plan.goes_to_a_class(volume) else None


def _drop_outdated(move: AppMove, volume: Volume) -> None:
    """Removes the PV that was staged for another route or place, before a refresh of the plan."""
    record = move.run.store.volume(volume.pv)
    if record is None or current_record(move, volume):
        return
    if record.holds(Does.COPY_DATA):
        move.run.mover_at(record.folder).forget(move.copy_towards("new", volume))
    ref = kinds.PV.ref(record.pv)
    is_ours = not (volume.is_inline or record.holds(Does.TAKE_PV))
    if is_ours and not move.cluster.is_gone(ref, record.pv_uid):
        retain(move.run, record.pv, record.pv_uid)
        _remove_temporary_claim(move, volume)
        if isinstance(record.folder, PvRoot):
            move.warn(how_to_free(record.pv))
            return
        remove(move.cluster, move.waiter, ref, record.pv_uid)
    if record.holds(Does.NEW_FOLDER) and record.folder != volume.new_folder:
        move.note(f"{record.folder} was for the plan as it was, and stays on the server")


def provision(move: AppMove) -> None:
    volumes = lacking_replacement(move, Does.PROVISION)
    to_classes = [v for v in volumes if move.plan.install_named(v.install).is_taken_as_it_is]
    if move.app.twin:
        each(lambda name: ensure_namespace(move.cluster, name, {}), move.app.twin.namespaces)
    for name, deletion in {(v.install, v.deletion) for v in volumes if v not in to_classes}:
        provisioning.ensure_staging_class(move.run, move.plan.install_named(name), deletion)
    each(
        lambda v: placing.report_size(move, v, claim_to_serve(move, v)),
        filter(move.plan.goes_to_a_class, volumes),
    )
    each(lambda volume: _make_temporary_claim(move, volume), volumes)
    with placing.first_consumers(move, [(v, temporary_claim(move, v)) for v in to_classes]):
        records = each(lambda volume: _await_volume(move, volume), volumes)
    made = list(zip(volumes, records, strict=True))
    each(lambda pair: _expect_copy(move, *pair), made)
    _require_unused(move, made)
    for volume, record in zip(volumes, records, strict=True):
        move.save_replacement(volume, record)


def _expect_copy(move: AppMove, volume: Volume, record: VolumeRecord) -> None:
    if volume.does(Does.COPY_DATA) and volume.last_pass != "copy-all":
        copy = beside_the_app(move, volume, "new", Copy("", volume.location, record.folder))
        with suppress(OutOfReachError):
            move.mover(volume).expect_copy(copy, move.cancel)


def _require_unused(move: AppMove, made: list[tuple[Volume, VolumeRecord]]) -> None:
    """Looks into each new folder that the mover has to reach anyway."""
    roots = [record.folder for _, record in made if isinstance(record.folder, PvRoot)]
    each(lambda root: move.run.mounts.make_folder(root), roots)
    folders = {v.pv: record.folder for v, record in made}
    due = [v for v, record in made if v.does(Does.COPY_DATA) or isinstance(record.folder, PvRoot)]
    for mover, some in move.run.by_mover(due):
        provisioning.require_empty(mover.leaving_out(()), [folders[volume.pv] for volume in some])


def _make_temporary_claim(move: AppMove, volume: Volume) -> None:
    _drop_outdated(move, volume)
    manifest = temporary_claim_manifest(move, volume, claim_to_serve(move, volume))
    claim = move.cluster.create(manifest)
    if labels_of(claim).get(PLAN_LABEL) != move.plan.id:
        raise ConflictError(
            f"{Ref.of(claim)} exists, and is not this plan's.", "Rename or delete it."
        )
    if phase_of(claim) == "Lost" or claim["metadata"].get("deletionTimestamp"):
        remove(move.cluster, move.waiter, Ref.of(claim), uid_of(claim))
        move.cluster.create(manifest)


def _await_volume(move: AppMove, volume: Volume) -> VolumeRecord:
    install = move.plan.install_named(volume.install)
    pv = provisioning.wait_for_volume(move.run, move.waiter, temporary_claim(move, volume), install)
    is_kept_by_its_class = install.is_taken_as_it_is and policy_before(pv) == "Retain"
    policy = "Retain" if is_kept_by_its_class else _policy_to_inherit(move, volume)
    retain(move.run, name_of(pv), uid_of(pv), policy)
    folder = provisioning.own_folder(move.run, install, pv)
    return VolumeRecord(
        pv=name_of(pv),
        pv_uid=uid_of(pv),
        folder=folder,
        route=volume.route,
        storage_class=None if install.export else volume.dest_class,
        size=None if install.export else volume.sizes.get("new"),
        excludes=volume.excludes,
    )


def _policy_to_inherit(move: AppMove, volume: Volume) -> str:
    old = _old_pv(move, volume)
    return policy_before(old) if PROVISIONED_BY in annotations_of(old) else "Retain"


def point_at(move: AppMove, volume: Volume, folder: Folder, **known: object) -> None:
    """Records a folder that no provisioner has made as the volume's, with a PV for its claim."""
    _drop_outdated(move, volume)
    record = current_record(move, volume) or VolumeRecord(
        pv=volume.pv,
        pv_uid="",
        folder=folder,
        route=volume.route,
        is_follower=bool(volume.follows),
        excludes=volume.excludes,
    ).model_copy(update=known)
    if not volume.is_inline:
        pv = _write_static(move, volume, folder)
        record = record.model_copy(update={"pv": name_of(pv), "pv_uid": uid_of(pv)})
    move.save_replacement(volume, record)


def take_given(move: AppMove) -> None:
    """Records the PVs that exist already, and sets them to Retain."""
    for volume in lacking_replacement(move, Does.TAKE_PV):
        _drop_outdated(move, volume)
        pv = move.cluster.require(kinds.PV.ref(volume.given_pv or ""))
        retain(move.run, name_of(pv), uid_of(pv))
        folder = folder_of(pv["spec"]) or PvRoot(volume.claim_on("new").namespace, name_of(pv))
        known = VolumeRecord(pv=name_of(pv), pv_uid=uid_of(pv), folder=folder, route=volume.route)
        move.save_replacement(volume, known.model_copy(update={"staged": True}))


def _write_static(move: AppMove, volume: Volume, folder: Folder) -> Obj:
    manifest = _static_pv(move, volume, folder)
    pv = move.cluster.create(manifest)
    if folder_of(pv["spec"]) == folder_of(manifest["spec"]):
        return pv
    # A crash left it unrecorded, and a refresh has chosen another folder since.
    if not is_unused_static(pv, move.plan.id):
        raise ConflictError(
            f"{Ref.of(pv)} exists, and is not on {folder}.", "Find out whose it is."
        )
    retain(move.run, name_of(pv), uid_of(pv))
    remove(move.cluster, move.waiter, Ref.of(pv), uid_of(pv))
    return move.cluster.create(manifest)


def _static_pv(move: AppMove, volume: Volume, folder: Folder) -> Obj:
    old = _old_pv(move, volume)
    name, kind = temporary_claim_name(volume.pv, move.plan.id), _kind_of_source(old["spec"])
    # The other cluster may lack the old PV's driver.
    like = "nfs" if move.plan.dest_cluster else kind
    maker = move.run.destination if volume.install else DESTINATIONS[_MAKERS[like]]
    source = maker.static_source(folder, name, volume.deletion)
    if old["spec"][kind].get("readOnly"):
        source[_kind_of_source(source)]["readOnly"] = True
    owner = _owner_of_static(move, volume, old)
    metadata = plan_metadata(move.run, _policy_to_inherit(move, volume) if owner else "Retain")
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
            "claimRef": reservation(temporary_claim(move, volume)),
        },
    }


def _kind_of_source(spec: Obj) -> str:
    return "nfs" if spec.get("nfs") else "csi"


def _owner_of_static(move: AppMove, volume: Volume, old: Obj) -> str | None:
    if not volume.new_folder:
        return move.plan.install_named(volume.install).provisioner
    return (
        provisioner_of(old)
        if stays_with_its_provisioner(volume) and not volume.twin_claim
        else None
    )


def is_unused_static(pv: Obj, plan_id: str) -> bool:
    """Whether `point_at` made the PV and nothing has bound it. A crash leaves it unrecorded."""
    suffix, holder = temporary_claim_name("", plan_id), dig(pv, "spec", "claimRef", default={})
    names = (name_of(pv), holder.get("name", ""))
    return all(name.endswith(suffix) for name in names) and not holder.get("uid")


def reservation(claim: Ref) -> Obj:
    """A claimRef for whichever claim has this name. As a patch, it clears the old uid."""
    names = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": claim.namespace}
    return names | {"name": claim.name, "uid": None, "resourceVersion": None}


def make_ready(move: AppMove) -> None:
    """All that can be done to the new PVs before the stop."""

    def one(volume: Volume) -> None:
        if not _is_mounted_until_the_commit(move, volume):
            _remove_temporary_claim(move, volume)
        old = _old_pv(move, volume)
        name, uid = move.pv_on("new", volume)
        metadata = {
            "labels": _untracked(labels_of(old), _applications_of(move, old)),
            "annotations": _untracked(annotations_of(old)),
        }
        if not volume.export:  # Its driver's marks would mislead the new one.
            metadata = {}
        spec = {
            key: old["spec"][key]
            for key in ("capacity", "accessModes", "nodeAffinity")
            if key in old["spec"]
        }
        spec["storageClassName"] = volume.dest_class
        if volume.twin_claim:
            asked = claim_to_serve(move, volume)
            spec.pop("nodeAffinity", None)
            spec |= {
                "capacity": {"storage": request_of(asked)},
                "accessModes": asked["spec"]["accessModes"],
            }
        if volume.sizes:
            spec["capacity"] = {"storage": volume.sizes["new"]}
        if volume.mount_options or not move.run.destination.has_own_storage:
            spec["mountOptions"] = volume.mount_options or None
        if volume.install and move.plan.install_named(volume.install).is_taken_as_it_is:
            spec = {}  # Its size, modes and node are its own.
        move.cluster.patch(kinds.PV.ref(name), {"metadata": metadata, "spec": spec}, uid=uid)

    each(one, [volume for volume in move.rebound if not volume.given_pv])


def _is_mounted_until_the_commit(move: AppMove, volume: Volume) -> bool:
    """By the mover's pod, through the temporary claim."""
    return volume.does(Does.COPY_DATA) and isinstance(move.replacement(volume).folder, PvRoot)


def free_the_claims(move: AppMove, towards: Side) -> None:
    """Of the mover's pods, after the last pass. The app is down, so nothing is waited for."""

    def one(volume: Volume) -> None:
        move.mover(volume).give_way(move.copy_towards(towards, volume), move.cancel)
        if towards == "new":
            _remove_temporary_claim(move, volume, waits=False)
        if towards == "old" or not volume.export:
            remove_movers_on(move.run, volume.claim_on("new"))

    each(one, move.to_classes)


def _remove_temporary_claim(move: AppMove, volume: Volume, *, waits: bool = True) -> None:
    """Its PV goes to Released, still naming it, and so binds to nothing else."""
    claim = move.cluster.get(temporary_claim(move, volume))
    if claim and labels_of(claim).get(PLAN_LABEL) == move.plan.id:
        if pv := move.cluster.get(kinds.PV.ref(dig(claim, "spec", "volumeName") or "-")):
            retain(move.run, name_of(pv), uid_of(pv))
        if not class_of(claim).startswith(staging_class_prefix(move.plan.id)):
            remove_movers_on(move.run, Ref.of(claim))
        if waits:
            remove(move.cluster, move.waiter, Ref.of(claim), uid_of(claim))
        else:
            move.cluster.delete(Ref.of(claim), uid_of(claim))


def unstage(move: AppMove) -> None:
    """Frees the quota and the server's state. The new PV stays, for another try."""
    for volume in move.volumes(Does.PROVISION):
        if move.cluster.get(temporary_claim(move, volume)) and not move.run.store.volume(volume.pv):
            _record_stray(move, volume)
        _remove_temporary_claim(move, volume)


def _record_stray(move: AppMove, volume: Volume) -> None:
    """A crash can leave a claim whose PV is not on record yet, and would be left behind."""
    patient, move.waiter = move.waiter, move.waiter.at_most(_PATIENCE_WITH_A_STRAY_CLAIM)
    try:
        _make_temporary_claim(move, volume)
        record = _await_volume(move, volume)
        _require_unused(move, [(volume, record)])
        move.save_replacement(volume, record)
    except WaitTimeoutError:
        pass
    except MigrateError as error:
        move.warn(error.message)
    finally:
        move.waiter = patient
