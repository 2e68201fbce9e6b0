"""What deleting each NFS claim would do to its data today."""

import posixpath
from collections.abc import Iterator

from migrator.diagnosis.observed import Observed
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.model.objects import Obj, Ref, dig, name_of, phase_of
from migrator.model.plan import Deletion
from migrator.model.storage import claim_key_of, class_of, provisioner_of, reclaim_policy_of
from migrator.provisioners.reclaiming import possible_targets

DESTROYS = Code("delete-destroys", "warning", "Deleting the claim erases its data.")
ARCHIVES = Code("delete-archives", "info", "Deleting the claim renames its folder to archived-*.")
KEEPS = Code("delete-keeps", "info", "Deleting the claim leaves its folder as it is.")
UNKNOWN = Code("delete-unknown", "warning", "What deleting the claim does could not be told.")
HITS_OTHER = Code("delete-hits-other", "warning", "Deleting the claim takes another's folder.")
RELEASED = Code("released-at-risk", "warning", "A Released PV goes once its provisioner acts.")

_RETAIN = """`kubectl patch pv PV -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`"""
_PROTECT = f"Do not delete it or its namespace. To guard the data: {_RETAIN}."
_VERDICTS: dict[Deletion | None, tuple[Code, str, str]] = {
    "delete": (DESTROYS, "Deleting the claim erases its data at once.", _PROTECT),
    "archive": (ARCHIVES, "Deleting the claim renames its folder to archived-*.", "Nothing to do."),
    "retain": (KEEPS, "Deleting the claim leaves its folder as it is.", "Nothing to do."),
    None: (UNKNOWN, "Deleting the claim may erase its data.", _PROTECT),
}


def check(observed: Observed) -> Iterator[Finding]:
    for pv in observed.view.user_pvs:
        folder, claim = observed.view.provisioners.locate(pv), observed.view.claim_bound_to(pv)
        if folder is None:
            continue
        if claim:
            yield from _about_bound(observed, claim, pv, folder)
            continue
        outcome, why = _outcome(observed, pv)
        user = next(observed.view.bound_pvs.at_or_inside(folder), None)
        if phase_of(pv) == "Released" and user and outcome != "retain":
            yield RELEASED.at(
                Ref.of(pv),
                f"Its claim is gone, but {claim_key_of(user)} uses the same files. They go as "
                "soon as a provisioner of its name works.",
                f"Run {_RETAIN} now.",
                f"{folder}, once of {claim_key_of(pv)}: {why}",
            )
        elif phase_of(pv) == "Released" and outcome in ("delete", None):
            yield RELEASED.at(
                Ref.of(pv),
                "Its claim is gone. Its data goes as soon as a provisioner of its name works.",
                f"If the data matters, first run {_RETAIN}.",
                f"{folder}, once of {claim_key_of(pv)}: {why}",
            )


def _lineage(observed: Observed, pv: Obj) -> str | None:
    return observed.view.provisioners.lineage_of(provisioner_of(pv) or "")


def _outcome(observed: Observed, pv: Obj) -> tuple[Deletion | None, str]:
    policy, provisioner = reclaim_policy_of(pv), provisioner_of(pv)
    if policy != "Delete":
        return "retain" if policy == "Retain" else "delete", f"policy {policy}"
    if handle := dig(pv, "spec", "csi", "volumeHandle"):
        _, _, subfolder, _, on_delete, *_ = [*str(handle).split("#"), "", "", "", ""]
        outcomes: dict[str, Deletion] = {"archive": "archive", "retain": "retain"}
        whole = "" if subfolder or "#" not in handle else ", which names the whole share"
        return outcomes.get(on_delete, "delete"), f"policy Delete, handle {handle}{whole}"
    if not provisioner:
        return "retain", "policy Delete, but no provisioner owns it"
    if not _lineage(observed, pv):
        return "delete", f"policy Delete, by {provisioner}"
    storage_class = observed.view.storage_class(class_of(pv))
    if storage_class is None and not observed.knows(kinds.STORAGE_CLASS):
        return None, "policy Delete; its class was not seen"
    outcome = observed.view.provisioners.deletion_today(provisioner, storage_class)
    if storage_class is None:
        return outcome, f"policy Delete, but the class {class_of(pv)} is gone"
    settings = dig(storage_class, "parameters", default={})
    said = [f"{key}={settings[key]}" for key in ("onDelete", "archiveOnDelete") if key in settings]
    why = f"policy Delete, class {class_of(pv)} ({', '.join(said) or 'no archiveOnDelete'})"
    instances = observed.instances_of(provisioner)
    if any(instance.always_archives for instance in instances):
        why += ", but this release always archives"
    if any(instance.always_erases for instance in instances):
        why += ", and efs-provisioner always erases"
    if not instances:
        why += f", once {provisioner} runs"
    if outcome is None:
        why += "; nothing shows that its program obeys these parameters"
    return outcome, why


def _about_bound(observed: Observed, claim: Obj, pv: Obj, folder: Folder) -> Iterator[Finding]:
    outcome, why = _outcome(observed, pv)
    if outcome != "retain" and _is_nested(observed, pv, folder):
        targets = possible_targets(observed.instances_of(provisioner_of(pv) or ""))
        namesake = _about_namesake(observed, claim, pv, folder) if "last part" in targets else None
        if namesake:
            yield namesake
        if "whole path" not in targets:
            if namesake:
                return
            outcome = "retain"
            why = f"the provisioner does not find the nested folder {folder.relative}"
        elif "last part" in targets:
            why += f", if this unknown build finds the nested folder {folder.relative}"
    code, message, fix = _VERDICTS[outcome]
    sharers = (other for other in observed.view.bound_pvs.at_or_inside(folder) if other is not pv)
    if outcome == "archive" and next(sharers, None):
        fix = _PROTECT
    if outcome == "delete" and _lineage(observed, pv) == "legacy":
        message += " The legacy provisioner still deletes, even where it cannot provision."
    yield code.at(Ref.of(claim), message, fix, f"PV {name_of(pv)}: {why}")


def _is_nested(observed: Observed, pv: Obj, folder: Folder) -> bool:
    is_known = observed.view.provisioners.export_of(provisioner_of(pv) or "")
    return bool(is_known and reclaim_policy_of(pv) == "Delete" and "/" in folder.relative)


def _about_namesake(observed: Observed, claim: Obj, pv: Obj, folder: Folder) -> Finding | None:
    taken = folder._replace(path=posixpath.join(folder.export, posixpath.basename(folder.path)))
    victim = next(observed.view.bound_pvs.at_or_inside(taken), None)
    if not victim and taken not in observed.disk.children:
        return None
    return HITS_OTHER.at(
        Ref.of(claim),
        "Its folder is nested, and the provisioner may go by the last part of the path: "
        "deleting the claim then removes or archives another folder.",
        _PROTECT,
        f"PV {name_of(pv)} is on {folder}; {taken.path} would go"
        + (f", with the data of {claim_key_of(victim)}" if victim else ""),
    )
