"""Lists the selected volumes, and says of each whether it can move."""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.drivers import may_be_nfs
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.model.locations import Location, PvRoot
from migrator.model.objects import (
    Obj,
    annotations_of,
    dig,
    labels_of,
    name_of,
    namespace_of,
    owners_of,
    phase_of,
    uid_of,
)
from migrator.model.options import Options
from migrator.model.plan import Volume
from migrator.model.storage import (
    claim_key_of,
    class_of,
    folder_of,
    mount_options_of,
    provisioner_of,
    reclaim_policy_of,
)
from migrator.model.well_known import (
    PLAN_LABEL,
    POLICY_ANNOTATION,
    RESCUED_ANNOTATION,
    is_scratch,
    staging_class_prefix,
)
from migrator.planning import stays
from migrator.planning.checks.other_plans import finish_first
from migrator.planning.selection import Selection
from migrator.planning.sharing import other_user_of
from migrator.planning.view import View
from migrator.provisioners.legacy import origin_of
from migrator.routes import DEFAULT, Does

UNBOUND_VOLUME = Code(
    "unbound-volume", "info", "A legacy PV has no claim. It is set to Retain and not copied."
)
KEPT_BY_OTHER_PLAN = Code(
    "kept-by-other-plan", "warning", "A PV with no claim belongs to a plan that is not finalized."
)
STATIC_VOLUME = Code(
    "static-volume", "warning", "A hand-written PV is moved, so manifests that name it go stale."
)
GROUP_DROPPED = Code(
    "volume-gid-dropped", "warning", "A PV gives its pods a group, and the new PV will not."
)
PATH_CLIMBS = Code("path-climbs", "error", "A PV's path has `..` in it.")

_GID_ANNOTATION = "pv.beta.kubernetes.io/gid"


def take_inventory(view: View, options: Options, left_out: set[str]) -> list[Volume]:
    """Every volume that can move has the route `copy` here; routing comes later."""
    selection, named = Selection(options), set(options.claim)
    takes_any_storage, volumes = options.from_server or options.has_twins, []
    for pv in view.snapshot.all(kinds.PV):
        if is_scratch(pv) or name_of(pv) in left_out:
            continue
        key, claim, origin = claim_key_of(pv), view.claim_bound_to(pv), origin_of(pv)
        storage_class, folder = class_of(claim or pv) or class_of(pv), view.provisioners.locate(pv)
        is_named = key in named or selection.names_source(storage_class, origin)
        # Whoever names a volume that holds no address knows where it is.
        is_vouched_for = is_named and may_be_nfs(pv["spec"]) and not view.servers_of(pv)
        if not (
            (folder or (claim and not is_scratch(claim) and (is_named or takes_any_storage)))
            and (is_vouched_for or selection.takes_any_server(view.servers_of(pv)))
            and selection.takes_class(storage_class, origin)
            and selection.takes_claim(key, labels_of(claim or pv))
        ):
            continue
        outsider = _why_not_ours(view, pv, selection, options)
        reason = outsider or _why_it_stays(pv, claim, selection)
        location = folder or PvRoot(namespace_of(claim or pv), name_of(pv))
        # No legacy provisioner threatens a volume of other storage that stays.
        is_retained = not (outsider if folder else reason)
        volumes.append(volume_of(view, pv, location, reason, retain=is_retained))
    return sorted(volumes, key=lambda volume: (volume.claim is None, volume.claim, volume.pv))


def volume_of(
    view: View, pv: Obj, location: Location, why_skipped: str | None, *, retain: bool
) -> Volume:
    claim = view.claim_bound_to(pv)
    return Volume(
        pv=name_of(pv),
        pv_uid=uid_of(pv),
        claim=claim_key_of(pv),
        claim_uid=uid_of(claim) if claim else None,
        source=str(location),
        export=location.export if isinstance(location, Folder) else "",
        route="skip" if why_skipped else DEFAULT.name,
        reason=why_skipped or "",
        storage_class=class_of(claim or pv) or class_of(pv),
        provisioner=origin_of(pv),
        reclaim_policy=_policy_to_keep(pv),
        retain=retain,
        capacity=str(dig(pv, "spec", "capacity", "storage", default="")),
        mount_options=mount_options_of(pv),
    )


def _policy_to_keep(pv: Obj) -> str:
    # Nothing reclaims a PV that no provisioner owns, whatever its policy says.
    if not provisioner_of(pv):
        return "Retain"
    return annotations_of(pv).get(POLICY_ANNOTATION) or reclaim_policy_of(pv)


def _why_not_ours(view: View, pv: Obj, selection: Selection, options: Options) -> str | None:
    """Why the plan leaves the PV wholly alone."""
    key, origin = claim_key_of(pv), origin_of(pv)
    if options.route_of(key) == "skip":
        return stays.SKIPPED
    if (other := view.other_plan_of(pv)) and not view.claim_bound_to(pv):
        return f"kept by the plan {other}, which is not finalized"
    if key in view.provisioners.root_claims:
        return stays.OWN_MOUNT
    if options.has_twins:
        return None
    if not folder_of(pv["spec"]):
        is_block = pv["spec"].get("volumeMode") == "Block"
        return None if options.class_for(key) or is_block else stays.NEEDS_A_CLASS
    is_sent_away = options.nfs_server or options.nfs_path or options.class_for(key)
    stays_on_csi = options.to == "csi" and not is_sent_away
    is_named = selection.names_claim(key) or selection.names_source(class_of(pv), origin)
    if "nfs" not in pv["spec"] and (stays_on_csi or not is_named):
        return stays.ON_CSI
    if "Provisioner_Id" in annotations_of(pv):
        return "served by an NFS server inside the cluster, not by nfs-client-provisioner"
    if is_named or RESCUED_ANNOTATION in annotations_of(pv):
        return None
    if origin is None:
        return "hand-written PV" + (f"; to move it, pass --claim {key}" if key else "")
    lineage = view.provisioners.lineage_of(origin)
    if lineage == "successor":
        return f"healthy: {origin} runs the maintained image; see --source-provisioner"
    if lineage is None:
        return f"made by {origin}, which is no nfs-client-provisioner; see --source-provisioner"
    return None


def _why_it_stays(pv: Obj, claim: Obj | None, selection: Selection) -> str | None:
    if claim is None:
        if phase_of(pv) == "Bound":
            return "its claim is missing from the cluster or the dump: retained, not copied"
        return f"{phase_of(pv) or 'unbound'}: retained, not copied"
    if "Block" in (dig(pv, "spec", "volumeMode"), dig(claim, "spec", "volumeMode")):
        return stays.RAW_BLOCK
    if dig(claim, "spec", "selector") and not selection.names_claim(claim_key_of(pv)):
        return "its claim picks a PV by selector, which no provisioner supports"
    if any(owner["kind"] == kinds.POD.name for owner in owners_of(claim)):
        return stays.EPHEMERAL
    return None


def path_findings(view: View, volume: Volume) -> list[Finding]:
    """After a symlink, the tidied path is not even the folder that pods see."""
    spec = dig(view.snapshot.get(kinds.PV.ref(volume.pv)), "spec", default={})
    given = dig(spec, "csi", "volumeAttributes", default={})
    parts = [value for key, value in given.items() if key.lower() in ("share", "subdir")]
    written = dig(spec, "nfs", "path", default="/".join(parts))
    if ".." not in written.split("/") or not volume.export:
        return []
    return [
        PATH_CLIMBS.at(
            volume.claim_ref,
            f"Its PV's path {written} has `..` in it, so it may lie outside its export.",
            f"Move the data by hand, and set `{volume.claim}: skip` under claim-routes.",
        )
    ]


def inventory_findings(view: View, volumes: list[Volume]) -> Iterator[Finding]:
    for volume in volumes:
        pv = kinds.PV.ref(volume.pv)
        live = view.snapshot.get(pv) or {}
        gid = dig(live, "metadata", "annotations", _GID_ANNOTATION)
        if gid and volume.does(Does.REBIND):
            yield GROUP_DROPPED.at(
                volume.claim_ref,
                f"Its PV gives pods the group {gid} ({_GID_ANNOTATION}), and the new PV will not.",
                f"Before the move, add {gid} to the pods' securityContext.supplementalGroups.",
            )
        if volume.claim_uid is None and (other := live and view.other_plan_of(live)):
            yield KEPT_BY_OTHER_PLAN.at(
                pv,
                f"The plan {other} is not finalized, and needs it and {volume.source}.",
                f"Leave both as they are. {finish_first(other)}",
            )
        elif volume.retain and volume.claim_uid is None:
            yield UNBOUND_VOLUME.at(
                pv,
                f"No claim is bound to it. It will be set to Retain and stay so; its folder is "
                f"{volume.source}.",
                _advice_for_unbound(view, volume, live),
            )
        elif volume.does(Does.HAS_CLAIM) and not (volume.provisioner or volume.twin_claim):
            yield STATIC_VOLUME.at(
                pv,
                f"It is hand-written, and {volume.claim} will be bound to another PV.",
                "Afterwards, `migrate manifests --git` lists the edits that your manifests need.",
            )


def _advice_for_unbound(view: View, volume: Volume, pv: Obj) -> str:
    if phase_of(pv) not in ("Released", "Available", "Failed"):
        return "Keep the PV and its folder: a claim that was not seen may be using them."
    if user := other_user_of(view, volume.folder, volume.pv):
        return f"Keep the folder: {user} has the same files."
    if volume.folder.path == volume.export:
        return "Keep the folder: it is the root of the export."
    return (
        f"To use its data, run `migrate restore {volume.pv} --as NS/CLAIM`. Remove the PV and its "
        "folder by hand if nobody needs them."
    )


def replacements_made_by(view: View, planned: set[str]) -> set[str]:
    """The PVs that this plan's run has made so far."""
    return {
        name_of(pv)
        for pv in view.snapshot.all(kinds.PV)
        if name_of(pv) not in planned
        and (
            labels_of(pv).get(PLAN_LABEL) == view.plan_id
            or class_of(pv).startswith(staging_class_prefix(view.plan_id))
        )
    }
